"""AirflowRescheduleException from a task that is not in reschedule mode: is its date kept?"""

# setup: {"faults": [["clear", "cleared", "up_for_reschedule"]]}
import time
from datetime import datetime, timedelta, timezone

from airflow.exceptions import AirflowRescheduleException
from airflow.providers.standard.operators.python import PythonOperator
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.sdk import DAG, Variable


def again(ti):
    key = f"{ti.run_id}.{ti.task_id}"
    if asked := Variable.get(key, None):
        print("MARK back", "at the date" if time.time() > float(asked) + 80 else "at once")
        return True
    Variable.set(key, str(time.time()))
    raise AirflowRescheduleException(datetime.now(timezone.utc) + timedelta(seconds=90))


def slow_then_quick(task, ti):
    """After the clearing, the sensor's timeout has passed unless its clock starts again."""
    task.poke_interval = 3600 if ti.try_number == 1 else 25
    return False


with DAG("wait_reschedule_by_hand", schedule=None):
    PythonOperator(task_id="operator", python_callable=again)
    PythonOperator.partial(task_id="mapped", python_callable=again).expand(op_args=[[]])
    PythonSensor(task_id="poke_mode", python_callable=again)
    PythonSensor(task_id="reschedule_mode", python_callable=again, mode="reschedule")
    PythonSensor(task_id="cleared", python_callable=slow_then_quick, mode="reschedule", timeout=15)
