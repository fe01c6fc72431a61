"""What 2.11 does with wait_slow_callback."""

import time
from datetime import timedelta

from airflow.triggers.temporal import TimeDeltaTrigger
from airflow import DAG
from airflow.models import BaseOperator


def slow(context):
    print("MARK callback begins")
    time.sleep(60)
    print("MARK callback ends")


class Works(BaseOperator):
    def execute(self, context):
        pass

    def on_kill(self):
        print("MARK on_kill")


class Waits(BaseOperator):
    def __init__(self, *, wait, **kwargs):
        super().__init__(**kwargs)
        self.wait = wait

    def execute(self, context):
        self.defer(trigger=TimeDeltaTrigger(self.wait), method_name="resume")

    def resume(self, context, event=None):
        pass


with DAG("v2_wait_slow_callback", schedule=None):
    work = Works(task_id="work", on_success_callback=slow)
    work >> Waits(task_id="outlasts", wait=timedelta(seconds=75))
