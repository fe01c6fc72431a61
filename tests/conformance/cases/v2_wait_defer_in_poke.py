"""What 2.11 does with wait_defer_in_poke."""

import asyncio

from airflow import DAG
from airflow.models import BaseOperator
from airflow.sensors.base import BaseSensorOperator, PokeReturnValue
from airflow.triggers.base import BaseTrigger, TriggerEvent


class Ping(BaseTrigger):
    def __init__(self, seconds=2, payload="pong"):
        super().__init__()
        self.seconds = seconds
        self.payload = payload

    def serialize(self):
        return "v2_wait_defer_in_poke.Ping", {"seconds": self.seconds, "payload": self.payload}

    async def run(self):
        await asyncio.sleep(self.seconds)
        yield TriggerEvent(self.payload)


class Loops(BaseSensorOperator):
    def execute(self, context, event=None, rounds=0):
        self.rounds = rounds
        return super().execute(context)

    def poke(self, context):
        print(f"MARK round {self.rounds}")
        if self.rounds < 2:
            self.defer(trigger=Ping(4), method_name="execute", kwargs={"rounds": self.rounds + 1, "event": "mine"})
        return PokeReturnValue(True, self.rounds)


class NoEvent(BaseOperator):
    def execute(self, context):
        self.defer(trigger=Ping(1), method_name="execute")


with DAG("v2_wait_defer_in_poke", schedule=None):
    Loops(task_id="loops", timeout=1, silent_fail=True, mode="reschedule")
    NoEvent(task_id="no_event")
