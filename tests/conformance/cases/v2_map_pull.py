"""xcom_pull and lazy sequences over mapped tasks, and what a mapped instance knows about itself."""

from airflow import DAG
from airflow.decorators import task


def show(label, look):
    try:
        value = look()
        lazy = type(value).__name__.startswith("Lazy")
        print(f"MARK {label}: {'lazy ' + str(list(value)) if lazy else value}")
    except Exception as error:
        print(f"MARK {label}: {type(error).__name__}")


@task(map_index_template="{{ task.op_kwargs['x'] }}")
def echo(x, ti=None, **context):
    ti.xcom_push("own", x)
    show("index", lambda: (ti.map_index, context.get("expanded_ti_count"), context["map_index_template"]))
    show("own", lambda: ti.xcom_pull(ti.task_id, key="own", map_indexes=ti.map_index))
    return x


@task
def reads(values, ti=None):
    show("argument", lambda: values)
    show("parts", lambda: (len(values), values[-1], values[:1], values == [1, 3]))
    show("all", lambda: ti.xcom_pull("many"))
    show("single", lambda: ti.xcom_pull("single"))
    show("both", lambda: ti.xcom_pull(["single", "many", "absent"]))
    show("index", lambda: ti.xcom_pull("many", map_indexes=2))
    show("missing", lambda: ti.xcom_pull("many", map_indexes=1, default="default"))
    show("indexes", lambda: ti.xcom_pull("many", map_indexes=[2, 1, 0]))
    show("None", lambda: ti.xcom_pull("many", map_indexes=None))
    show("key", lambda: ti.xcom_pull("many", key="own"))
    show("no key", lambda: ti.xcom_pull("many", key="absent"))
    return values


with DAG("v2_map_pull", schedule=None):
    many = echo.override(task_id="many").expand(x=[1, None, 3])
    echo.override(task_id="single").expand(x=[7]) >> reads(many)
