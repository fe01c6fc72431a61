"""What 2.11 does with wait_skip_started."""

import time
from datetime import timedelta

from airflow.operators.empty import EmptyOperator
from airflow.operators.python import BranchPythonOperator, PythonOperator, ShortCircuitOperator
from airflow.triggers.temporal import TimeDeltaTrigger
from airflow import DAG
from airflow.models import BaseOperator


def after(seconds, value=None):
    def work():
        time.sleep(seconds)
        print("MARK slept")
        return value

    return work


def breaks():
    raise ValueError("on purpose")


class Waits(BaseOperator):
    def __init__(self, *, wait, **kwargs):
        super().__init__(**kwargs)
        self.wait = wait

    def execute(self, context):
        self.defer(trigger=TimeDeltaTrigger(self.wait), method_name="resume")

    def resume(self, context, event=None):
        pass


with DAG("v2_wait_skip_started", schedule=None):
    early = {"trigger_rule": "one_success"}
    started = [
        PythonOperator(task_id="running", python_callable=after(55), **early),
        PythonOperator(task_id="succeeded", python_callable=after(0), **early),
        PythonOperator(task_id="failed", python_callable=breaks, **early),
    ]
    deferred = Waits(task_id="deferred", wait=timedelta(seconds=70), **early)
    EmptyOperator(task_id="start") >> [*started, deferred]
    ShortCircuitOperator(task_id="gate", python_callable=after(30, False)) >> started
    BranchPythonOperator(task_id="branch", python_callable=after(30)) >> deferred
