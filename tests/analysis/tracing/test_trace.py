import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest

from deferlab import (
    DAG,
    BaseSensorOperator,
    Limits,
    PythonOperator,
    TimeDeltaSensorAsync,
    load,
    simulate,
)
from deferlab.analysis.tracing.trace import Cut, Line, trace
from deferlab.analysis.tracing.values import describe
from deferlab.simulation import prepare

DEFERRING = """
import asyncio
from airflow.sdk import DAG, BaseOperator
from airflow.triggers.base import BaseTrigger, TriggerEvent

class Ticks(BaseTrigger):
    def serialize(self):
        return "ticking.Ticks", {}
    async def run(self):
        for tick in range(TICKS):
            await asyncio.sleep(1)
        yield TriggerEvent(tick)

class Waits(BaseOperator):
    def execute(self, context):
        self.defer(
            trigger=Ticks(),
            method_name="done",
        )
    def done(self, context, event):
        return event

with DAG("d"):
    Waits(task_id="t")
"""


class Never(BaseSensorOperator):
    def poke(self, context):
        return False


def traced(dag, most_lines=1000, task="t", **options):
    dags, settings = prepare([dag], options)
    return trace(dags, settings, dags[0].task_dict[task], most_lines=most_lines)


def one(kind, **arguments):
    with DAG("d") as dag:
        kind(task_id="t", **arguments)
    return dag


def calling(function, **options):
    found = traced(one(PythonOperator, python_callable=function), **options)
    return [line for line in found.lines if line.listing.is_users]


def deferring(tmp_path, ticks):
    path = tmp_path / "ticking.py"
    path.write_text(DEFERRING.replace("TICKS", str(ticks)))
    return load(path)[0]


def test_it_follows_a_deferral_from_worker_to_triggerer_and_back(tmp_path):
    lines = traced(deferring(tmp_path, 1)).lines
    assert [(line.actor, line.listing.name, line.statement.text[:12]) for line in lines] == [
        ("worker", "Waits.execute", "self.defer("),
        ("worker", "BaseOperator.defer", "raise TaskDe"),
        ("worker", "Ticks.serialize", 'return "tick'),
        ("triggerer", "Ticks.run", "for tick in "),
        ("triggerer", "Ticks.run", "await asynci"),
        ("triggerer", "Ticks.run", "for tick in "),
        ("triggerer", "Ticks.run", "yield Trigge"),
        ("worker", "BaseOperator.resume_execution", "if next_meth"),
        ("worker", "BaseOperator.resume_execution", "method = get"),
        ("worker", "BaseOperator.resume_execution", "return metho"),
        ("worker", "Waits.done", "return event"),
        ("worker", "BaseOperator.resume_execution", "return metho"),
    ]
    assert lines[4].seconds == pytest.approx(1)
    assert lines[10].variables == {"event": "0"}
    assert lines[10].caller is lines[9]


def test_tracing_changes_nothing_and_follows_only_its_own_task():
    with DAG("d") as dag:
        Never(task_id="other", poke_interval=1, timeout=50)
        Never(task_id="t", poke_interval=10, timeout=25)
    before = sys.gettrace()
    found = traced(dag)
    assert found.run.to_dict() == simulate(dag).to_dict()
    assert [line.at for line in found.lines if line.listing.name == "Never.poke"] == found.task.pokes
    assert sys.gettrace() is before


@pytest.mark.parametrize("backoff", [False, True])
def test_the_backoff_method_is_entered_only_when_it_is_on(backoff):
    names = {line.listing.name for line in traced(one(Never, timeout=90, exponential_backoff=backoff)).lines}
    assert ("BaseSensorOperator._get_next_poke_interval" in names) is backoff


def test_stock_sensors_and_triggers_are_shown():
    names = {line.listing.name for line in traced(one(TimeDeltaSensorAsync, delta=timedelta(hours=1))).lines}
    assert {"TimeDeltaSensor.execute", "BaseOperator.defer", "DateTimeTrigger.run"} <= names


@pytest.mark.parametrize("mode", ["poke", "reschedule"])
@pytest.mark.parametrize("timeout", [660, 36_000])
def test_a_long_trace_keeps_the_true_beginning_and_ending(mode, timeout):
    dag = one(Never, timeout=timeout, mode=mode)
    whole = traced(dag, 20_000).lines
    short = traced(dag, 100).lines

    def outline(lines):
        return [(line.at, line.statement, line.variables, bool(line.caller)) for line in lines]

    assert isinstance(short[75], Cut)
    assert outline(short[:75]) == outline(whole[:75])
    assert outline(short[76:]) == outline(whole[-25:])
    assert short[-1].raised == "AirflowSensorTimeout"


def test_the_ending_of_a_long_trigger_is_kept(tmp_path):
    lines = traced(deferring(tmp_path, 2000), 100).lines
    fired = next(line for line in lines[76:] if line.statement.text.startswith("yield"))
    assert (fired.variables["tick"], lines[-2].returned) == ("1999", "1999")


def test_values_are_as_each_line_left_them():
    def work():
        seen = []
        seen.append(1)
        seen.append(2)

    assert [line.variables["seen"] for line in calling(work)] == ["[]", "[1]", "[1, 2]"]


def test_an_error_passed_on_is_not_a_return():
    def inner():
        try:
            raise KeyError("k")
        finally:
            time.sleep(1)

    def work():
        inner()

    assert [line.statement.text for line in calling(work) if line.returned or line.came_back] == []


def test_a_busy_function_is_left_but_its_caller_goes_on():
    def busy():
        total = 0
        for number in range(100_000):
            total += number
        return total

    def work():
        total = busy()
        print(total)

    lines = calling(work)
    assert sum(line.busy for line in lines) == 1
    assert (lines[-1].statement.text, lines[-1].variables["total"]) == ("print(total)", "4999950000")


def test_an_endless_loop_is_stopped_and_its_first_lines_are_kept():
    def spin():
        while True:
            pass

    found = traced(one(PythonOperator, python_callable=spin), limits=Limits(stall_seconds=0.2))
    assert [note.code for note in found.run.notes] == ["stall_seconds"]
    assert found.lines[-1].listing.name.endswith("spin")


def test_runaway_recursion_fails_the_task_as_it_does_untraced():
    def dive():
        return dive()

    assert traced(one(PythonOperator, python_callable=dive)).task.error == "RecursionError"


def test_a_file_that_was_edited_shows_its_new_source(tmp_path):
    traced(deferring(tmp_path, 1))
    texts = {line.statement.text for line in traced(deferring(tmp_path, 10)).lines}
    assert "for tick in range(10):" in texts


def test_code_without_source_still_runs():
    names = {}
    exec("def work():\n    return 7", names)
    found = traced(one(PythonOperator, python_callable=names["work"]))
    assert found.task.return_value == 7
    assert all(isinstance(line, Line) and not line.listing.is_users for line in found.lines)


class Loud:
    def __repr__(self):
        raise AssertionError("The user's code must not be called")


@dataclass
class Holder:
    held: object


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (Loud(), "Loud(…)"),
        (Holder([Loud(), describe]), "Holder(held=[Loud(…), <function describe>])"),
        ({"b", "a"}, "{'a', 'b'}"),
        (list(range(1000)), "[0, 1, 2, 3, 4, 5, …]"),
        (0.1 + 0.2, "0.3"),
        (datetime(2026, 1, 1, tzinfo=UTC), "2026-01-01 00:00:00+00:00"),
        (timedelta(minutes=-90), "timedelta(-1h 30m)"),
        (KeyError("k"), "KeyError('k')"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_values_are_short_and_hold_no_address(value, text):
    assert describe(value) == text
