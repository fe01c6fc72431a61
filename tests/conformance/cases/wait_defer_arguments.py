"""defer() with a number for its timeout, with a zero timeout, and with "__fail__" for its method."""

from datetime import timedelta

from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
from airflow.sdk import DAG, BaseOperator


class Defers(BaseOperator):
    def __init__(self, *, limit=None, method="resume", seconds=2, **kwargs):
        super().__init__(**kwargs)
        self.limit = limit
        self.method = method
        self.seconds = seconds

    def execute(self, context):
        try:
            self.defer(trigger=TimeDeltaTrigger(timedelta(seconds=self.seconds)), method_name=self.method, timeout=self.limit)
        except Exception as error:
            print(f"MARK caught {type(error).__name__}")
            raise

    def resume(self, context, event=None):
        print("MARK resumed")


with DAG("wait_defer_arguments", schedule=None):
    Defers(task_id="number", limit=600)
    Defers(task_id="zero", limit=timedelta(0), seconds=40)
    Defers(task_id="fail_method", method="__fail__")
