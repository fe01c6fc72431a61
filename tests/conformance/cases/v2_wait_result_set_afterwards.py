"""What 2.11 does with wait_result_set_afterwards."""

# compare: [["submit", "wait"]]

import time

from airflow.sensors.python import PythonSensor
from airflow import DAG
from airflow.decorators import task


@task
def submit():
    time.sleep(10)
    return "job-1"


def finished(job):
    print(f"MARK job {job}")
    return True


with DAG("v2_wait_result_set_afterwards", schedule=None):
    wait = PythonSensor(task_id="wait", python_callable=finished)
    wait.op_kwargs = {"job": submit()}
