"""What 2.11 does with wait_skipped_while_waiting."""

import asyncio
import time
from datetime import timedelta

from airflow.operators.empty import EmptyOperator
from airflow.operators.python import PythonOperator, ShortCircuitOperator
from airflow.sensors.python import PythonSensor
from airflow import DAG
from airflow.models import BaseOperator, Variable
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
        return "v2_wait_skipped_while_waiting.Ping", {"seconds": self.seconds, "payload": self.payload}

    async def run(self):
        await asyncio.sleep(self.seconds)
        yield TriggerEvent(self.payload)


class Waits(BaseOperator):
    def execute(self, context):
        self.defer(trigger=Ping(60), method_name="resume")

    def resume(self, context, event=None):
        print("MARK resumed")


def breaks_once(ti):
    if ti.try_number == 1:
        raise ValueError("on purpose")


def no_work():
    time.sleep(25)
    return False


with DAG("v2_wait_skipped_while_waiting", schedule=None):
    waiting = [
        Waits(task_id="deferred", trigger_rule="one_success"),
        PythonSensor(
            task_id="rescheduled",
            python_callable=lambda ti: count(ti) > 1,
            mode="reschedule",
            poke_interval=60,
            trigger_rule="one_success",
        ),
        PythonOperator(
            task_id="retrying",
            python_callable=breaks_once,
            retries=1,
            retry_delay=timedelta(seconds=60),
            trigger_rule="one_success",
        ),
    ]
    EmptyOperator(task_id="start") >> waiting
    ShortCircuitOperator(task_id="gate", python_callable=no_work) >> waiting
