"""What 2.11 does with wait_set_afterwards."""

from airflow.sensors.python import PythonSensor
from airflow import DAG


def breaks_once(ti):
    if ti.try_number == 1:
        raise ValueError("on purpose")
    return True


with DAG("v2_wait_set_afterwards", schedule=None):
    flaky = PythonSensor(task_id="flaky", python_callable=breaks_once)
    flaky.retries = 1
    flaky.retry_delay = 8
