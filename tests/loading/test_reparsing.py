"""Airflow parses a file again for every execution. What differs between parses must differ here too."""

import pytest

from deferlab import simulate
from deferlab.loading import reparsing

HEAD = """
import os, random, tempfile, time, uuid
from datetime import date, datetime, timedelta
from pathlib import Path
from airflow.sdk import DAG, BaseSensorOperator, task
"""


@pytest.fixture
def run_file(tmp_path):
    def run(text, **options):
        (tmp_path / "d.py").write_text(HEAD + text)
        return simulate(tmp_path / "d.py", **options)

    return run


STOPWATCH = """
{top}
with DAG("d"):
    task.sensor(lambda: {test}, task_id="wait", mode="{mode}", poke_interval=60, timeout=900)()
"""


@pytest.mark.parametrize(("mode", "state"), [("reschedule", "failed"), ("poke", "success")])
@pytest.mark.parametrize(
    ("top", "test"),
    [
        ("START = time.time()", "time.time() - START > 300"),
        ("AT = {'began': time.monotonic()}", "time.monotonic() - AT['began'] > 300"),
        ("class Config:\n    READY = datetime.now() + timedelta(minutes=5)", "datetime.now() > Config.READY"),
        ("from helper import START", "time.time() - START > 300"),
        ("def over(start=time.time()):\n    return time.time() - start > 300", "over()"),
    ],
)
def test_a_stopwatch_from_parsing_starts_again_at_each_reschedule(run_file, tmp_path, top, test, mode, state):
    (tmp_path / "helper.py").write_text("import time\nSTART = time.time()\n")
    task = run_file(STOPWATCH.format(top=top, test=test, mode=mode))["wait"]
    assert (task.state, task.assumed) == (state, False)
    assert ("parsed-again" in [note.code for note in task.notes]) == (state == "failed")


def test_a_deadline_taken_in_the_constructor_moves_too(run_file):
    run = run_file("""
class Cool(BaseSensorOperator):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self._until = time.time() + 300

    def poke(self, context):
        return time.time() > self._until

with DAG("d"):
    Cool(task_id="wait", mode="reschedule", timeout=900)
""")
    assert run["wait"].error == "AirflowSensorTimeout"


HANDS_OVER = """
WORK = {}
with DAG("d"):
    @task
    def extract():
        os.makedirs(WORK, exist_ok=True)
        Path(WORK, "x.csv").write_text("1")
        time.sleep({})

    @task
    def load():
        return Path(WORK, "x.csv").read_text()

    extract() >> load()
"""


@pytest.mark.parametrize(
    ("folder", "seconds", "error"),
    [
        ("tempfile.mkdtemp()", 0, "FileNotFoundError"),
        ("Path('/data', uuid.uuid4().hex)", 0, "FileNotFoundError"),
        ("f'/data/{random.random()}'", 0, "FileNotFoundError"),
        ("f'/data/{date.today()}'", 0, None),
        ("f'/data/{date.today()}'", 86_400, "FileNotFoundError"),
    ],
)
def test_a_path_from_parsing_is_another_in_the_next_task(run_file, folder, seconds, error):
    task = run_file(HANDS_OVER.format(folder, seconds))["load"]
    assert (task.error, task.assumed) == (error, False)


def test_a_task_that_reaches_no_such_value_is_left_alone(run_file):
    run = run_file(STOPWATCH.format(top="START = time.time()\nLIMIT = [1]", test="LIMIT", mode="reschedule"))
    assert (run.state, run.notes, run.dags[0].origin.parse_again) == ("success", (), None)


@pytest.mark.parametrize("top", ["START = time.time()", "time.sleep(1)\nSTART = time.time()"])
def test_a_task_is_marked_when_its_file_cannot_be_parsed_again(run_file, monkeypatch, top):
    monkeypatch.setattr(reparsing, "_BUDGET", 50)
    task = run_file(STOPWATCH.format(top=top, test="time.time() - START > 300", mode="reschedule"))["wait"]
    assert (task.state, task.assumed) == ("success", True)
