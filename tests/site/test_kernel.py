"""The site's Python, without JupyterLab: nothing hangs, and what needs a terminal elsewhere works."""

import re

import pytest

SETUP = """%load_ext deferlab
%config Shell.time_limit = 0.3
import asyncio, queue, re, subprocess, time
from deferlab import DAG, Limits, PythonOperator, simulate

def as_task(function):
    with DAG("one") as dag:
        PythonOperator(task_id="work", python_callable=function)
    return simulate(dag, limits=Limits(stall_seconds=0.3))
"""
DAG_FILE = """from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.sdk import DAG

with DAG("mine"):
    FileSensor(task_id="wait", filepath="/a")
"""


@pytest.fixture
def run(python):
    assert python.run(SETUP)[1] is None
    return lambda *arguments: [re.sub(r"\x1b\[[\d;]*m", "", text or "") for text in python.run(*arguments)]


@pytest.mark.parametrize(
    "code",
    [
        "x = 1\nwhile x: pass",
        "x = 1\nwhile x: time.sleep(60)",
        "x = 1\nwhile x: print('a' * 100)",
        "x = 1\nwhile x: simulate(DAG('empty'))",
        "x = 1\nwhile x: await asyncio.sleep(0.01)",
        "async def main():\n    await asyncio.Event().wait()\nasyncio.run(main())",
        "x = 1\nre.match('(a+)+$', 'a' * 50 + 'b')",
        "x = 1\nqueue.Queue().get()",
        "x = 1\ndef fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\nfib(100)",
    ],
)
def test_endless_code_is_stopped_at_its_line(run, code):
    shown, error = run(code)
    assert "went on and on" in error
    assert re.findall(r"-> (\d)", error)[-1] == "2"
    assert len(shown) < 600_000
    assert run("print(as_task(int).state)") == ["success\n", ""]


@pytest.mark.parametrize("body", ["sum(range(100))", "await asyncio.sleep(0.01)"])
def test_so_is_a_loop_that_catches_everything(run, body):
    assert "went on and on" in run(f"while True:\n    try:\n        {body}\n    except:\n        pass")[1]


def test_a_task_that_never_waits_is_stopped_by_the_simulation(run):
    shown, error = run("def spin():\n    while True: pass\nprint(as_task(spin))")
    assert "work (<cell>:2) by the limit stall_seconds" in shown
    assert not error


def test_a_stopped_run_names_the_line_where_a_task_is_parked(run):
    code = "def nap():\n    time.sleep(86400 * 40)\nprint(as_task(nap))"
    assert "work (<cell>:2) by the limit days" in run(code)[0]


def test_a_task_cannot_start_a_process(run):
    assert "IOBlocked" in run("print(as_task(lambda: subprocess.run('ls')))")[0]


def test_recursion_does_not_crash_the_browser(run):
    code = "%config Shell.time_limit = 60\nclass A:\n    def __getattr__(self, name): return self.x\nA().y"
    assert "RecursionError" in run(code)[1]


def test_commands_run_without_a_terminal(run):
    run("%config Shell.time_limit = 60")
    assert "success  (Airflow" in run("!deferlab run mine.py --arrive /a=5m", {"mine.py": DAG_FILE})[0]
    assert "1 failed" in run("!pytest -q test_a.py", {"test_a.py": "def test_a(): assert 1 == 2"})[0]
    assert "1 passed" in run("!python -m pytest -q test_a.py", {"test_a.py": "def test_a(): pass"})[0]
    assert "no terminal" in run("!git status")[0]
