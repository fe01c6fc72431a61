"""ExternalTaskSensor on a mapped task: what it makes of several indexes."""

import time

from airflow.sensors.external_task import ExternalTaskSensor
from airflow import DAG
from airflow.decorators import task


@task
def work(seconds):
    time.sleep(seconds)


with DAG("v2_map_external", schedule=None):
    slow = work.override(task_id="slow").expand(seconds=[0, 1])
    mixed = work.override(task_id="mixed").expand(seconds=[0, -1])
    common = {"external_dag_id": "v2_map_external", "poke_interval": 2, "trigger_rule": "all_done"}
    mixed >> ExternalTaskSensor(task_id="any", external_task_id="mixed", failed_states=["failed"], timeout=3, **common)
    slow >> ExternalTaskSensor(task_id="afterwards", external_task_id="slow", timeout=3, **common)
