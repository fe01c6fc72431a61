"""What 2.11 does with wait_own_dates."""

from datetime import datetime

from airflow.operators.python import PythonOperator
from airflow import DAG


def say(task_id, **options):
    return PythonOperator(task_id=task_id, python_callable=lambda: print("MARK ran"), **options)


with DAG("v2_wait_own_dates", schedule=None, start_date=datetime(2020, 1, 1)):
    say("within", start_date=datetime(2021, 1, 1), end_date=datetime(2099, 1, 1))
    say("not_yet", start_date=datetime(2099, 1, 1)) >> say("after_not_yet")
    say("no_more", end_date=datetime(2021, 1, 1)) >> say("after_no_more", trigger_rule="all_done")
    say("first") >> say("leaf_not_yet", start_date=datetime(2099, 1, 1))
