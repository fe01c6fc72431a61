"""What 2.11 does with wait_callback_context."""

from airflow.sensors.python import PythonSensor
from airflow import DAG
from airflow.operators.python import get_current_context


def show(label, look):
    try:
        print(f"MARK {label}: {look()}")
    except Exception as error:
        print(f"MARK {label}: {type(error).__name__}")


def look(context):
    show("exception", lambda: type(context["exception"]).__name__)
    show("op_kwarg", lambda: context["path"])
    show("templates_dict", lambda: context["templates_dict"])
    show("current", lambda: get_current_context()["ti"].task_id)
    show("state", lambda: context["ti"].state == "running")


def found(path):
    show("own op_kwarg", lambda: get_current_context()["path"])
    return path == "here"


callbacks = {"on_success_callback": look, "on_failure_callback": look, "on_skipped_callback": look}

with DAG("v2_wait_callback_context", schedule=None, default_args=callbacks):
    PythonSensor(task_id="succeeds", python_callable=found, op_kwargs={"path": "here"})
    PythonSensor(task_id="fails", python_callable=found, op_kwargs={"path": "gone"}, timeout=0)
    PythonSensor(task_id="skips", python_callable=found, op_kwargs={"path": "gone"}, timeout=0, soft_fail=True)
