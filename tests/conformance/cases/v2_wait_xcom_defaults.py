"""What 2.11 does with wait_xcom_defaults."""

from airflow.operators.python import PythonOperator
from airflow.sensors.python import PythonSensor
from airflow import DAG
from airflow.sensors.base import PokeReturnValue


def show(label, look):
    try:
        print(f"MARK {label}: {look()}")
    except Exception as error:
        print(f"MARK {label}: {type(error).__name__}")


def reads(ti):
    ti.xcom_push("empty", None)
    show("pushed None", lambda: ti.xcom_pull(key="empty", map_indexes=-1, default="default"))
    show("map_indexes None", lambda: ti.xcom_pull("skipped", map_indexes=None, default="default"))
    show("list of tasks", lambda: ti.xcom_pull(["found", "skipped"], map_indexes=-1, default="default"))
    show("list of indexes", lambda: ti.xcom_pull("found", map_indexes=[-1]))
    show("other index", lambda: ti.xcom_pull("found", map_indexes=0))
    show("generator of tasks", lambda: ti.xcom_pull(name for name in ["found"]))


with DAG("v2_wait_xcom_defaults", schedule=None):
    [
        PythonSensor(task_id="found", python_callable=lambda: PokeReturnValue(True, 7)),
        PythonSensor(task_id="skipped", python_callable=lambda: False, timeout=0, soft_fail=True),
    ] >> PythonOperator(task_id="reads", python_callable=reads, trigger_rule="none_failed")
