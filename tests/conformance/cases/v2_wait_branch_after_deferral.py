"""What 2.11 does with wait_branch_after_deferral."""

import asyncio

from airflow.operators.python import PythonOperator
from airflow import DAG
from airflow.triggers.base import BaseTrigger, TriggerEvent
from airflow.operators.branch import BaseBranchOperator


class Ping(BaseTrigger):
    def __init__(self, seconds=2, payload="pong"):
        super().__init__()
        self.seconds = seconds
        self.payload = payload

    def serialize(self):
        return "v2_wait_branch_after_deferral.Ping", {"seconds": self.seconds, "payload": self.payload}

    async def run(self):
        await asyncio.sleep(self.seconds)
        yield TriggerEvent(self.payload)


def say(task_id, **options):
    return PythonOperator(task_id=task_id, python_callable=lambda: print("MARK ran"), **options)


class Chooses(BaseBranchOperator):
    def execute(self, context):
        self.defer(trigger=Ping(14, "left"), method_name="resume")

    def resume(self, context, event=None):
        return self.do_branch(context, event)


def breaks():
    raise ValueError("on purpose")


with DAG("v2_wait_branch_after_deferral", schedule=None):
    left = PythonOperator(task_id="left", python_callable=lambda ti: ti.xcom_pull("choose", key="skipmixin_key"))
    right = say("right")
    Chooses(task_id="choose") >> [left, right]
    PythonOperator(task_id="breaks", python_callable=breaks) >> right
