"""A task's own start_date and end_date, against the logical date of a run that was triggered by hand."""

from datetime import datetime

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG


def say(task_id, **options):
    return PythonOperator(task_id=task_id, python_callable=lambda: print("MARK ran"), **options)


with DAG("wait_own_dates", schedule=None, start_date=datetime(2020, 1, 1)):
    say("within", start_date=datetime(2021, 1, 1), end_date=datetime(2099, 1, 1))
    say("not_yet", start_date=datetime(2099, 1, 1)) >> say("after_not_yet")
    say("no_more", end_date=datetime(2021, 1, 1)) >> say("after_no_more", trigger_rule="all_done")
    say("first") >> say("leaf_not_yet", start_date=datetime(2099, 1, 1))
