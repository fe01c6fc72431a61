"""Templates of a task that starts from its trigger pull an XCom: with map_indexes, and without."""

from datetime import timedelta

from airflow.sdk import DAG, BaseOperator, task
from airflow.triggers.base import BaseTrigger, StartTriggerArgs, TriggerEvent


class Echo(BaseTrigger):
    def __init__(self, text):
        super().__init__()
        self.text = text

    def serialize(self):
        return "wait_start_trigger_xcom.Echo", {"text": self.text}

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
            trigger_cls="wait_start_trigger_xcom.Echo",
            trigger_kwargs={"text": text},
            next_method="resume",
            timeout=timedelta(seconds=20),
        )

    def resume(self, context, event=None):
        return event


@task
def source():
    return "value"


with DAG("wait_start_trigger_xcom", schedule=None):
    source() >> [
        Starts(task_id="hangs", text="{{ ti.xcom_pull('source') }}"),
        Starts(task_id="indexed", text="{{ ti.xcom_pull('source', map_indexes=-1) }}"),
    ]
