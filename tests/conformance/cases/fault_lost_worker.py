"""The machine of a running task vanishes: the try fails when its heartbeat is missed, and callbacks run."""

# setup: {"strained": true, "faults": [["lose_worker", "retried", "running"], ["lose_worker", "soft", "running"]]}
import time

from airflow.providers.standard.sensors.python import PythonSensor
from airflow.sdk import DAG, Variable, task


def callback(kind):
    return lambda context: Variable.set(f"{context['run_id']}.{context['ti'].task_id}.{kind}", "called")


def sensor(task_id, **options):
    return PythonSensor(
        task_id=task_id,
        python_callable=lambda ti: ti.try_number > 1,
        on_failure_callback=callback("failure"),
        on_retry_callback=callback("retry"),
        **options,
    )


@task(trigger_rule="all_done")
def report(run_id=None):
    time.sleep(30)
    for name in ("retried.retry", "retried.failure", "soft.retry", "soft.failure"):
        print("MARK", name, Variable.get(f"{run_id}.{name}", "not called"))


with DAG("fault_lost_worker", schedule=None):
    [sensor("retried", retries=1, retry_delay=20), sensor("soft", soft_fail=True)] >> report()
