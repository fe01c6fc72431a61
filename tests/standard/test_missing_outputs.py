import os

import pytest

from deferlab import DAG, World, airflow_imports, simulate

with airflow_imports():
    from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor
    from airflow.providers.amazon.aws.transfers.local_to_s3 import LocalFilesystemToS3Operator
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.providers.standard.sensors.date_time import DateTimeSensor
    from airflow.providers.standard.sensors.filesystem import FileSensor
    from airflow.providers.standard.sensors.python import PythonSensor

WAIT = {"task_id": "wait", "timeout": 3600}


def upload():
    return LocalFilesystemToS3Operator(task_id="make", filename="/x", dest_key="s3://b/out.csv")


def command():
    return BashOperator(task_id="make", bash_command="spark-submit export.py")


def file_sensor(**options):
    return FileSensor(filepath="/data/out.csv", **WAIT, **options)


def wait_after(make, wait, world=None, **options):
    with DAG("d") as dag:
        make() >> EmptyOperator(task_id="between") >> wait()
    return simulate(dag, world=world or World().file_arrives("s3://b/in.csv", 0), **options)["wait"]


@pytest.mark.parametrize("make", [upload, command])
@pytest.mark.parametrize(
    "wait",
    [
        file_sensor,
        lambda: file_sensor(deferrable=True),
        lambda: file_sensor(mode="reschedule", soft_fail=True),
        lambda: S3KeySensor(bucket_key="s3://b/out.csv", **WAIT),
        lambda: PythonSensor(python_callable=lambda: os.path.exists("/data/out.csv"), **WAIT),
    ],
)
def test_a_timeout_after_a_task_that_was_not_run_is_assumed(make, wait):
    task = wait_after(make, wait)
    assert task.state in ("failed", "skipped")
    (note,) = (note for note in task.notes if note.kind == "assumed")
    assert (note.code, note.message.values["name"]) == ("missing-output", "make")


def test_so_is_a_wait_that_has_not_ended():
    task = wait_after(command, file_sensor, until="30m")
    assert (task.state, task.assumed) == ("running", True)


@pytest.mark.parametrize(
    ("make", "wait", "state"),
    [
        (lambda: BashOperator(task_id="make", bash_command="sleep 5"), file_sensor, "failed"),
        (command, lambda: DateTimeSensor(target_time="2030-01-01T00:00:00Z", **WAIT), "failed"),
        (command, lambda: PythonSensor(python_callable=lambda: 1 / 0, **WAIT), "failed"),
        (command, lambda: FileSensor(filepath="/data/in.csv", **WAIT), "success"),
    ],
)
def test_other_endings_are_certain(make, wait, state):
    task = wait_after(make, wait, World().file_arrives("/data/in.csv", "10m"))
    assert (task.state, task.assumed) == (state, False)
