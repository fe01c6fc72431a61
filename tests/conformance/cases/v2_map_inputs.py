"""What a task can be expanded over: dicts, cross products, expand_kwargs, map, zip, concat and mapped results."""

from airflow.exceptions import AirflowSkipException
from airflow.operators.python import PythonOperator
from airflow import DAG
from airflow.decorators import task


@task
def letters():
    return ["a", "{{ dag.dag_id }}"]


@task
def table():
    return {"bb": 1, "a": 2}


@task
def echo(x, y="-"):
    print(f"MARK {x!r} {y if isinstance(y, (int, str, list)) else 'unresolved'!r}")
    return x


def unless_a(x):
    if x == "a":
        raise AirflowSkipException("not this one")
    return x.upper()


def says(*words):
    print(f"MARK {words}")


with DAG("v2_map_inputs", schedule=None):
    some = letters()
    pairs = table()
    echo.override(task_id="product").expand(x=some, y=[1, "{{ dag.dag_id }}"])
    keys = echo.override(task_id="dict").partial(y=some).expand(x=pairs)
    echo.override(task_id="chained").expand(x=keys)
    echo.override(task_id="kwargs").expand_kwargs([{"x": 1}, {"x": "{{ dag.dag_id }}", "y": some}])
    echo.override(task_id="kwargs_result").expand_kwargs(some.map(lambda x: {"x": x}))
    echo.override(task_id="mapped").expand(x=some.map(unless_a))
    echo.override(task_id="zipped").expand(x=some.concat(pairs).zip(some, fillvalue=0))
    PythonOperator.partial(task_id="classic", python_callable=says).expand(op_args=some.map(lambda x: [x]))
