"""A command ends whatever its DAG does, and names the task and the line."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

DAG_FILE = """import asyncio, os, re, threading, time
from concurrent.futures import ThreadPoolExecutor
from airflow.sdk import DAG, BaseOperator, task
from airflow.triggers.base import BaseTrigger
def runaway():
    {}
class Stuck(BaseTrigger):
    def serialize(self): return "d.Stuck", {{}}
    async def run(self):
        await asyncio.sleep(5)
        yield runaway()
class Defers(BaseOperator):
    def execute(self, context): self.defer(trigger=Stuck(), method_name="execute")
with DAG("d"):
    task(lambda: time.sleep(100), task_id="innocent")()
    {}
"""
IN_TASK = 'task(runaway, task_id="culprit")()'
REGEX = 're.match(r"^(\\w+\\s?)*$", "a" * 60 + "!")'

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="supervision needs fork")


def start(tmp_path, code, task=IN_TASK, *flags):
    (tmp_path / "d.py").write_text(DAG_FILE.format(code, task))
    (tmp_path / "temp").mkdir()
    command = [sys.executable, "-m", "deferlab", "run", str(tmp_path / "d.py"), "--json", *flags]
    environment = os.environ | {"TMPDIR": str(tmp_path / "temp")}
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize(
    ("code", "task", "limit"),
    [
        (f"open(os.environ['TMPDIR'] + '/x', 'w'); {REGEX}", IN_TASK, "stall_seconds=1"),
        ("sum(range(10**15))", 'Defers(task_id="culprit")', "stall_seconds=1"),
        ("list(range(10**8))", IN_TASK, "memory_mb=100"),
        ("[(time.sleep(1), 'x' * 100_000 + str(n)) for n in range(50_000)]", IN_TASK, "memory_mb=100"),
        ("ThreadPoolExecutor(1).submit(time.sleep, 10**6).result()", IN_TASK, "stall_seconds=1"),
        ("ThreadPoolExecutor(1).submit(threading.Event().wait).result()", IN_TASK, "stall_seconds=1"),
    ],
)
def test_a_runaway_is_ended_and_named(tmp_path, code, task, limit):
    with start(tmp_path, code, task, "--limit", limit) as process:
        output, errors = process.communicate(timeout=90)
    note = json.loads(output)["notes"][0]
    assert (process.returncode, note["code"]) == (1, limit.partition("=")[0])
    assert "culprit (d.py:6)" in errors
    assert os.listdir(tmp_path / "temp") == []


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_signal_ends_code_that_is_stuck_in_c(tmp_path, number, status):
    if number == signal.SIGKILL and sys.platform != "linux":
        pytest.skip("only Linux ends a child with its parent")
    with start(tmp_path, f"open(os.environ['TMPDIR'] + '/begun', 'w'); {REGEX}") as process:
        while not (tmp_path / "temp" / "begun").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(number)
        assert process.communicate(timeout=60) == ("", "")  # the pipes close only when the child has gone too
    assert process.returncode == status
