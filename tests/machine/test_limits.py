"""Runaway code ends with a message, and leaves Python as it was."""

import _thread
import asyncio
import gc
import logging
import os
import random
import subprocess
import sys
import threading
import time
import tracemalloc
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from greenlet import greenlet

from deferlab import (
    DAG,
    BaseOperator,
    BaseTrigger,
    DeferlabError,
    FileSensor,
    Limits,
    PythonOperator,
    PythonSensor,
    TimeDeltaSensor,
    TimeDeltaTrigger,
    TriggerEvent,
    World,
    simulate,
)
from deferlab.standard.dag_runs import TriggerDagRunOperator

SMALL = Limits(stall_seconds=0.5, task_steps=2000, task_output=20_000)


def spin():
    while True: pass  # fmt: skip  # noqa: E701


def stubborn_spin():
    while True:
        try:
            spin()
        except BaseException:
            continue


def stubborn_sleep():
    while True:
        try:
            time.sleep(1)
        except BaseException:
            continue


def flood():
    while True:
        print("again")


def flood_one_line():
    while True:
        print("again", end="")


class Endless(BaseTrigger):
    def __init__(self, pause):
        super().__init__()
        self.pause = pause

    def serialize(self):
        return f"{__name__}.Endless", {"pause": self.pause}

    async def run(self):
        if self.pause is None:
            spin()
        if self.pause == "exit":
            sys.exit(1)
        while True:
            await asyncio.sleep(self.pause)
        yield TriggerEvent(None)


class Waits(BaseOperator):
    def __init__(self, pause, **kwargs):
        super().__init__(**kwargs)
        self.pause = pause

    def execute(self, context):
        self.defer(trigger=Endless(self.pause), method_name="execute")


class DefersForEver(BaseOperator):
    def execute(self, context, event=None):
        self.defer(trigger=TimeDeltaTrigger(timedelta(seconds=1)), method_name="execute")


def surroundings():
    return {
        "clocks": (time.sleep, time.monotonic, time.time, time.perf_counter, time.tzname),
        "streams": (sys.stdout, sys.stderr, list(logging.root.handlers), logging.root.level),
        "imports": (
            [name for name in sys.modules if name.startswith("airflow")],
            list(sys.meta_path),
            list(sys.path),
        ),
        "gc": gc.get_threshold(),
        "random": random.getstate(),
        "threads": threading.enumerate(),
        "loops": (asyncio.new_event_loop, asyncio.events.new_event_loop),
    }


def healthy():
    with DAG("healthy") as dag:
        TimeDeltaSensor(task_id="pokes", delta=timedelta(minutes=3))
        TimeDeltaSensor(task_id="defers", delta=timedelta(minutes=3), deferrable=True)
    return dag


@pytest.fixture(autouse=True)
def nothing_is_left_behind():
    simulate(healthy())
    before, began = surroundings(), datetime.now(UTC)
    yield
    assert surroundings() == before
    assert timedelta() <= datetime.now(UTC) - began < timedelta(hours=1)
    assert simulate(healthy()).state == "success"


@pytest.mark.parametrize(
    ("operator", "arguments", "limit", "line"),
    [
        (PythonOperator, {"python_callable": spin}, "stall_seconds", "while True: pass"),
        (PythonOperator, {"python_callable": stubborn_spin}, "stall_seconds", "while True: pass"),
        (PythonOperator, {"python_callable": stubborn_sleep}, "task_steps", "time.sleep(1)"),
        (PythonOperator, {"python_callable": flood}, "task_output", 'print("again")'),
        (PythonOperator, {"python_callable": flood_one_line}, "task_output", 'print("again", end="")'),
        (PythonSensor, {"python_callable": bool, "poke_interval": 0}, "task_steps", "operator(task_id"),
        (
            PythonSensor,
            {"python_callable": bool, "poke_interval": 0, "mode": "reschedule"},
            "task_steps",
            "operator(",
        ),
        (Waits, {"pause": None}, "stall_seconds", "while True: pass"),
        (Waits, {"pause": 0}, "task_steps", "await asyncio.sleep"),
        (Waits, {"pause": 1}, "task_steps", "await asyncio.sleep"),
        (Waits, {"pause": 86_400}, "days", "await asyncio.sleep"),
        (DefersForEver, {}, "task_steps", "operator(task_id"),
    ],
)
def test_the_message_names_the_task_the_line_and_the_limit(operator, arguments, limit, line, capsys):
    with DAG("d") as dag:
        TimeDeltaSensor(task_id="innocent", delta=timedelta(hours=1), deferrable=True)
        operator(task_id="culprit", **arguments)
    limits = Limits(task_steps=2000) if limit == "task_steps" else SMALL
    if limit != "stall_seconds":  # or a busy machine would meet that one first
        limits = replace(limits, stall_seconds=Limits.stall_seconds)
    run = simulate(dag, limits=limits)
    (note,) = [note for note in run.notes if note.kind == "stopped"]
    assert (run.state, note.code, run.tasks[note.task].task_id) == ("running", limit, "culprit")
    assert note.location.source.startswith(line)
    printed = capsys.readouterr().err
    assert all(part in printed for part in ("culprit", f"test_limits.py:{note.location.line}", limit))


def recurse():
    recurse()


@pytest.mark.parametrize(("code", "error"), [(recurse, "RecursionError"), (lambda: sys.exit(), "SystemExit")])
def test_a_crash_fails_only_its_task(code, error):
    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=code)
        PythonOperator(task_id="other", python_callable=int)
    run = simulate(dag)
    assert (run["t"].error, run["other"].state) == (error, "success")
    assert run["t"].failure.traceback[-1].file == __file__


def test_exit_in_a_trigger_fails_its_task():
    with DAG("d") as dag:
        Waits(task_id="t", pause="exit")
    assert simulate(dag)["t"].error == "TaskDeferralError"


def test_a_default_sensor_runs_its_seven_days():
    with DAG("d") as dag:
        PythonSensor(task_id="t", python_callable=bool)
        PythonSensor(task_id="leaving", python_callable=bool, mode="reschedule")
    run = simulate(dag)
    assert [(task.error, task.ended_at // 86_400) for task in run] == [("AirflowSensorTimeout", 7)] * 2


def test_the_whole_simulation_is_bounded_too():
    with DAG("d", schedule="* * * * *") as dag:
        PythonSensor(task_id="t", python_callable=bool, poke_interval=1, timeout=600)
    for limit, value in ("events", 1000), ("task_instances", 5), ("real_seconds", 0.01):
        assert simulate(dag, until="20d", limits=Limits(**{limit: value})).notes[0].code == limit


@pytest.mark.parametrize("code", [spin, stubborn_sleep])
def test_an_interrupt_stops_it(code):
    def interrupt_then_go_on():
        _thread.interrupt_main()
        code()

    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=interrupt_then_go_on)
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread can be interrupted")
    with pytest.raises(KeyboardInterrupt):
        simulate(dag, limits=Limits(task_steps=10**9))


def test_it_works_inside_a_running_event_loop():
    async def cell():
        return simulate(healthy()).state

    assert asyncio.run(cell()) == "success"


def test_a_simulation_cannot_start_another():
    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=lambda: simulate(healthy()))
    assert simulate(dag)["t"].error == "DeferlabError"


def test_repeated_simulations_keep_no_memory():
    def repeat(times):
        for _ in range(times):
            simulate(healthy(), until=90)  # ends with a worker and a trigger still waiting
        gc.collect()
        return tracemalloc.get_traced_memory()[0], sum(type(thing) is greenlet for thing in gc.get_objects())

    tracemalloc.start()
    try:
        (memory, greenlets), (later_memory, later_greenlets) = repeat(10), repeat(60)
    finally:
        tracemalloc.stop()
    assert later_greenlets <= greenlets + 1
    assert later_memory - memory < 250_000  # Python's own bounded caches take a little


def test_a_collection_just_after_a_simulation_does_not_crash_python():
    script = """
import gc, time
from deferlab import DAG, PythonOperator, simulate

class Finalised:
    def __del__(self):
        time.sleep(0.001)

with DAG("d") as dag:
    PythonOperator(task_id="t", python_callable=int)
for _ in range(100):
    simulate(dag)
    cycle = [Finalised()]
    cycle.append(cycle)
    del cycle
    gc.collect(1)
gc.collect()
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_limit_must_be_positive():
    with pytest.raises(DeferlabError, match="task_steps"):
        Limits(task_steps=0)


def test_a_line_at_every_poke_is_no_flood():
    with DAG("d") as dag:
        PythonSensor(task_id="t", python_callable=lambda: print("still waiting" * 5), timeout=86_400)
    assert simulate(dag, limits=Limits(task_output=20_000))["t"].error == "AirflowSensorTimeout"


IMPATIENT = Limits(idle_seconds=0.3, task_steps=10**9, events=10**9)


def test_many_runaways_together_are_stopped():
    with DAG("d") as dag:
        for number in range(16):
            Waits(task_id=f"t{number}", pause=0.01)
    note = simulate(dag, limits=IMPATIENT).stop_note
    assert (note.code, note.location.source) == ("idle_seconds", "await asyncio.sleep(self.pause)")


@pytest.mark.parametrize("arguments", [{}, {"trigger_run_id": "same", "reset_dag_run": True}])
def test_a_dag_that_triggers_itself_is_stopped(arguments):
    with DAG("d") as dag:
        TriggerDagRunOperator(task_id="again", trigger_dag_id="d", **arguments)
    note = simulate(dag, limits=IMPATIENT).stop_note
    assert (note.code, note.location.source[:21]) == ("idle_seconds", "TriggerDagRunOperator")


def test_a_long_wait_for_what_the_world_has_scripted_is_not_idle():
    with DAG("d") as dag:
        FileSensor(task_id="wait", filepath="/data/x", poke_interval=1)
    world = World().file_arrives("/data/x", at="4h")
    assert simulate(dag, world=world, limits=Limits(idle_seconds=0.05)).state == "success"


@pytest.mark.parametrize("options", [{}, {"mode": "reschedule"}, {"deferrable": True}])
def test_a_long_wait_that_will_time_out_is_not_idle(options):
    with DAG("d") as dag:
        FileSensor(task_id="wait", filepath="/data/x", poke_interval=5, timeout=4 * 3600, **options)
    assert simulate(dag, limits=Limits(idle_seconds=0.01))["wait"].error == "AirflowSensorTimeout"


def test_the_threads_of_a_stopped_task_end_with_it():
    def work():
        threading.Thread(target=spin).start()
        waiter = threading.Thread(target=lambda: time.sleep(10**6))
        waiter.start()
        waiter.join()

    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=work)
    note = simulate(dag, limits=SMALL).stop_note
    assert (note.code, note.location.source) == ("stall_seconds", "waiter.join()")
    assert "background" not in str(note.message)


def test_code_that_cannot_be_stopped_is_said_to_run_on():
    reader, writer = os.pipe()
    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=lambda: os.read(reader, 1))
    message = str(simulate(dag, limits=SMALL).stop_note.message)
    abandoned = next(thread for thread in threading.enumerate() if thread.name == "deferlab")
    os.close(writer)
    abandoned.join()
    os.close(reader)
    assert "runs on in the background" in message


def test_a_wait_loop_at_the_top_level_names_its_line(tmp_path):
    (tmp_path / "d.py").write_text(
        "import os, time\nwhile not os.path.exists('/data/x'):\n    time.sleep(5)\n"
    )
    with pytest.raises(DeferlabError, match=r"d\.py:3: .* sensor"):
        simulate(tmp_path / "d.py")


@pytest.mark.parametrize(("folder", "stopped"), [("site-packages", False), ("dags", True)])
def test_a_library_may_take_long_to_import(folder, stopped, tmp_path, monkeypatch):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "slow_to_import.py").write_text(
        "import os\nend = os.times().elapsed + 0.8\nwhile os.times().elapsed < end: pass\n"
    )
    monkeypatch.syspath_prepend(tmp_path / folder)
    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=lambda: bool(__import__("slow_to_import")))
    run = simulate(dag, limits=Limits(stall_seconds=0.4, idle_seconds=0.7))
    sys.modules.pop("slow_to_import", None)
    assert (run["t"].state != "success") == stopped
