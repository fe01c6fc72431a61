"""What 2.11 does with wait_date_types."""

from datetime import datetime, timedelta, timezone

from airflow.sensors.date_time import DateTimeSensor
from airflow.triggers.temporal import DateTimeTrigger, TimeDeltaTrigger
from airflow import DAG
from airflow.models import BaseOperator


def show(label, look):
    try:
        print(f"MARK {label}: {look()}")
    except Exception as error:
        print(f"MARK {label}: {type(error).__name__}")


class Looks(BaseOperator):
    def execute(self, context):
        self.defer(trigger=TimeDeltaTrigger(timedelta(seconds=1)), method_name="resume")

    def resume(self, context, event=None):
        run, ti = context["dag_run"], context["ti"]
        dates = {
            "logical_date": context["logical_date"],
            "data_interval_end": context["data_interval_end"],
            "dag_run.logical_date": run.logical_date,
            "dag_run.execution_date": run.execution_date,
            "dag_run.start_date": run.start_date,
            "dag_run.data_interval_end": run.data_interval_end,
            "ti.start_date": ti.start_date,
            "event": event,
            "moment": DateTimeTrigger(datetime.now(timezone.utc)).moment,
        }
        for name, date in dates.items():
            print(f"MARK {name} {hasattr(date, 'in_timezone')}")
        show("run_type", lambda: (f"{run.run_type}", run.run_type == "manual"))
        show("run_type.value", lambda: run.run_type.value)


with DAG("v2_wait_date_types", schedule=None):
    Looks(task_id="looks")
    DateTimeSensor(task_id="wait", target_time="{{ dag_run.logical_date.add(seconds=1) }}", poke_interval=2)
