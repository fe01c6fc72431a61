"""What whole repositories do as their files are parsed. None of it may cost a file, or change a schedule."""

from datetime import UTC, datetime

import pytest

from deferlab import DeferlabError, simulate

HEAD = """import os
from datetime import datetime, timedelta
from airflow import DAG
from airflow.models import Variable
from airflow.operators.empty import EmptyOperator
from airflow.operators.python import PythonOperator
"""


@pytest.fixture
def run(write):
    """Run dags/night.py, which has `top` and then a DAG with `body`."""

    def call(top, body='EmptyOperator(task_id="t")', schedule="None", **options):
        write("", "pyproject.toml")
        dag = f'with DAG("d", schedule={schedule}, start_date=datetime(2025, 1, 1), catchup=False):'
        path = write(f"{HEAD}{top}\n{dag}\n    {body}\n", "dags/night.py")
        return simulate(path, airflow="2.11", assume=True, **options)

    return call


def notes(run):
    return " ".join(str(note.message) for note in run.notes)


@pytest.mark.parametrize(
    "top",
    [
        "from typing import Any, override\n@override\ndef f() -> Any: return 1\nassert f() == 1",
        "from itertools import batched, chain\nassert list(chain([1])) == [1]",
        "import xarray",
        "import urllib\nurllib.request.Request",
        "import acme_cli\n@acme_cli.group()\ndef main(): pass\n@main.command('go')\ndef go(): pass",
        "try:\n    x = os.environ['ACME_X']\nexcept:\n    raise ImportError('no helpers')",
    ],
)
def test_the_file_loads(run, top):
    assert run(top)["t"].state == "success"


def test_an_import_error_raised_by_hand_gives_its_cause(run):
    with pytest.raises(DeferlabError, match=r"night.py:8: NameError"):
        run("try:\n    nowhere\nexcept:\n    raise ImportError('no helpers')")


def test_a_missing_file_is_unknown_only_if_git_ignores_it(run, write):
    top = "import json\nenv = json.load(open(os.path.dirname(__file__) + '/built.json'))['env']"
    with pytest.raises(DeferlabError, match="FileNotFoundError"):
        run(top)
    write("*.pyc\ndags/built.json\n", ".gitignore")
    assert "built.json" in notes(run(top))


def test_a_function_that_fails_on_a_download_becomes_a_placeholder(run):
    top = """import csv, urllib.request
def regions():
    urllib.request.urlretrieve("http://127.0.0.1:9/r.csv", "/acme-deployed/r.csv")
    return [row["region"] for row in csv.DictReader(open("/acme-deployed/r.csv"))]
regions()"""
    assert "regions (KeyError)" in notes(run(top))


def test_glob_finds_the_projects_copy_of_a_deployed_folder(run, write):
    write("", "dags/tables/a.sql")
    write("", "dags/tables/b.sql")
    body = "[EmptyOperator(task_id=p[-5]) for p in sorted(glob('/acme-deployed/dags/tables/*.sql'))]"
    result = run("from glob import glob", body)
    assert sorted(task.task_id for task in result) == ["a", "b"]
    assert "/acme-deployed/dags/tables" in notes(result)


@pytest.mark.parametrize("use", ["assert bucket", "path = bucket + '/x'"])
def test_only_the_setting_that_is_needed_becomes_a_placeholder(run, use):
    top = f"bucket = os.getenv('ACME_BUCKET')\ncron = Variable.get('cron', '') or '0 3 * * *'\n{use}"
    result = run(top, schedule="cron")
    assert result.dags[0].schedule == "0 3 * * *"
    assert "ACME_BUCKET" in notes(result)


def test_settings_that_are_needed_together_all_become_placeholders(run):
    result = run("a, b = os.getenv('ACME_A'), os.getenv('ACME_B')\nassert a and b")
    assert "ACME_A" in notes(result)
    assert "ACME_B" in notes(result)


def test_a_setting_that_a_later_file_needs_does_not_change_an_earlier_one(write):
    dag = (
        "with DAG(__name__, schedule=None):\n    PythonOperator(task_id=__name__, python_callable=lambda: x)"
    )
    write(f"{HEAD}x = os.getenv('ACME_X')\nbegan = datetime.now()\n{dag}", "dags/a.py")
    folder = write(f"{HEAD}x = os.getenv('ACME_X') + '/'\n{dag}", "dags/b.py").parent
    assert simulate(folder, airflow="2.11")["a"].return_value is None


def test_a_librarys_task_function_with_an_id_is_a_stand_in(run):
    result = run("from acme_tasks import copy", "copy.override(task_id='c')(1) >> EmptyOperator(task_id='t')")
    assert result["c"].assumed
    assert result["t"].ended_at > 60


def test_airflow_2_has_the_settings_in_the_context(run):
    body = "PythonOperator(task_id='t', python_callable=lambda conf: conf.getint('core', 'parallelism'))"
    assert run("", body)["t"].return_value == 32


FORTNIGHTS = """from airflow.timetables.base import DagRunInfo, Timetable
from airflow.sensors.external_task import ExternalTaskSensor
class Fortnights(Timetable):
    def next_dagrun_info(self, *, last_automated_data_interval, restriction):
        last = last_automated_data_interval
        start = last.end if last else restriction.earliest
        return DagRunInfo.interval(start, start.add(days=14))
"""


def test_a_timetable_of_ones_own_dates_the_runs(run):
    dates = "lambda ds, data_interval_end: [ds, data_interval_end.day]"
    body = f"PythonOperator(task_id='t', python_callable={dates})"
    result = run(FORTNIGHTS, body, "Fortnights()", start=datetime(2025, 2, 1, tzinfo=UTC), until="27d")
    assert [task.return_value for task in result] == [["2025-01-29", 12], ["2025-02-12", 26]]


@pytest.mark.parametrize(("days", "state"), [(0, "success"), (14, "success"), (1, "failed")])
def test_a_sensor_finds_only_the_runs_of_such_a_timetable(run, days, state):
    top = f"""{FORTNIGHTS}
with DAG("e", schedule=Fortnights(), start_date=datetime(2025, 1, 1), catchup=False):
    ExternalTaskSensor(task_id="wait", external_dag_id="d", execution_delta=timedelta({days}), timeout=600)"""
    assert run(top, schedule="Fortnights()")["wait"].state == state


def test_a_change_to_a_stock_timetable_is_refused(run):
    top = """from airflow.timetables.trigger import CronTriggerTimetable
class Workdays(CronTriggerTimetable):
    def next_dagrun_info(self, **given): return None"""
    with pytest.raises(DeferlabError, match="does not simulate schedule=Workdays"):
        run(top, schedule="Workdays('@daily', timezone='UTC')")
