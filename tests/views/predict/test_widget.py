import re

import pytest

from deferlab import DAG, DeferlabError, PythonSensor, predict

CHOICES = [
    ("It <b>fails</b>", lambda run: run["wait"].state == "failed", "No `soft_fail` here."),
    ("It is skipped", lambda run: run["wait"].state == "skipped", "That takes `soft_fail`."),
]


def timing_out(**arguments):
    with DAG("d") as dag:
        PythonSensor(task_id="wait", python_callable=lambda: False, timeout=90, **arguments)
    return dag


def right(view):
    return re.findall(r'data-right=""><button type="button"><b>(\w)', view.picture.html)


def test_the_run_decides_which_choice_is_right():
    assert right(predict(timing_out(), "What happens?", CHOICES)) == ["A"]
    assert right(predict(timing_out(soft_fail=True), "What happens?", CHOICES)) == ["B"]


def test_what_is_saved_does_not_depend_on_the_answer():
    views = [predict(timing_out(soft_fail=soft), "What happens?", CHOICES) for soft in (False, True)]
    first, second = (view._repr_mimebundle_() for view in views)
    assert (
        first["text/plain"]
        == second["text/plain"]
        == "What happens?\n  A. It <b>fails</b>\n  B. It is skipped"
    )
    assert first["text/html"] == second["text/html"]
    assert "<b>fails" not in first["text/html"] + views[0].picture.html


def test_by_default_it_asks_for_the_final_state():
    assert right(predict(timing_out())) == ["B"]
    assert right(predict(timing_out(soft_fail=True), task="wait")) == ["C"]
    assert right(predict(timing_out(), until=30)) == ["D"]


@pytest.mark.parametrize(("holds", "complaint"), [(True, "2 do: a; b"), (False, "0 do")])
def test_exactly_one_choice_must_hold(holds, complaint):
    with pytest.raises(DeferlabError, match=complaint):
        predict(timing_out(), "?", [(label, lambda run: holds, "") for label in "ab"])


@pytest.mark.parametrize("choices", [[], CHOICES[:1], ["a", "b"], [("a", True, ""), ("b", False, "")], 3])
def test_malformed_choices_are_refused(choices):
    with pytest.raises(DeferlabError, match="label, holds, explanation"):
        predict(timing_out(), "?", choices)
