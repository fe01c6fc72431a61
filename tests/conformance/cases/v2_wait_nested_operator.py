"""What 2.11 does with wait_nested_operator."""

from datetime import timedelta

from airflow.sensors.python import PythonSensor
from airflow.sensors.time_delta import TimeDeltaSensorAsync
from airflow import DAG
from airflow.decorators import task


@task
def pokes(**context):
    PythonSensor(task_id="inner", python_callable=lambda: True).execute(context)
    return "done"


@task
def defers(**context):
    TimeDeltaSensorAsync(task_id="inner", delta=timedelta(seconds=30)).execute(context)
    return "done"


@task
def refuses(**context):
    PythonSensor(task_id="inner", python_callable=lambda: True, allow_nested_operators=False).execute(context)
    return "done"


with DAG("v2_wait_nested_operator", schedule=None):
    pokes()
    defers()
    refuses()
