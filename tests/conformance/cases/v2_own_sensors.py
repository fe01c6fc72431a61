"""Airflow 2's own sensors for times, days and files."""

import os
import tempfile
import time
from datetime import datetime
from datetime import time as time_of_day
from pathlib import Path

from airflow import DAG
from airflow.operators.python import PythonOperator
from airflow.sensors.date_time import DateTimeSensor, DateTimeSensorAsync
from airflow.sensors.filesystem import FileSensor
from airflow.sensors.time_sensor import TimeSensor, TimeSensorAsync
from airflow.sensors.weekday import DayOfWeekSensor

os.environ.setdefault("AIRFLOW_CONN_SCRATCH_FILES", '{"conn_type": "fs"}')
PATH = os.path.join(tempfile.gettempdir(), "v2_own_sensors-{{ run_id }}.txt")
SOON = "{{ macros.datetime.utcnow() + macros.timedelta(seconds=20) }}"


def write(path):
    time.sleep(60)
    Path(path).touch()


with DAG("v2_own_sensors", schedule=None):
    writer = PythonOperator(task_id="write", python_callable=write, op_args=[PATH])
    files = {"filepath": PATH, "fs_conn_id": "scratch_files", "poke_interval": 5}
    sensors = [
        FileSensor(task_id="file_deferred", deferrable=True, **files),
        FileSensor(task_id="file_poked", **files),
        writer >> FileSensor(task_id="file_there", deferrable=True, **files),
    ]
    sensors >> PythonOperator(task_id="tidy", python_callable=lambda path: os.remove(path), op_args=[PATH])
    missing = files | {"filepath": PATH + ".missing", "deferrable": True, "timeout": 20}
    FileSensor(task_id="file_never", retries=1, retry_delay=20, **missing)
    FileSensor(task_id="file_never_soft", soft_fail=True, **missing)
    TimeSensor(task_id="time_passed", target_time=time_of_day(0))
    TimeSensor(task_id="time_far", target_time=time_of_day(23, 59, 59), timeout=1, poke_interval=2)
    TimeSensorAsync(task_id="time_deferred", target_time=time_of_day(0))
    TimeSensorAsync(task_id="time_ends", target_time=time_of_day(0), end_from_trigger=True)
    DateTimeSensor(task_id="date_passed", target_time=datetime(2020, 1, 1))
    DateTimeSensorAsync(task_id="date_passed_deferred", target_time=datetime(2020, 1, 1))
    DateTimeSensorAsync(task_id="date_outlasts_timeout", target_time=SOON, timeout=1)
    DateTimeSensorAsync(task_id="date_from_trigger", target_time="2020-01-01T00:00:00Z", start_from_trigger=True)
    DayOfWeekSensor(task_id="any_day", week_day={"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"})
