"""What 2.11 does with wait_context_keys."""

import os

from airflow.sensors.python import PythonSensor
from airflow import DAG


def show(label, look):
    try:
        print(f"MARK {label}: {look()}")
    except Exception as error:
        print(f"MARK {label}: {type(error).__name__}")


def looks(**context):
    for key in ("outlet_events", "inlet_events", "triggering_dataset_events", "partition_key", "task_state_store"):
        print(f"MARK {key} {key in context}")
    for name in ("DAG_ID", "TASK_ID", "TRY_NUMBER"):
        show(name, lambda: os.environ["AIRFLOW_CTX_" + name])
    show("no earlier success is None", lambda: context["prev_end_date_success"] is None)
    return True


with DAG("v2_wait_context_keys", schedule=None):
    PythonSensor(task_id="wait", python_callable=looks)
