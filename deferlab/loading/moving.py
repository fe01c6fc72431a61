"""Find times that a file computes from the clock as it is parsed.

deferlab parses a file once. Airflow parses it again for every execution, so such a time moves on there.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time
from pathlib import Path
from types import FunctionType
from typing import Any

from deferlab.machine.isolation.reach import Reach, read_place
from deferlab.machine.notes import Note
from deferlab.messages import Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions import timezone
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.standard.moving_targets import moving_target

_READS_CLOCK = re.compile(rb"\b(?:now|utcnow|today|time|time_ns)\s*\(")
_WAITS = {"defer", "TaskDeferred", "sleep", "AirflowRescheduleException"}


def may_read_clock(files: Iterable[str]) -> bool:
    return any(_READS_CLOCK.search(Path(file).read_bytes()) for file in files if file.endswith(".py"))


def note_moving_times(dag: DAG, later: DAG, now: datetime) -> None:
    """`dag` was parsed at `now`, and `later` is the same DAG parsed a little after."""
    if dag.schedule and dag.start_date and now <= dag.start_date != later.start_date:
        message = Message(
            "start_date is computed from the clock. Airflow parses the file again and again, so the date"
            " moves on and a scheduled run may never come. Use a fixed date."
        )
        dag.notes.append(Note("warning", "moving-start-date", message, dag.defined_at))
    reaches: dict[tuple[Any, ...], Reach] = {}
    for task in dag.tasks:
        if later.has_task(task.task_id):
            first = dict(_times(task, now, reaches))
            second = dict(_times(later.get_task(task.task_id), now, reaches)) if first else {}
            if moved := [name for name in first if now.timestamp() < first[name] < second.get(name, 0)]:
                message = moving_target(task.task_id, moved[0])
                dag.notes.append(Note("warning", "moving-target", message, task.defined_at))


def _times(
    task: BaseOperator, now: datetime, reaches: dict[tuple[Any, ...], Reach]
) -> Iterator[tuple[str, float]]:
    """The instants that a waiting task holds or that its code can read, by name."""
    code = (type(task), *(value for value in vars(task).values() if isinstance(value, FunctionType)))
    if code not in reaches:
        reaches[code] = Reach(list(code))
    reach = reaches[code]
    if isinstance(task, BaseSensorOperator) or reach.names & _WAITS:
        own = [(name, value) for name, value in vars(task).items() if name not in ("start_date", "end_date")]
        for name, value in [*own, *((key[1], read_place(place)) for key, place in reach.places.items())]:
            if instants := [*_instants(value, now, depth=2)]:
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
