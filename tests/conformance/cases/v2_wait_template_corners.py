"""What 2.11 does with wait_template_corners."""

from functools import partial

from airflow import DAG
from airflow.sensors.base import BaseSensorOperator


def path_for(name, context, jinja_env):
    return f"{name}/{context['ti'].task_id}"


class Shows(BaseSensorOperator):
    template_fields = ("path",)
    _bucket = "raw"

    def __init__(self, *, path, **kwargs):
        super().__init__(**kwargs)
        self.path = path

    def poke(self, context):
        print(f"MARK {self.path if isinstance(self.path, str) else type(self.path).__name__}")
        return True


with DAG("v2_wait_template_corners", schedule=None):
    Shows(task_id="private", path="{{ task._bucket }}")
    Shows(task_id="none_date", path="{{ dag_run.end_date | ds }}")
    Shows(task_id="callable", path=partial(path_for, "in"))
    Shows(task_id="locale", path="{{ macros.ds_format_locale('2026-01-05', '%Y-%m-%d', 'MMMM', 'es') }}")
