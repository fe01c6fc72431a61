import asyncio
import configparser
import glob
import os
import shutil
import time
from datetime import timedelta
from pathlib import Path

import pytest

from deferlab import DAG, Client, World, airflow_imports, simulate

with airflow_imports():
    from airflow.providers.amazon.aws.hooks.s3 import S3Hook
    from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor
    from airflow.providers.amazon.aws.transfers.local_to_s3 import LocalFilesystemToS3Operator
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.providers.standard.operators.python import PythonOperator, ShortCircuitOperator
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


LOOKS = {
    "exists": lambda: os.path.exists("/data/out.csv"),
    "access": lambda: os.access("/data/out.csv", os.R_OK),
    "pathlib": lambda: Path("/data/out.csv").is_file(),
    "glob": lambda: glob.glob("/data/out*"),
    "to_thread": lambda: asyncio.run(asyncio.to_thread(os.path.exists, "/data/out.csv")),
    "hook": lambda: S3Hook().check_for_key("s3://b/out.csv"),
    "client": lambda: Client("sftp").exists("/out.csv"),
}
LISTINGS = {
    "listdir": lambda: "out.csv" in os.listdir("/data"),
    "pathlib's glob": lambda: list(Path("/data").glob("out*")),
}


def other_files():
    return World().file_arrives("/data/in.csv", 0).file_arrives("s3://b/in.csv", 0)


def plain(function, **options):
    return lambda: PythonOperator(task_id="wait", python_callable=function, **options)


def polls(look, **options):
    def loop():
        for _ in range(90):
            if look():
                return
            time.sleep(60)

    return plain(loop, **options)


def codes(task):
    return [note.code for note in task.notes if note.kind == "assumed"]


@pytest.mark.parametrize("look", LOOKS | LISTINGS)
def test_a_loop_of_the_users_own_that_times_out_is_assumed(look):
    wait = polls((LOOKS | LISTINGS)[look], execution_timeout=timedelta(hours=1))
    task = wait_after(command, wait, other_files())
    assert (task.state, codes(task)) == ("failed", ["missing-output"])


@pytest.mark.parametrize("look", LOOKS)
def test_so_is_one_that_gives_up_without_an_error(look):
    task = wait_after(command, polls(LOOKS[look]), other_files())
    assert (task.state, codes(task)) == ("success", ["missing-output"])


@pytest.mark.parametrize("look", LOOKS | LISTINGS)
def test_a_loop_that_finds_its_file_is_certain(look):
    world = other_files().file_arrives("/data/out.csv", "10m").file_arrives("s3://b/out.csv", "10m")
    world.file_arrives("/out.csv", "10m", on="sftp")
    task = wait_after(command, polls((LOOKS | LISTINGS)[look]), world)
    assert (task.state, codes(task)) == ("success", [])
    assert task.ended_at < 700


@pytest.mark.parametrize(
    "wait",
    [
        plain(lambda: 1 / LOOKS["exists"](), retries=2),
        plain(lambda: shutil.copy("/data/out.csv", "/data/copy.csv")),
        lambda: BashOperator(
            task_id="wait",
            bash_command="until [ -f /data/out.csv ]; do sleep 60; done",
            execution_timeout=timedelta(hours=1),
        ),
    ],
)
def test_other_failures_for_want_of_a_file_are_assumed(wait):
    task = wait_after(command, wait, other_files())
    assert (task.state, codes(task)) == ("failed", ["missing-output"])


@pytest.mark.parametrize(("script", "expected"), [("export-data", ["missing-output"]), ("sleep 5", [])])
def test_a_short_circuit_on_a_missing_file(script, expected):
    with DAG("d") as dag:
        check = ShortCircuitOperator(task_id="check", python_callable=LOOKS["exists"])
        BashOperator(task_id="make", bash_command=script) >> check >> EmptyOperator(task_id="load")
    run = simulate(dag)
    assert (run["load"].state, codes(run["check"])) == ("skipped", expected)


def makes_its_folder_and_fails():
    if not os.path.exists("/data/work"):
        os.makedirs("/data/work")
    raise ValueError


@pytest.mark.parametrize(
    ("wait", "state"),
    [
        (plain(lambda: time.sleep(7200), execution_timeout=timedelta(hours=1)), "failed"),
        (plain(makes_its_folder_and_fails), "failed"),
        (plain(lambda: [LOOKS["client"](), Client("sftp").put("/out.csv"), 1 / 0]), "failed"),
        (plain(lambda: [LOOKS["hook"](), S3Hook().load_string("x", "s3://b/out.csv"), 1 / 0]), "failed"),
        (
            lambda: BashOperator(task_id="wait", bash_command="[ -f /data/x ] || touch /data/x; false"),
            "failed",
        ),
        (plain(lambda: configparser.ConfigParser().read("/data/optional.ini")[0]), "failed"),
        (plain(LOOKS["exists"]), "success"),
    ],
)
def test_a_plain_task_that_lacks_nothing_is_certain(wait, state):
    task = wait_after(command, wait, other_files())
    assert (task.state, codes(task)) == (state, [])
