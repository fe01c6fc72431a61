"""TriggerDagRunOperator executed inside another task, which has more to do afterwards."""

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator, ShortCircuitOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, BaseOperator


class Outer(BaseOperator):
    def __init__(self, *, options, **kwargs):
        super().__init__(**kwargs)
        self.options = options

    def execute(self, context):
        try:
            TriggerDagRunOperator(task_id="inner", trigger_dag_id="wait_nested_trigger_worker", **self.options).execute(context)
        except Exception as error:
            print(f"MARK caught {type(error).__name__}")
            raise
        print("MARK went on")
        return "done"

    def post_execute(self, context, result=None):
        print("MARK post_execute")


class Gate(ShortCircuitOperator):
    def execute(self, context):
        super().execute(context)
        print("MARK went on")

    def post_execute(self, context, result=None):
        print("MARK post_execute")


with DAG("wait_nested_trigger", schedule=None):
    Outer(task_id="plain", options={})
    Outer(task_id="waits", options={"wait_for_completion": True, "poke_interval": 3})
    Gate(task_id="gate", python_callable=lambda: False) >> PythonOperator(task_id="below", python_callable=print)

with DAG("wait_nested_trigger_worker", schedule=None):
    EmptyOperator(task_id="work")
