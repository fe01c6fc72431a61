"""What 2.11 does with wait_start_date."""

import asyncio
from datetime import datetime, timedelta, timezone

from airflow.exceptions import AirflowSkipException
from airflow import DAG
from airflow.models import BaseOperator, Variable
from airflow.sensors.base import BaseSensorOperator
from airflow.triggers.base import BaseTrigger, TriggerEvent


class Ping(BaseTrigger):
    def __init__(self, seconds=2, payload="pong"):
        super().__init__()
        self.seconds = seconds
        self.payload = payload

    def serialize(self):
        return "v2_wait_start_date.Ping", {"seconds": self.seconds, "payload": self.payload}

    async def run(self):
        await asyncio.sleep(self.seconds)
        yield TriggerEvent(self.payload)


def count(context):
    """How many times this task instance has asked in this run. The number outlives the process."""
    ti = context["ti"]
    key = f"{ti.dag_id}.{ti.run_id}.{ti.task_id}.{ti.map_index}"
    n = int(Variable.get(key, default_var=0)) + 1
    Variable.set(key, str(n))
    return n


def same_start(context):
    ti = context["ti"]
    key = f"{ti.dag_id}.{ti.run_id}.{ti.task_id}.start"
    first = Variable.get(key, default_var=None)
    if first is None:
        Variable.set(key, str(ti.start_date.timestamp()))
    return first is None or abs(ti.start_date.timestamp() - float(first)) < 9


class GivesUp(BaseSensorOperator):
    def poke(self, context):
        n = count(context)
        waited = datetime.now(timezone.utc) - context["ti"].start_date
        print(f"MARK poke {n} same start {same_start(context)}")
        if waited > timedelta(seconds=15):
            raise AirflowSkipException("waited long enough")
        return n == 2


class Defers(BaseOperator):
    def execute(self, context):
        same_start(context)
        self.defer(trigger=Ping(18), method_name="resume")

    def resume(self, context, event=None):
        return same_start(context)


with DAG("v2_wait_start_date", schedule=None):
    GivesUp(task_id="reschedules", mode="reschedule", poke_interval=24)
    Defers(task_id="defers")
