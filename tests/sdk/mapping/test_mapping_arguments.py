"""What Airflow rejects as a file with mapped tasks is parsed."""

import pytest

from deferlab import DAG, BaseSensorOperator, FileSensor, Unsupported, task, task_group


class Mine(BaseSensorOperator):
    def __init__(self, *, name, **kwargs):
        super().__init__(mode="reschedule", **kwargs)


@task
def echo(x, ds=None):
    return x


@task_group
def maps_inside(x):
    echo.expand(x=[1])


@task_group
def nests(x):
    maps_inside.expand(x=[1])


@pytest.mark.parametrize(
    ("build", "error", "text"),
    [
        (lambda: echo.expand(), TypeError, "at least one"),
        (lambda: echo.expand(x="ab"), ValueError, "not str"),
        (lambda: echo.expand(y=[1]), TypeError, "'y'"),
        (lambda: echo.expand(ds=[1]), ValueError, "reserved"),
        (lambda: echo.partial(x=1).expand(x=[1]), TypeError, "already set"),
        (lambda: echo.expand(x=echo(1)["key"]), ValueError, "whole result"),
        (lambda: echo.expand_kwargs([1]), TypeError, "list of dicts"),
        (lambda: echo(1).map(echo), ValueError, "plain function"),
        (lambda: echo.override(trigger_rule="always").expand(x=echo(1)), ValueError, "always"),
        (lambda: Mine.partial(task_id="t", nmae=1), TypeError, "no argument 'nmae'"),
        (lambda: FileSensor.partial(task_id="t").expand(flepath=["a"]), TypeError, "no argument 'flepath'"),
        (lambda: Mine.partial(task_id="t").expand(retries=[1]), TypeError, "cannot be mapped"),
        (lambda: maps_inside.expand(x=[1]), NotImplementedError, "inside a mapped task group"),
        (lambda: nests.expand(x=[1]), Unsupported, "inside another"),
        (lambda: nests.loop(max_iterations=2), Unsupported, "loop"),
    ],
)
def test_bad_mapping_is_an_error_at_once(build, error, text):
    with DAG("d"), pytest.raises(error, match=text):
        build()


def test_the_task_in_the_dag_shows_how_its_instances_will_wait():
    with DAG("d", default_args={"retries": 2}):
        wait = Mine.partial(task_id="wait", poke_interval=5).expand_kwargs(echo([{"name": "a"}]))
    assert (wait.is_mapped, wait.mode, wait.poke_interval, wait.retries) == (True, "reschedule", 5, 2)
    assert wait.upstream_task_ids == {"echo"}
