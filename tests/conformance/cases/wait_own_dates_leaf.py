"""The only leaves are outside their own dates, so the run has no leaf that could fail it."""

from datetime import datetime

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG


def breaks():
    raise ValueError("on purpose")


with DAG("wait_own_dates_leaf", schedule=None, start_date=datetime(2020, 1, 1)):
    PythonOperator(task_id="breaks", python_callable=breaks) >> [
        PythonOperator(task_id="not_yet", python_callable=breaks, start_date=datetime(2099, 1, 1)),
        PythonOperator(task_id="no_more", python_callable=breaks, end_date=datetime(2021, 1, 1)),
    ]
