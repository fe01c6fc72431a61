"""Slow callbacks after a failure, a retry and a skip."""

import time
from datetime import timedelta

from airflow.exceptions import AirflowSkipException
from airflow.sdk import DAG, BaseOperator


def slow(context):
    print("MARK callback begins")
    time.sleep(50)
    print("MARK callback ends")


class Raises(BaseOperator):
    def __init__(self, *, skip=False, **kwargs):
        super().__init__(**kwargs)
        self.skip = skip

    def execute(self, context):
        print(f"MARK try {context['ti'].try_number}")
        if context["ti"].try_number == 1:
            raise AirflowSkipException("on purpose") if self.skip else ValueError("on purpose")

    def on_kill(self):
        print("MARK on_kill")


class Outlasts(BaseOperator):
    def execute(self, context):
        time.sleep(75)


with DAG("wait_slow_failure", schedule=None):
    Raises(task_id="fails", on_failure_callback=slow)
    Raises(task_id="skips", skip=True, on_skipped_callback=slow)
    Raises(task_id="retries", retries=1, retry_delay=timedelta(seconds=65), on_retry_callback=slow)
    Outlasts(task_id="outlasts")
