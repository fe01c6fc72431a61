"""Events that come while max_active_runs is used up are combined in one run."""

# follow: ["v2_asset_queue_single"]
import time
from datetime import datetime

from airflow.operators.python import PythonOperator
from airflow import DAG
from airflow.datasets import Dataset

a = Dataset("v2_asset_queue_a")


def show(dag_run, **context):
    print(f"MARK type {getattr(dag_run.run_type, 'value', dag_run.run_type)}, id {dag_run.run_id.split('__')[0]}")
    print(f"MARK dates {[key for key in ('logical_date', 'ds', 'data_interval_end') if context.get(key)]}")
    for key, found in sorted(context["triggering_dataset_events"].items(), key=lambda item: str(item[0])):
        found = sorted(found, key=lambda event: event.timestamp)
        seen = [(event.extra, event.source_task_id, event.source_map_index) for event in found]
        print(f"MARK {type(key).__name__} {getattr(key, 'name', key)}: {seen}")
    if found[0].extra["n"] == 1:
        time.sleep(32)


def consumer(name, schedule, **options):
    with DAG(f"v2_asset_queue_{name}", schedule=schedule, **options) as dag:
        PythonOperator(task_id="show", python_callable=show)
    return dag


def update(name, asset, number, after=0):
    def work(outlet_events):
        time.sleep(after)
        outlet_events[asset].extra = {"n": number}

    return PythonOperator(task_id=name, python_callable=work, outlets=[asset])


with DAG("v2_asset_queue", schedule=None):
    update("first", a, 1) >> update("second", a, 2, after=10) >> update("third", a, 3)

LIMIT = {"max_active_runs": 1, "start_date": datetime(2020, 1, 1), "catchup": False}
consumer("single", [a], **LIMIT)
