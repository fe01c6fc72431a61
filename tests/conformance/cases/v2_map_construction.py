"""A mapped operator is built on the worker: defaults, mapped timeouts, errors in __init__ and start_from_trigger."""

from datetime import timedelta

from airflow.operators.empty import EmptyOperator
from airflow import DAG
from airflow.models.baseoperator import BaseOperator
from airflow.sensors.base import BaseSensorOperator
from airflow.triggers.base import BaseTrigger, StartTriggerArgs, TriggerEvent


class Ping(BaseTrigger):
    def serialize(self):
        return "v2_map_construction.Ping", {}

    async def run(self):
        yield TriggerEvent("pong")


class Never(BaseSensorOperator):
    def __init__(self, *, name="", colour="plain", **kwargs):
        super().__init__(**kwargs)
        if name == "bad":
            raise ValueError("on purpose")
        self.colour = colour

    def poke(self, context):
        if not hasattr(self, "said"):
            self.said = print(f"MARK {self.task_id} {self.colour} {self.poke_interval} {self.retries}")
        if self.colour == "raises":
            raise ValueError("on purpose")
        return False


class Starts(BaseOperator):
    start_trigger_args = StartTriggerArgs(
        trigger_cls="v2_map_construction.Ping", trigger_kwargs={}, next_method="resume"
    )

    def __init__(self, *, number=0, start_from_trigger=False, **kwargs):
        super().__init__(**kwargs)
        self.start_from_trigger = start_from_trigger

    def execute(self, context):
        print("MARK execute")

    def resume(self, context, event=None):
        print("MARK resume")


def failed(context):
    print(f"MARK failed {context['ti'].map_index}")


DEFAULTS = {"colour": "red", "poke_interval": 2, "retry_delay": timedelta(seconds=8)}

with DAG("v2_map_construction", schedule=None, default_args=DEFAULTS):
    Never.partial(task_id="soft", timeout=1).expand(soft_fail=[True, False])
    Never.partial(task_id="built", timeout=1, retries=1, on_failure_callback=failed).expand(name=["bad"])
    Never.partial(task_id="limited", execution_timeout=timedelta(seconds=3)).expand(timeout=[30])
    Never.partial(task_id="retried", colour="raises").expand_kwargs([{"retries": 1}], strict=False)
    Starts.partial(task_id="starts", start_from_trigger=True).expand(number=[1])
    Starts.partial(task_id="some_start").expand(start_from_trigger=[True, False])
    EmptyOperator.partial(task_id="empty").expand_kwargs([{}])
