"""What 2.11 does with wait_worker_corners."""

import time
from datetime import timedelta

from airflow.exceptions import AirflowTaskTerminated
from airflow.operators.python import PythonOperator
from airflow import DAG
from airflow.sensors.base import BaseSensorOperator
from airflow.models import Variable
from airflow.operators.python import get_current_context


def terminated(ti):
    if ti.try_number == 1:
        raise AirflowTaskTerminated("on purpose")


def looks(label):
    def look(context, result=None):
        try:
            print(f"MARK {label} {get_current_context()['ti'].task_id}")
        except Exception as error:
            print(f"MARK {label} {type(error).__name__}")

    return look


class SlowAtFirst(BaseSensorOperator):
    def poke(self, context):
        key = f"{self.dag_id}.{context['run_id']}"
        n = int(Variable.get(key, default_var=0)) + 1
        Variable.set(key, str(n))
        print(f"MARK poke {n}")
        if n == 1:
            time.sleep(25)
        return n == 3


with DAG("v2_wait_worker_corners", schedule=None):
    PythonOperator(task_id="terminated", python_callable=terminated, retries=1, retry_delay=timedelta(seconds=8))
    PythonOperator(
        task_id="hooks",
        python_callable=lambda: None,
        pre_execute=looks("pre"),
        post_execute=looks("post"),
        on_execute_callback=looks("on_execute"),
    )
    SlowAtFirst(task_id="slow_at_first", mode="reschedule", poke_interval=8, timeout=30)
