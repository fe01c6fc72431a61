"""What 2.11 does with wait_poke_signature."""

import asyncio

from airflow import DAG
from airflow.sensors.base import BaseSensorOperator
from airflow.triggers.base import BaseTrigger, TriggerEvent


class Ping(BaseTrigger):
    def __init__(self, seconds=2, payload="pong"):
        super().__init__()
        self.seconds = seconds
        self.payload = payload

    def serialize(self):
        return "v2_wait_poke_signature.Ping", {"seconds": self.seconds, "payload": self.payload}

    async def run(self):
        await asyncio.sleep(self.seconds)
        yield TriggerEvent(self.payload)


class Extra(BaseSensorOperator):
    def poke(self, context, verbose=False):
        print(f"MARK verbose {verbose}")
        return True

    def execute(self, context):
        return self.poke(context, verbose=True)


class Bare(BaseSensorOperator):
    def poke(self, context=None):
        return True

    def execute(self, context):
        self.defer(trigger=Ping(1), method_name="resume")

    def resume(self, context, event=None):
        return self.poke()


with DAG("v2_wait_poke_signature", schedule=None):
    Extra(task_id="extra")
    Bare(task_id="bare")
