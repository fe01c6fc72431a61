"""A trigger that raises CancelledError is started again, and one that fails wakes its task only after cleanup."""

# compare: [["meanwhile", "slow_cleanup"]]

import asyncio
import time

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, BaseOperator
from airflow.triggers.base import BaseTrigger, TriggerEvent


class Stops(BaseTrigger):
    def __init__(self, until):
        super().__init__()
        self.until = until

    def serialize(self):
        return "wait_trigger_stops_itself.Stops", {"until": self.until}

    async def run(self):
        if self.until is None:
            raise ValueError("on purpose")
        if time.time() < self.until:
            raise asyncio.CancelledError
        yield TriggerEvent("at last")

    async def cleanup(self):
        if self.until is None:
            await asyncio.sleep(35)


class Waits(BaseOperator):
    def execute(self, context):
        until = time.time() + 15 if self.task_id == "cancels" else None
        self.defer(trigger=Stops(until), method_name="resume")

    def resume(self, context, event=None):
        return event


with DAG("wait_trigger_stops_itself", schedule=None):
    Waits(task_id="cancels")
    Waits(task_id="slow_cleanup")
    PythonOperator(task_id="meanwhile", python_callable=lambda: time.sleep(18))
