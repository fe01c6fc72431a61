"""No worker takes the tasks: each is queued three times, and then fails."""

# setup: {"strained": true, "workers": false}
from airflow.operators.python import PythonOperator
from airflow import DAG

with DAG("v2_fault_stuck_in_queue", schedule=None, default_args={"queue": "unserved", "retry_delay": 20}):
    PythonOperator(task_id="plain", python_callable=list) >> PythonOperator(task_id="after", python_callable=list)
    PythonOperator(task_id="with_retry", python_callable=list, retries=1)
