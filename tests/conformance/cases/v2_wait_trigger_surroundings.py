"""What 2.11 does with wait_trigger_surroundings."""

from datetime import timedelta

from airflow import DAG
from airflow.models import BaseOperator, Variable
from airflow.triggers.base import BaseTrigger, TriggerEvent


def attempt(look):
    try:
        return str(look())
    except Exception as error:
        return type(error).__name__


class Looks(BaseTrigger):
    def serialize(self):
        return "v2_wait_trigger_surroundings.Looks", {}

    async def run(self):
        ti = self.task_instance
        yield TriggerEvent(
            [
                "ids " + attempt(lambda: (ti.task_id, ti.try_number, ti.map_index)),
                "self.task_id " + attempt(lambda: self.task_id),
                "self.task " + attempt(lambda: self.task),
                "timeout_after " + attempt(lambda: self.timeout_after is not None),
                "ti.xcom_push " + attempt(lambda: ti.xcom_push("progress", 1)),
                "ti.xcom_pull " + attempt(lambda: ti.xcom_pull(key="job")),
                "ti.task " + attempt(lambda: ti.task.task_id),
                "ti.start_date " + attempt(lambda: ti.start_date is not None),
                "ti.state " + attempt(lambda: ti.state),
                "Variable " + attempt(lambda: Variable.get("v2_wait_trigger_surroundings.absent", default_var="none")),
            ]
        )


class Waits(BaseOperator):
    def execute(self, context):
        context["ti"].xcom_push("job", "job-1")
        self.defer(trigger=Looks(), method_name="resume", timeout=timedelta(minutes=5))

    def resume(self, context, event=None):
        for line in event:
            print("MARK", line)


with DAG("v2_wait_trigger_surroundings", schedule=None):
    Waits(task_id="wait")
