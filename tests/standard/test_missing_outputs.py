import os
from datetime import timedelta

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
    from airflow.providers.standard.triggers.file import FileTrigger
    from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
    from airflow.sdk import BaseOperator

WAIT = {"task_id": "wait", "timeout": 3600}


def upload():
    return LocalFilesystemToS3Operator(task_id="make", filename="/x", dest_key="s3://b/out.csv")


def command():
    return BashOperator(task_id="make", bash_command="spark-submit export.py")


def file_sensor(**options):
    return FileSensor(filepath="/data/out.csv", **WAIT, **options)


class Defers(BaseOperator):
    def __init__(self, triggers, **kwargs):
        super().__init__(task_id="wait", **kwargs)
        self.triggers = triggers

    def execute(self, context, event=None, step=0):
        self.defer(
            trigger=self.triggers[step](),
            method_name="execute",
            kwargs={"step": step + 1},
            timeout=timedelta(hours=1),
        )


def on_file():
    return FileTrigger("/data/out.csv")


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
        lambda: Defers(triggers=[on_file]),
        lambda: Defers(triggers=[lambda: TimeDeltaTrigger(timedelta(minutes=1)), on_file]),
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
        (command, lambda: Defers(triggers=[lambda: TimeDeltaTrigger(timedelta(days=1))]), "failed"),
        (command, lambda: PythonSensor(python_callable=lambda: 1 / 0, **WAIT), "failed"),
        (command, lambda: FileSensor(filepath="/data/in.csv", **WAIT), "success"),
    ],
)
def test_other_endings_are_certain(make, wait, state):
    task = wait_after(make, wait, World().file_arrives("/data/in.csv", "10m"))
    assert (task.state, task.assumed) == (state, False)


@pytest.mark.parametrize("make", [upload, command])
@pytest.mark.parametrize("wait", [file_sensor, lambda: Defers(triggers=[on_file])])
@pytest.mark.parametrize("delay", [0, 600])
@pytest.mark.parametrize(("dag_id", "name"), [("d", "make"), ("other", "other.make")])
def test_the_task_that_was_not_run_need_not_be_upstream(make, wait, delay, dag_id, name):
    dags = {each: DAG(each) for each in ("d", dag_id)}
    with dags["d"]:
        wait()
    with dags[dag_id]:
        BashOperator(task_id="delay", bash_command=f"sleep {delay}") >> make()
    task = simulate(list(dags.values()))["wait"]
    assert task.state == "failed"
    (note,) = (note for note in task.notes if note.kind == "assumed")
    assert (note.code, note.message.values["name"]) == ("missing-output", name)


def test_a_task_that_starts_after_the_timeout_is_no_cause():
    with DAG("d") as dag:
        file_sensor() >> BashOperator(task_id="alert", bash_command="notify", trigger_rule="all_done")
        BashOperator(task_id="delay", bash_command="sleep 7200") >> command()
    run = simulate(dag)
    assert (run["alert"].assumed, run["make"].assumed) == (True, True)
    assert (run["wait"].state, run["wait"].assumed) == ("failed", False)


def test_upstream_tasks_are_named_before_others():
    with DAG("d") as dag:
        BashOperator(task_id="beside", bash_command="notify")
        command() >> file_sensor()
    (note,) = (note for note in simulate(dag)["wait"].notes if note.kind == "assumed")
    assert note.message.values["name"] == "make"
