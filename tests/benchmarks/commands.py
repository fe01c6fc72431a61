"""Time each command, its Python twin, and runaway code: ``python tests/benchmarks/commands.py``."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat

import deferlab
from deferlab.course.source import lessons

HEAD = """
import asyncio, os, sys, time
from datetime import timedelta
from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
from airflow.sdk import DAG, BaseOperator, BaseSensorOperator, task
from airflow.triggers.base import BaseTrigger, TriggerEvent
"""
PIPELINE = """
class Landed(BaseSensorOperator):
    def poke(self, context):
        return os.path.exists("/in/ready")

@task
def load():
    time.sleep(90)

with DAG("pipeline", max_active_tasks=24):
    for n in range({pairs}):
        Landed(task_id=f"wait_{{n}}", poke_interval=120, timeout=7200) >> load()
"""
RUNAWAY = """
import re
from concurrent.futures import ThreadPoolExecutor
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator

def recurse():
    recurse()

class Trigger(BaseTrigger):
    def serialize(self):
        return "case.Trigger", {{}}

    async def run(self):
        while True: {trigger}
        yield

class Runaway(BaseSensorOperator):
    def poke(self, context, event=None):
        {task}

with DAG("runaway"):
    for n in range({count}):
        Runaway(task_id=f"t{{n}}", poke_interval=0, mode="{mode}")
"""
DEFER = {"task": 'self.defer(trigger=Trigger(), method_name="poke")'}
RUNAWAYS = {
    "while True: pass in a task": {"task": "while True: pass"},
    "while True: pass in a trigger": DEFER,
    "poke_interval=0": {},
    "poke_interval=0, rescheduling": {"mode": "reschedule"},
    "poke_interval=0, 16 sensors": {"count": 16},
    "a trigger on sleep(0)": DEFER | {"trigger": "await asyncio.sleep(0)"},
    "a trigger that ticks and never fires": DEFER | {"trigger": "await asyncio.sleep(1)"},
    "16 such triggers": DEFER | {"trigger": "await asyncio.sleep(1)", "count": 16},
    "endless deferring": {"task": 'self.defer(trigger=TimeDeltaTrigger(timedelta(0)), method_name="poke")'},
    "a flood of prints": {"task": 'while True: print("again")'},
    "sys.exit()": {"task": "sys.exit()"},
    "a regular expression that backtracks": {"task": 're.match(r"^(\\w+\\s?)*$", "a" * 60 + "!")'},
    "a list that grows at every wait": {
        "task": '[(time.sleep(1), "x" * 100_000 + str(n)) for n in range(10**9)]'
    },
    "one huge allocation": {"task": "list(range(10**9))"},
    "a thread pool that waits for ever": {"task": "ThreadPoolExecutor().submit(time.sleep, 10**6).result()"},
    "a DAG that triggers itself": {
        "task": 'return TriggerDagRunOperator(task_id="a", trigger_dag_id="runaway").execute(context) or 1'
    },
    "runaway recursion": {"task": "recurse()"},
}


def command(*arguments):
    """Wall seconds and peak megabytes of one whole process."""
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, "-m", "deferlab", *map(str, arguments)], **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1), arguments
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def call(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def features(file, pairs):
    file.write_text(HEAD + PIPELINE.format(pairs=pairs))
    world = deferlab.World().file_arrives("/in/ready", "47m")
    twins = {
        "run": lambda: repr(deferlab.simulate(file, world=world)),
        "run --json": lambda: deferlab.simulate(file, world=world).to_dict(),
        f"run --html {file}.html": lambda: deferlab.simulate(file, world=world).to_html(),
        "compare": lambda: str(deferlab.compare(file, world=world)),
        "check": lambda: str(deferlab.check(file, world=world)),
    }
    for words, twin in twins.items():
        whole = min(command(*words.split(), file, "--arrive", "/in/ready=47m")[0] for _ in range(2))
        name, inside = " ".join(words.split()[:2]), min(call(twin), call(twin))
        print(f"{2 * pairs:5} tasks  {name:11} command {whole:5.2f} s  Python {inside:5.2f} s")


def grading(folder, learners):
    for lesson in lessons():
        notebook = nbformat.read(lesson.notebook_path("ja"), as_version=4)
        solutions = {f"exercise-{s.name}": s.body for s in lesson.edition("ja") if s.kind == "solution"}
        for cell in notebook.cells:
            cell.source = solutions.get(cell.id, cell.source)
        for number in range(learners):
            home = folder / f"{learners}" / f"learner {number}"
            home.mkdir(parents=True, exist_ok=True)
            nbformat.write(notebook, home / f"{lesson.name}.ipynb")
    whole, inside = (
        command("grade", folder / f"{learners}")[0],
        call(lambda: deferlab.grade(folder / f"{learners}")),
    )
    print(f"grade, {learners} learners of every lesson: command {whole:.1f} s  Python {inside:.1f} s")


def runaways(file):
    for name, parts in RUNAWAYS.items():
        defaults = {"task": "return False", "trigger": "pass", "mode": "poke", "count": 1}
        file.write_text(HEAD + RUNAWAY.format_map(defaults | parts))
        print("{:38} {:5.1f} s {:5.0f} MB".format(name, *command("run", file)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        case = Path(scratch, "case.py")
        runaways(case)
        for size in (2, 1000):
            features(case, size)
        for size in (1, 8):
            grading(Path(scratch), size)
