"""A result that cannot be expanded over fails the task that returns it. Missing results shorten a mapped one."""

from airflow import DAG
from airflow.decorators import task


@task
def gives(value):
    if value == "error":
        raise ValueError("on purpose")
    return list(range(1025)) if value == "long" else value


@task
def echo(x):
    print(f"MARK {x!r}")


with DAG("v2_map_unmappable", schedule=None):
    for name, value in {"none": None, "text": "ab", "long": "long"}.items():
        echo.override(task_id=f"over_{name}").expand(x=gives.override(task_id=name)(value))
    echo.override(task_id="anyway", trigger_rule="all_done").expand(x=gives.override(task_id="breaks")("error"))
    some = gives.override(task_id="some").expand(value=[None, "error", 3])
    echo.override(task_id="over_some", trigger_rule="all_done").expand(x=some)
    echo.override(task_id="over_all").expand(x=some)
    echo.override(task_id="not_dicts").expand_kwargs(gives.override(task_id="numbers")([1]))
    echo.override(task_id="twice").partial(x=1).expand_kwargs([{"x": 2}])
