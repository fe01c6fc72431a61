"""Every widget tells the instances of a mapped task apart."""

import pytest

import deferlab
from deferlab import DAG, DeferlabError, FileSensor, World, task

WORLD = World().file_arrives("/a", "5m")


def make_dag():
    with DAG("d") as dag:
        paths = task(lambda: ["/a", "/b"], task_id="paths")()
        FileSensor.partial(task_id="wait", timeout=600).expand(filepath=paths)
    return dag


@pytest.mark.parametrize(
    ("widget", "options", "text"),
    [
        ("timeline", {}, "wait[1]"),
        ("cluster", {}, "wait[1]"),
        ("dag_graph", {}, "failed 1/2"),
        ("three_modes", {}, "wait"),
        ("stepper", {"task": "wait[1]"}, "/b"),
        ("stepper", {}, "wait[0]"),
        ("state_machine", {"task": "wait[1]"}, "wait[1]"),
        ("backoff_explorer", {"task": "wait[0]"}, "<svg"),
    ],
)
def test_a_widget_shows_mapped_instances(widget, options, text):
    view = getattr(deferlab, widget)(make_dag(), world=WORLD, **options)
    assert text in str(view.picture.html)


def test_an_index_that_does_not_exist_is_an_error():
    with pytest.raises(DeferlabError, match=r"no task wait\[7\]"):
        deferlab.predict(make_dag(), task="wait[7]", world=WORLD)
