"""What 2.11 does with wait_defer_then_reschedule."""

import asyncio
from datetime import datetime, timedelta, timezone

from airflow.exceptions import AirflowRescheduleException
from airflow import DAG
from airflow.models import BaseOperator, Variable
from airflow.sensors.base import BaseSensorOperator
from airflow.triggers.base import BaseTrigger, TriggerEvent


def count(ti):
    """How many times this task instance has asked in this run. The number outlives the process."""
    key = f"{ti.dag_id}.{ti.run_id}.{ti.task_id}.{ti.map_index}"
    n = int(Variable.get(key, default_var=0)) + 1
    Variable.set(key, str(n))
    return n


class Ping(BaseTrigger):
    def __init__(self, seconds=2, payload="pong"):
        super().__init__()
        self.seconds = seconds
        self.payload = payload

    def serialize(self):
        return "v2_wait_defer_then_reschedule.Ping", {"seconds": self.seconds, "payload": self.payload}

    async def run(self):
        await asyncio.sleep(self.seconds)
        yield TriggerEvent(self.payload)


class Both:
    def execute(self, context):
        n = count(context["ti"])
        print(f"MARK execute {n}")
        if n > 1:
            return "done"
        self.defer(trigger=Ping(1), method_name="resume")

    def resume(self, context, event=None):
        print("MARK resume")
        raise AirflowRescheduleException(datetime.now(timezone.utc) + timedelta(seconds=10))


class Operator(Both, BaseOperator):
    pass


class Sensor(Both, BaseSensorOperator):
    pass


with DAG("v2_wait_defer_then_reschedule", schedule=None):
    Operator(task_id="operator")
    Sensor(task_id="soft", mode="reschedule", soft_fail=True)
