"""What 2.11 does with wait_start_trigger_xcom."""

from datetime import timedelta

from airflow import DAG
from airflow.models import BaseOperator
from airflow.decorators import task
from airflow.triggers.base import BaseTrigger, StartTriggerArgs, TriggerEvent


class Echo(BaseTrigger):
    def __init__(self, text):
        super().__init__()
        self.text = text

    def serialize(self):
        return "v2_wait_start_trigger_xcom.Echo", {"text": self.text}

    async def run(self):
        yield TriggerEvent(self.text)


class Starts(BaseOperator):
    template_fields = ("text",)
    start_from_trigger = True

    def __init__(self, *, text, **kwargs):
        super().__init__(**kwargs)
        self.text = text
        self.start_from_trigger = True
        self.start_trigger_args = StartTriggerArgs(
            trigger_cls="v2_wait_start_trigger_xcom.Echo",
            trigger_kwargs={"text": text},
            next_method="resume",
            timeout=timedelta(seconds=20),
        )

    def resume(self, context, event=None):
        return event


@task
def source():
    return "value"


with DAG("v2_wait_start_trigger_xcom", schedule=None):
    source() >> [
        Starts(task_id="hangs", text="{{ ti.xcom_pull('source') }}"),
        Starts(task_id="indexed", text="{{ ti.xcom_pull('source', map_indexes=-1) }}"),
    ]
