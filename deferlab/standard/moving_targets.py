"""Warn of a time that a DAG computes from the clock, such as ``target_time=now() + timedelta(hours=1)``.

Airflow parses a file again for every execution, so such a target keeps moving on.

`_moving_target_note` is the rule: it compares a task's times in one parse with those in a later parse. For a
file the later times come from really parsing it again. A cell must not run twice, so its source is read
instead, and an argument that calls the clock is taken to move with the clock.
"""

import ast
import linecache
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import cache
from types import FunctionType
from typing import Any

from deferlab.machine import notes
from deferlab.machine.isolation.reach import Reach, Survey, read_place
from deferlab.machine.owner import Note
from deferlab.machine.usercode import Location
from deferlab.messages import Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions import timezone
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.sensor import BaseSensorOperator

Times = dict[str, float]  # POSIX timestamps, by the name of the attribute or variable that holds each

_DEPTH = 2  # how far into lists and dicts a time is sought
_CLOCK_CALLS = ("now", "utcnow", "today")
_WAITS = {
    "defer",
    "TaskDeferred",
    "sleep",
    "AirflowRescheduleException",
}  # code that names one of these waits


def _moving_target_note(task: BaseOperator, now: datetime, first: Times, later: Times) -> Note | None:
    """A task's target moves if it lies in the future, and a later parse puts it later still."""
    moved = [name for name in first if now.timestamp() < first[name] < later.get(name, 0)]
    if not moved:
        return None
    message = Message(
        "In task {task}, {name} is computed from the clock when the file is parsed. Airflow parses it again"
        " for every execution, so the wait starts over each time, and with reschedule it may never end."
        " Count from the run's dates instead.",
        task=task.task_id,
        name=moved[0],
    )
    return Note("warning", "moving-target", message, task.defined_at)


def has_future_time(values: Iterable[Any], now: datetime) -> bool:
    """Whether any of these could be a moving target."""
    return any(instant > now.timestamp() for value in values for instant in _instants(value, now, _DEPTH))


def note_moving_times(dag: DAG, later: DAG, now: datetime, survey: Survey) -> None:
    """Add notes to `dag`, parsed from a file at `now`. `later` is the same DAG, parsed a little after."""
    if dag.schedule and dag.start_date and now <= dag.start_date != later.start_date:
        message = Message(
            "start_date is computed from the clock. Airflow parses the file again and again, so the date"
            " moves on and a scheduled run may never come. Use a fixed date."
        )
        dag.notes.append(Note("warning", "moving-start-date", message, dag.defined_at))
    reach_of = cache(lambda *code: Reach(list(code), survey))
    for task in dag.tasks:
        if later.has_task(task.task_id):
            first = dict(_times(task, now, reach_of))
            second = dict(_times(later.get_task(task.task_id), now, reach_of)) if first else {}
            if note := _moving_target_note(task, now, first, second):
                dag.notes.append(note)


def note_moving_argument(task: BaseOperator, argument: str, target: Callable[[], datetime]) -> None:
    """Add a note to the running `task`, if a cell built it and took its `argument` from the clock.

    :param target: gives the instant that the argument stands for. It is called only in that case.
    """
    where = task.defined_at
    if where and where.in_cell and _comes_from_the_clock(where, argument):
        first = target().timestamp()
        a_second_later = first + 1
        if note := _moving_target_note(
            task, timezone.utcnow(), {argument: first}, {argument: a_second_later}
        ):
            notes.add(note)


def _times(task: BaseOperator, now: datetime, reach_of: Callable[..., Reach]) -> Iterator[tuple[str, float]]:
    """The instants that a waiting task holds or that its code can read, by name."""
    reach = reach_of(type(task), *(value for value in vars(task).values() if isinstance(value, FunctionType)))
    if isinstance(task, BaseSensorOperator) or reach.names & _WAITS:
        own = [(name, value) for name, value in vars(task).items() if name not in ("start_date", "end_date")]
        for name, value in [*own, *((key[1], read_place(place)) for key, place in reach.places.items())]:
            if instants := [*_instants(value, now, _DEPTH)]:
                yield name, max(instants)


def _instants(value: Any, now: datetime, depth: int) -> Iterator[float]:
    if isinstance(value, str) and value[:4].isdigit():
        with suppress(ValueError):
            value = datetime.fromisoformat(value)
    if isinstance(value, time):
        value = datetime.combine(date(now.year, now.month, now.day), value, value.tzinfo or UTC)
    if isinstance(value, datetime):
        yield timezone.coerce_datetime(value).timestamp()
    elif type(value) in (int, float) and value > now.timestamp():
        yield value
    elif depth and isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _instants(item, now, depth - 1)


def _comes_from_the_clock(location: Location, argument: str) -> bool:
    """Whether the call on that line takes `argument` from the clock, perhaps through a variable."""
    try:
        nodes = [*ast.walk(ast.parse("".join(linecache.getlines(location.file))))]
    except SyntaxError:
        return False
    todo = [
        keyword.value
        for call in nodes
        if isinstance(call, ast.Call) and call.lineno <= location.line <= (call.end_lineno or 0)
        for keyword in call.keywords
        if keyword.arg == argument
    ]
    assigned = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    while todo:
        for node in ast.walk(todo.pop()):
            if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in _CLOCK_CALLS:
                return True
            if isinstance(node, ast.Name) and node.id in assigned:
                todo.append(assigned.pop(node.id))
    return False
