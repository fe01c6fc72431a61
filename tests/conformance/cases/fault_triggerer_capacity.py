"""The triggerer has room for two triggers: others wait for it, and their timeouts run meanwhile."""

# setup: {"strained": true}
import asyncio
import time
from datetime import timedelta

from airflow.sdk import DAG, BaseOperator, task
from airflow.triggers.base import BaseTrigger, TriggerEvent


class Sleep(BaseTrigger):
    def __init__(self, seconds):
        super().__init__()
        self.seconds = seconds

    def serialize(self):
        return "fault_triggerer_capacity.Sleep", {"seconds": self.seconds}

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


@task
def delay():
    time.sleep(25)


with DAG("fault_triggerer_capacity", schedule=None):
    Wait(seconds=150, task_id="first")
    Wait(seconds=150, task_id="second")
    delay() >> [Wait(seconds=1, task_id="patient"), Wait(seconds=1, limit=20, task_id="impatient")]
