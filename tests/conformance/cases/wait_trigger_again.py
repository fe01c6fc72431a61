"""TriggerDagRunOperator on a retry, and with an execution_timeout that is shorter than its wait."""

import time
from datetime import timedelta

from airflow.providers.standard.operators.python import PythonOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, Variable


class FailsOnce(TriggerDagRunOperator):
    def execute_complete(self, context, event=None, **kwargs):
        ti = context["ti"]
        key = f"{ti.dag_id}.{ti.run_id}"
        Variable.set(key, ti.xcom_pull(self.task_id, key="trigger_run_id"))
        raise ValueError("on purpose")

    def post_execute(self, context, result=None):
        ti = context["ti"]
        first = Variable.get(f"{ti.dag_id}.{ti.run_id}")
        print(f"MARK same run {first == ti.xcom_pull(self.task_id, key='trigger_run_id')}")


with DAG("wait_trigger_again", schedule=None):
    common = {"trigger_dag_id": "wait_trigger_again_worker", "wait_for_completion": True, "poke_interval": 3}
    FailsOnce(task_id="retried", deferrable=True, retries=1, retry_delay=timedelta(seconds=8), **common)
    TriggerDagRunOperator(task_id="limited", execution_timeout=timedelta(seconds=4), **common)

with DAG("wait_trigger_again_worker", schedule=None):
    PythonOperator(task_id="work", python_callable=lambda: time.sleep(15))
