"""A watcher's trigger is started again after it returns or raises, and each of its events gives a run."""

# follow: ["asset_watchers_deleted", "asset_watchers_twice"]
import asyncio
import os
import tempfile
import time

from airflow.providers.standard.operators.python import PythonOperator
from airflow.providers.standard.triggers.file import FileDeleteTrigger
from airflow.sdk import DAG, Asset, AssetWatcher
from airflow.triggers.base import BaseEventTrigger, TriggerEvent

FLAG = os.path.join(tempfile.gettempdir(), "asset_watchers.flag")
ORDER = os.path.join(tempfile.gettempdir(), "asset_watchers.order")


class Obeys(BaseEventTrigger):
    def __init__(self, path):
        super().__init__()
        self.path = path

    def serialize(self):
        return "asset_watchers.Obeys", {"path": self.path}

    async def run(self):
        while not os.path.exists(self.path):
            await asyncio.sleep(1)
        with open(self.path) as file:
            order = file.read()
        os.remove(self.path)
        starts = self.asset_state_store.get("orders", []) if order != "raise" else []
        self.asset_state_store.set("orders", [*starts, order])
        if order == "raise":
            raise ValueError("on purpose")
        if order == "fire":
            yield TriggerEvent({"n": 1})
            yield TriggerEvent(starts)


def place(path, *texts):
    for text in texts:
        with open(f"{path}.new", "w") as file:
            file.write(text)
        os.rename(f"{path}.new", path)
        while os.path.exists(path):
            time.sleep(1)
        time.sleep(3)


def show(dag_run, **context):
    print(f"MARK type {getattr(dag_run.run_type, 'value', dag_run.run_type)}, id {dag_run.run_id.split('__')[0]}")
    print(f"MARK dates {[key for key in ('logical_date', 'ds', 'data_interval_end') if context.get(key)]}")
    for key, found in sorted(context["triggering_asset_events"].items(), key=lambda item: str(item[0])):
        found = sorted(found, key=lambda event: event.timestamp)
        seen = [(event.extra, event.source_task_id, event.source_map_index) for event in found]
        print(f"MARK {type(key).__name__} {getattr(key, 'name', key)}: {seen}")


def consumer(name, schedule, **options):
    with DAG(f"asset_watchers_{name}", schedule=schedule, **options) as dag:
        PythonOperator(task_id="show", python_callable=show)
    return dag


with DAG("asset_watchers", schedule=None):
    PythonOperator(task_id="flags", python_callable=place, op_args=[FLAG, "", ""])
    PythonOperator(task_id="orders", python_callable=place, op_args=[ORDER, "raise", "return", "fire"])

deletes = AssetWatcher(name="flag", trigger=FileDeleteTrigger(filepath=FLAG, poke_interval=1))
consumer("deleted", [Asset("asset_watchers_flag", watchers=[deletes])])
consumer("twice", [Asset("asset_watchers_order", watchers=[AssetWatcher(name="order", trigger=Obeys(ORDER))])])
