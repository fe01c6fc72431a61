"""Two stock sensors start from the trigger: does the first keep its own moment, or get the second's?"""

from datetime import timedelta

from airflow.sensors.date_time import DateTimeSensorAsync
from airflow import DAG

with DAG("v2_wait_two_start_triggers", schedule=None, dagrun_timeout=timedelta(seconds=100)):
    DateTimeSensorAsync(task_id="far", target_time="2090-01-01T00:00:00Z", start_from_trigger=True)
    DateTimeSensorAsync(task_id="passed", target_time="2020-01-01T00:00:00Z", start_from_trigger=True)
