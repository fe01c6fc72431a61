"""A person clears or marks tasks that are running, deferred, rescheduled or waiting for a retry."""

# setup: {"faults": [["clear", "clear_running", "running"], ["clear", "clear_deferred", "deferred"], ["clear", "clear_rescheduled", "up_for_reschedule"], ["clear", "clear_retrying", "up_for_retry"], ["mark_failed", "mark_running", "running"], ["mark_success", "mark_deferred", "deferred"]]}
from datetime import timedelta

from airflow.sensors.python import PythonSensor
from airflow.triggers.temporal import TimeDeltaTrigger
from airflow import DAG
from airflow.models import BaseOperator
from airflow.decorators import task


class Defers(BaseOperator):
    def execute(self, context):
        print("MARK try", context["ti"].try_number)
        if context["ti"].try_number == 1:
            self.defer(trigger=TimeDeltaTrigger(timedelta(hours=1)), method_name="execute")


def sensor(task_id, **options):
    return PythonSensor(task_id=task_id, python_callable=lambda ti: ti.try_number > 1, **options)


@task(retries=1, retry_delay=timedelta(hours=1))
def clear_retrying(ti=None):
    print("MARK try", ti.try_number, "of", ti.max_tries + 1)
    if ti.try_number == 1:
        raise ValueError("on purpose")


with DAG("v2_fault_clear_and_mark", schedule=None):
    sensor("clear_running")
    sensor("clear_rescheduled", mode="reschedule", poke_interval=3600)
    sensor("mark_running", retries=1, retry_delay=20)
    Defers(task_id="clear_deferred")
    Defers(task_id="mark_deferred")
    clear_retrying()
