"""v2_map_index_template is rendered after the task's code, and one that cannot be rendered may fail the task."""

from airflow import DAG
from airflow.operators.python import get_current_context
from airflow.decorators import task


@task
def work(item, sets=True):
    if sets:
        get_current_context()["label"] = item
    return item


with DAG("v2_map_index_template", schedule=None):
    work.override(task_id="good", map_index_template="{{ label }}").expand(item=["a"])
    work.override(task_id="undefined", map_index_template="{{ label }}").partial(sets=False).expand(item=["a"])
    work.override(task_id="broken", map_index_template="{{ label").expand(item=["a"])
    work.override(task_id="not_mapped", map_index_template="{{ label }}")("a", sets=False)
