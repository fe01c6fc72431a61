"""Deploy the lessons' files as the lessons say, and check how their runs end. Started by __main__.py."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import postgres
import vendor
from database import Database
from deployment import STOP_SIGNALS, ignore_signals, stop
from errors import RecorderError
from runs import FINISHED
from stack import Stack

PATIENCE = 900  # seconds for each step
DAGS = ("nightly_sales", "vendor_export")
DAY = "2026-01-01"
SALES_FOLDER = "/data/sales"
STORES = {"busan": 10, "lima": 20, "madrid": 30, "osaka": 40, "seoul": 50, "tokyo": 60}


class CourseStack(Stack):
    def settings(self):
        return super().settings() | {"CORE__DEFAULT_TASK_RETRY_DELAY": "20"}

    def start_triggerer(self):
        self.start("triggerer", "--skip-serve-logs")  # it must find the triggers in plugins


class Night:
    def __init__(self, stack, database):
        self.stack = stack
        self.database = database

    def wait_for(self, what, holds):
        deadline = time.monotonic() + PATIENCE
        while not holds():
            self.stack.check()
            if errors := self.database.rows("SELECT stacktrace FROM import_error"):
                raise RecorderError(errors[0][0])
            if time.monotonic() > deadline:
                raise RecorderError(f"waited in vain until {what}")
            time.sleep(1)
        print(f"ok: {what}")

    def run_state(self, dag_id):
        query = "SELECT state FROM dag_run WHERE dag_id = %s AND run_type = 'manual'"
        return self.database.value(query, dag_id)

    def sensor_states(self):
        query = "SELECT state FROM task_instance WHERE run_id LIKE 'manual%%' AND task_id LIKE 'wait%%'"
        return [state for (state,) in self.database.rows(query)]

    def result_of(self, task_id):
        query = (
            "SELECT x.value FROM xcom_v2 x JOIN task_instance t ON t.id = x.task_instance_id "
            "WHERE t.task_id = %s AND x.key = 'return_value'"
        )
        return self.database.value(query, task_id)

    def upload(self, ending):
        folder = self.stack.home / "sales" / DAY
        folder.mkdir(parents=True, exist_ok=True)
        for store, amount in STORES.items():
            (folder / f"{store}.csv").write_text(f"{amount}\n{ending}")


def expect(what, found, wanted):
    if found != wanted:
        raise RecorderError(f"{what}: found {found!r}, and not {wanted!r}")
    print(f"ok: {what}: {found}")


def deploy(stack):
    """The only edit is the one that the capstone asks for: its folder."""
    work = stack.home / "work"
    shutil.copytree(work / "sales_project", stack.home, dirs_exist_ok=True)
    for folder, name in (
        ("dags", "vendor_dag"),
        ("plugins", "vendor_exports"),
        ("tests", "test_vendor_exports"),
    ):
        shutil.copy(work / f"{name}.py", stack.home / folder)
    sales = stack.dags / "nightly_sales.py"
    sales.write_text(sales.read_text().replace(SALES_FOLDER, str(stack.home / "sales")))


def run_unit_tests(stack):
    command = [stack.venv / "bin/pytest", "-q", "-o", "pythonpath=plugins", "tests"]
    status = subprocess.run(command, cwd=stack.home, env=stack.environment()).returncode
    expect("the exit status of the lessons' unit tests", status, 0)


def play(night, server):
    stack = night.stack
    night.wait_for(
        "both Dags are loaded", lambda: night.database.value("SELECT count(*) FROM serialized_dag") >= 2
    )
    for dag_id in DAGS:  # the capstone's first scheduled run would come at midnight
        stack.cli("dags", "trigger", dag_id, "--logical-date", f"{DAY}T00:00:00+00:00")
    night.wait_for(
        "every store's sensor is deferred", lambda: night.sensor_states() == ["deferred"] * len(STORES)
    )
    night.upload(ending="")
    night.wait_for("the trigger has asked the vendor", lambda: server.given)
    stack.restart_triggerer(kill=False)
    night.wait_for("it asks again after a restart", lambda: len(server.given["e1"]) > 2)
    expect("the sensors, while the uploads are incomplete", set(night.sensor_states()), {"deferred"})
    night.upload(ending="END\n")
    for dag_id in DAGS:
        night.wait_for(f"{dag_id} has ended", lambda dag_id=dag_id: night.run_state(dag_id) in FINISHED)
        expect(dag_id, night.run_state(dag_id), "success")
    expect("the report", night.result_of("report"), STORES)
    expect("the exports that were started", server.started, list(vendor.ANSWERS))
    expect("the vendor's answers", server.given, vendor.ANSWERS)
    expect("the rows", night.result_of("export"), vendor.ROWS)
    tries = night.database.value("SELECT max(try_number) FROM task_instance WHERE task_id = 'export'")
    expect("the tries: one ends at the 401, and one at FAILED", tries, 3)


def main(venv, home):
    with postgres.server() as url, vendor.server() as server:
        stack = CourseStack(venv, home, url, modules=[])
        print(f"Starting Airflow {stack.version}; its logs are in {home}")
        try:
            deploy(stack)
            run_unit_tests(stack)
            stack.migrate()
            connection = {
                "conn_type": "http",
                "host": f"http://127.0.0.1:{server.server_port}",
                **vendor.LOGIN,
            }
            stack.cli("connections", "add", "vendor", "--conn-json", json.dumps(connection))
            stack.cli("pools", "set", "sales", "2", "Nightly sales")
            stack.up()
            play(Night(stack, Database(url)), server)
        finally:
            ignore_signals()
            stack.down()
    print("Both lessons hold on real Airflow.")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    try:
        main(*map(Path, sys.argv[1:]))
    except RecorderError as error:
        sys.exit(f"course: {error}")
