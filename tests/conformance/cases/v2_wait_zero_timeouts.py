"""What 2.11 does with wait_zero_timeouts."""

import time
from datetime import timedelta

from airflow.operators.python import PythonOperator
from airflow.sensors.external_task import ExternalTaskSensor
from airflow.sensors.python import PythonSensor
from airflow.sensors.time_delta import TimeDeltaSensorAsync
from airflow import DAG


with DAG("v2_wait_zero_timeouts", schedule=None):
    PythonSensor(task_id="poke", python_callable=lambda: False, timeout=0, mode="reschedule")
    TimeDeltaSensorAsync(task_id="deferred", delta=timedelta(seconds=30), timeout=0)
    PythonOperator(task_id="slow", python_callable=lambda: time.sleep(26), execution_timeout=timedelta(0))
    ExternalTaskSensor(
        task_id="external", external_dag_id="v2_wait_zero_timeouts", external_task_id="slow", deferrable=True, timeout=0, poke_interval=3
    )
