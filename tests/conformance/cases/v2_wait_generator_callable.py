"""What 2.11 does with wait_generator_callable."""

from airflow.operators.python import PythonOperator
from airflow.sensors.python import PythonSensor
from airflow import DAG


def polls():
    for n in (1, 2):
        print(f"MARK look {n}")
        yield n
    return "done"


with DAG("v2_wait_generator_callable", schedule=None):
    PythonOperator(task_id="operator", python_callable=polls)
    PythonSensor(task_id="sensor", python_callable=polls)
