"""The commands on a folder that other people wrote: files left out, exit statuses, and many DAGs."""

import json

import pytest
from typer.testing import CliRunner

from deferlab import DeferlabError
from deferlab.cli import app

HEAD = """from datetime import datetime, timedelta
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.sdk import DAG, Param, task
"""
WAIT = "    PythonSensor(task_id='wait', python_callable=lambda: True, timeout=600)\n"
GOOD = f"{HEAD}with DAG('good'):\n{WAIT}"
COMMANDS = pytest.mark.parametrize("command", ["run", "compare", "check"])


@pytest.fixture
def call(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dags").mkdir()

    def invoke(command, *flags, **files):
        for name, source in files.items():
            (tmp_path / "dags" / f"{name}.py").write_text(source)
        return CliRunner().invoke(app, [command, "dags", *flags])

    return invoke


@COMMANDS
@pytest.mark.parametrize(
    ("line_5", "cause", "status"),
    [
        ("DAG('bad'", "SyntaxError", 1),
        ("DAG('bad', shedule=None)", "shedule", 1),
        ("DAG('bad', schedule='61 * * * *')", "not valid", 1),
        ("DAG('good')", "good.py already has", 1),
        ("DAG('bad', schedule='@daily', params={'n': Param(type='integer')})", "has no default", 1),
        ("DAG('bad', schedule='@continuous', max_active_runs=1)", "does not simulate", 0),
    ],
)
def test_a_bad_file_is_listed_and_the_rest_go_on(command, line_5, cause, status, call):
    result = call(command, "--json", good=GOOD, worse=HEAD + line_5)
    [entry] = json.loads(result.stdout)["unloaded"]
    assert (entry["file"], entry["line"], result.exit_code) == ("dags/worse.py", 5, status)
    assert cause in entry["message"]


@COMMANDS
def test_the_text_names_it_too(command, call):
    assert "dags/worse.py" in call(command, good=GOOD, worse=HEAD + "1 / 0").stdout


@COMMANDS
def test_if_no_file_can_be_used_each_is_still_listed(command, call):
    result = call(command, "--json", a=HEAD + "1 / 0", b=HEAD + "[][0]")
    assert isinstance(result.exception, DeferlabError)  # which `main` makes the status 2
    assert [entry["file"] for entry in json.loads(result.stdout)["unloaded"]] == ["dags/a.py", "dags/b.py"]


def test_a_form_that_is_not_filled_in_costs_only_its_dag(call):
    form = f"{HEAD}with DAG('form', params={{'n': Param(type='integer')}}):\n{WAIT}"
    result = call("run", good=GOOD, form=form)
    assert (result.exit_code, "form has no run" in result.stdout) == (0, True)
    assert len(json.loads(call("run", "--json", "--conf", '{"n": 1}').stdout)["runs"]) == 2


def test_a_date_time_param_needs_no_zone(call):
    source = f"{HEAD}DAG('d', params={{'at': Param('2026-01-01T00:00:00', format='date-time')}})"
    assert call("run", d=source).exit_code == 0


@COMMANDS
def test_a_duration_for_no_task_is_an_error(command, call):
    assert "nearest are: wait" in str(call(command, "--takes", "wiat=1h", good=GOOD).exception)


def test_assume_is_on_until_it_is_turned_off(call):
    source = f"{HEAD}import acme_sdk\nwith DAG('d'):\n    task(lambda: acme_sdk.load(), task_id='load')()"
    assert [call("run", *flags, d=source).exit_code for flags in ([], ["--no-assume"])] == [0, 1]


FLEET = f"""{HEAD}import acme_sdk
for n in range(40):
    with DAG(f"dag_{{n}}", schedule="@daily", start_date=datetime(2025, 1, 1)):
        task(lambda n=n: 1 / (n - 7) and getattr(acme_sdk, f"load_{{n}}")(), task_id=f"load_{{n}}")()
        ExternalTaskSensor(task_id="far", external_dag_id=f"elsewhere_{{n}}", pool=f"pool_{{n}}")
        ExternalTaskSensor(task_id="old", external_dag_id=f"dag_{{n}}", execution_delta=timedelta(days=3))
"""


def test_many_dags_make_a_table_and_each_kind_of_assumption_one_line(call):
    lines = call("run", fleet=FLEET).stdout.splitlines()
    assert lines[1].split()[:2] == ["dag_7", "failed"]
    assert "All runs: success × 39, failed × 1" in lines
    assert len(lines) < 45
    kinds = ["Modules that", "Pools that", "unscripted", "DAGs were not given", "An earlier run"]
    assert [sum(kind in line for line in lines) for kind in kinds] == [1] * len(kinds)


def test_one_of_them_can_be_drawn(call):
    text = call("run", "--show", "dag_8", fleet=FLEET).stdout
    assert text.startswith("dag_8  scheduled__")
    assert "load_7" not in text
    assert "nearest are: dag_8" in str(call("run", "--show", "dg_8").exception)


def test_compare_lists_only_the_first_changes(call):
    sensors = "".join(
        f"    ExternalTaskSensor(task_id='wait_{n}', external_dag_id='far')\n" for n in range(13)
    )
    flags = ("--takes", "wait_*=2h")
    assert "Further changes: 3." in call("compare", *flags, d=f"{HEAD}with DAG('d'):\n{sensors}").stdout
    assert len(json.loads(call("compare", "--json", *flags).stdout)["changes"]) == 13


@pytest.mark.parametrize(("watched", "recommended"), [("far", True), ("broken", False)])
def test_a_crash_withholds_advice_only_if_a_wait_depends_on_it(watched, recommended, call):
    broken = f"{HEAD}with DAG('broken'):\n    task(lambda: 1 / 0, task_id='t')()"
    waits = f"{HEAD}with DAG('d'):\n    ExternalTaskSensor(task_id='wait', external_dag_id='{watched}')"
    text = call("compare", "--takes", "wait=2h", broken=broken, d=waits).stdout
    assert ("No mode can be" not in text, "ZeroDivisionError" in text) == (recommended, True)


def test_mapped_sensors_are_skipped_at_the_dag_runs_timeout_and_are_checked(call):
    source = """from datetime import timedelta
from airflow import DAG
from airflow.sensors.filesystem import FileSensor
with DAG("d", schedule=None, dagrun_timeout=timedelta(minutes=5)):
    FileSensor.partial(task_id="wait", mode="reschedule", poke_interval=5).expand(filepath=["/a", "/b"])
"""
    [run] = json.loads(call("run", "--json", "--airflow", "2.11", d=source).stdout)["runs"]
    states = {name: task["state"] for name, task in run["tasks"].items()}
    assert (run["state"], states) == ("failed", {"wait[0]": "skipped", "wait[1]": "skipped"})
    assert "[frequent-reschedule]" in call("check").stdout


def test_a_sensor_between_a_setup_and_a_teardown_is_checked(call):
    source = f"""{HEAD}with DAG("d"):
    create = task(lambda: 1, task_id="create")().as_setup()
    limit = timedelta(hours=1)
    wait = PythonSensor(task_id="wait", python_callable=bool, mode="reschedule", execution_timeout=limit)
    create >> wait >> task(lambda: 1, task_id="delete")().as_teardown(setups=create)
"""
    assert "[wrong-timeout]" in call("check", d=source).stdout


def test_a_watcher_starts_a_run_when_its_file_arrives(call):
    source = f"""{HEAD}from airflow.providers.standard.triggers.file import FileDeleteTrigger
from airflow.sdk import Asset, AssetWatcher
inbox = Asset("inbox", watchers=[AssetWatcher(name="w", trigger=FileDeleteTrigger(filepath="/in/x"))])
with DAG("d", schedule=[inbox]):
{WAIT}"""
    result = call("run", "--json", "--arrive", "/in/x=1m", "--until", "1h", d=source)
    assert [(run["state"], run["started_at"] // 60) for run in json.loads(result.stdout)["runs"]] == [
        ("success", 1)
    ]


def test_tasks_with_dates_of_their_own_are_no_finding(call):
    source = f"""{HEAD}with DAG("d", schedule="@daily", start_date=datetime(2020, 1, 1)):
    task(lambda: 1, task_id="added", start_date=datetime(2022, 1, 1))()
    task(lambda: 1, task_id="retired", end_date=datetime(2021, 1, 1))()
"""
    assert json.loads(call("check", "--json", "--airflow", "2.11", d=source).stdout)["findings"] == []
