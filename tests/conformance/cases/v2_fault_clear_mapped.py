"""Cleared once it has succeeded, a source returns fewer items, and its mapped task is cleared too."""

# setup: {"faults": [["clear", "source", "success"], ["clear", "shrinks", "success"]]}
import time

from airflow import DAG
from airflow.decorators import task


@task
def source(ti=None):
    if ti.try_number == 1:
        return [1, 2]
    time.sleep(90)
    return [3]


@task
def show(item, ti=None):
    print("MARK", item, "in try", ti.try_number)


with DAG("v2_fault_clear_mapped", schedule=None):
    show.override(task_id="shrinks").expand(item=source())
