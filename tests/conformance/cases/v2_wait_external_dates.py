"""What 2.11 does with wait_external_dates."""

from airflow.operators.empty import EmptyOperator
from airflow.operators.python import PythonOperator
from airflow.sensors.external_task import ExternalTaskSensor
from airflow import DAG


with DAG("v2_wait_external_dates", schedule=None):
    done = EmptyOperator(task_id="done")
    common = {"external_dag_id": "v2_wait_external_dates", "external_task_id": "done", "poke_interval": 2, "timeout": 3}
    plain = ExternalTaskSensor(task_id="plain", **common)
    done >> [
        plain,
        ExternalTaskSensor(task_id="twice", execution_date_fn=lambda date: [date, date], **common),
        ExternalTaskSensor(task_id="no_dates", execution_date_fn=lambda date: [], **common),
    ]
    plain >> PythonOperator(
        task_id="reads",
        python_callable=lambda ti, run_id: ti.xcom_pull("plain", key="external_run_ids") == [run_id],
    )
