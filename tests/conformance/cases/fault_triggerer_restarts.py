"""The triggerer is restarted, and later killed: each time the trigger starts over, in the same try."""

# setup: {"faults": [["restart_triggerer", "restarted", "deferred"], ["kill_triggerer", "killed", "deferred"]]}
import asyncio
import time
from datetime import timedelta

from airflow.sdk import DAG, BaseOperator
from airflow.triggers.base import BaseTrigger, TriggerEvent


class Sleep(BaseTrigger):
    def __init__(self, seconds):
        super().__init__()
        self.seconds = seconds

    def serialize(self):
        return "fault_triggerer_restarts.Sleep", {"seconds": self.seconds}

    async def run(self):
        began = time.time()
        await asyncio.sleep(self.seconds)
        yield TriggerEvent(began)


class Wait(BaseOperator):
    def __init__(self, seconds, limit=None, **options):
        super().__init__(**options)
        self.seconds = seconds
        self.limit = limit

    def execute(self, context):
        print("MARK execute", context["ti"].try_number)
        timeout = self.limit and timedelta(seconds=self.limit)
        self.defer(trigger=Sleep(self.seconds), method_name="done", kwargs={"since": time.time()}, timeout=timeout)

    def done(self, context, event, since):
        print("MARK the trigger began", "late" if event - since > 18 else "at once")


with DAG("fault_triggerer_restarts", schedule=None):
    Wait(seconds=40, task_id="restarted") >> Wait(seconds=40, task_id="killed")
