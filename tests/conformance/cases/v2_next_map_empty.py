"""A sensor mapped over an empty list, literal or returned, is skipped; so is what follows, unless its rule is none_failed. Over a failed task it is upstream_failed."""

import asyncio

from airflow import DAG
from airflow.sensors.base import BaseSensorOperator
from airflow.decorators import task
from airflow.triggers.base import BaseTrigger, TriggerEvent


class Ping(BaseTrigger):
    def __init__(self, seconds=2, payload="pong"):
        super().__init__()
        self.seconds = seconds
        self.payload = payload

    def serialize(self):
        return "v2_next_map_empty.Ping", {"seconds": self.seconds, "payload": self.payload}

    async def run(self):
        await asyncio.sleep(self.seconds)
        yield TriggerEvent(self.payload)


class Waits(BaseSensorOperator):
    def __init__(self, *, seconds, **kwargs):
        super().__init__(**kwargs)
        self.seconds = seconds

    def execute(self, context):
        print(f"MARK index {context['ti'].map_index} defers")
        self.defer(trigger=Ping(self.seconds, self.seconds), method_name="resume", timeout=self.timeout)

    def resume(self, context, event=None):
        print(f"MARK index {context['ti'].map_index} resumes with {event}")
        return event


@task
def nothing():
    return []


@task
def breaks():
    raise ValueError("on purpose")


@task
def reduce(values):
    print(f"MARK {None if values is None else list(values)}")


with DAG("v2_next_map_empty", schedule=None):
    Waits.partial(task_id="literal").expand(seconds=[])
    Waits.partial(task_id="over_failure").expand(seconds=breaks())
    waits = Waits.partial(task_id="wait").expand(seconds=nothing())
    reduce(waits.output)
    reduce.override(task_id="reduce_anyway", trigger_rule="none_failed")(waits.output)
