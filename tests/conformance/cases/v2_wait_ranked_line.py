"""What 2.11 does with wait_ranked_line."""

# setup: {"pools": {"pair": {"slots": 2, "include_deferred": true}}}
# compare: [["small", "holder"]]

import time
from datetime import timedelta

from airflow.operators.python import PythonOperator
from airflow.triggers.temporal import TimeDeltaTrigger
from airflow import DAG
from airflow.models import BaseOperator


def say(task_id, **options):
    return PythonOperator(task_id=task_id, python_callable=lambda: print("MARK ran"), **options)


class Waits(BaseOperator):
    def __init__(self, *, wait, **kwargs):
        super().__init__(**kwargs)
        self.wait = wait

    def execute(self, context):
        self.defer(trigger=TimeDeltaTrigger(self.wait), method_name="resume")

    def resume(self, context, event=None):
        pass


with DAG("v2_wait_ranked_line", schedule=None, max_active_tasks=2):
    Waits(task_id="holder", wait=timedelta(seconds=32), pool="pair", priority_weight=100)
    PythonOperator(task_id="gate", python_callable=lambda: time.sleep(2)) >> [
        say("big_1", pool="pair", pool_slots=2, priority_weight=10),
        say("big_2", pool="pair", pool_slots=2, priority_weight=10),
        say("small"),
    ]
