"""The result of a simulation: plain events, and the facts needed to read them.

All times are virtual seconds from the start. `deferlab.events` lists the kinds of event.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo
from functools import cached_property
from itertools import count, pairwise, takewhile
from operator import itemgetter
from typing import Any, NamedTuple, overload

from deferlab.durations import format_duration
from deferlab.engine.execution import serialization
from deferlab.engine.settings import Settings, Unloaded
from deferlab.engine.slots import Limit
from deferlab.engine.task_instance import instance_name, split_name
from deferlab.engine.transitions import WORKER
from deferlab.events import LOG, POKE, STATE, TRY, AssetUpdate, Event, Kind, RawEvent, Value
from deferlab.machine.clock import TICKS
from deferlab.machine.garbage import uncollected
from deferlab.machine.owner import Note
from deferlab.machine.usercode import Failure, Location
from deferlab.masking import Secrets
from deferlab.messages import Message, printable
from deferlab.sdk.states import FINISHED, HOLDS_SLOT, NONE, DagRunState, TaskInstanceState

_LAST_CLOCK_TIME = 1e10  # seconds; a timeout may lie beyond the calendar's end


class Span(NamedTuple):
    """A stretch of time that a task spent in one state."""

    state: TaskInstanceState
    start: float
    end: float


class LogLine(NamedTuple):
    """One entry of a task's log. `at` is in seconds from the start, and `time` is the same as a date."""

    at: float
    time: datetime
    try_number: int
    actor: str
    level: str
    text: str

    def __str__(self) -> str:
        level = {"STDOUT": "INFO", "STDERR": "ERROR"}.get(self.level, self.level)
        return printable(f"[{self.time:%Y-%m-%d %H:%M:%S}] {level} - {self.text}")


class Log(tuple[LogLine, ...]):
    """A task's log entries. It prints as Airflow would show them, one on each line."""

    def __str__(self) -> str:
        return "\n".join(map(str, self))

    __repr__ = __str__


@dataclass(frozen=True)
class History:
    """Every event. They are sorted and grouped only when someone looks."""

    start: datetime
    duration: float
    raw: Sequence[RawEvent] = field(repr=False)
    # They are hidden in `raw` already. Whoever shows something from outside the record hides them there.
    secrets: Secrets = field(default_factory=Secrets, repr=False, compare=False)

    @cached_property
    @uncollected()
    def events(self) -> tuple[Event[object], ...]:
        """Every event, in order of time."""
        in_order = sorted(self.raw, key=itemgetter(0))
        new = tuple.__new__  # three times as fast as calling Event
        return tuple(
            [new(Event, (at / TICKS, task, kind, by, value)) for at, task, kind, by, value in in_order]
        )

    @cached_property
    def by_task(self) -> dict[int | None, list[Event[object]]]:
        """The events of each task, by its index. Those that belong to no task are under None."""
        grouped: dict[int | None, list[Event[object]]] = {}
        for event in self.events:
            grouped.setdefault(event.task, []).append(event)
        return grouped


@dataclass(frozen=True)
class TaskRun:
    """What one task did in one DAG run."""

    dag_id: str
    run_id: str
    run_key: str = field(repr=False)  # the same in every simulation, unlike the id of a run that assets start
    task_id: str
    state: TaskInstanceState
    try_number: int
    failure: Failure | None = field(repr=False)
    index: int = field(repr=False)
    operator: str = field(repr=False)
    mode: str | None = field(repr=False)  # a sensor's; None for other operators
    location: Location | None = field(repr=False)
    upstream: tuple[int, ...] = field(repr=False)
    trigger_rule: str = field(repr=False)
    priority: int = field(repr=False)
    claims: tuple[tuple[Limit, int], ...] = field(repr=False)  # the pool comes first
    xcoms: Mapping[str, Any] = field(repr=False)
    notes: tuple[Note, ...] = field(repr=False)
    history: History = field(repr=False, compare=False)
    map_index: int = field(default=-1, repr=False)  # from 0 on for the instances of a mapped task
    # Those of its mapped arguments that decide how it waits, such as a `timeout` of its own.
    mapped_options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # Its DAG's time zone; None if the time of day means nothing, as with no schedule and the default start.
    zone: tzinfo | None = field(default=None, repr=False)

    def clock_time(self, seconds: float) -> str:
        """That time on the clock of its DAG's zone, with the date if that is not the day of the start."""
        start = self.history.start
        moment = (start + timedelta(seconds=round(seconds))).astimezone(self.zone or start.tzinfo)
        is_first_day = moment.date() == start.astimezone(moment.tzinfo).date()
        return f"{moment:%H:%M %Z}" if is_first_day else f"{moment:%Y-%m-%d %H:%M %Z}"

    def format_time(self, seconds: float) -> str:
        """A time from the start, with the `clock_time` if it has a `zone`: ``2h 10m (11:10 JST)``."""
        has_clock = self.zone and seconds < _LAST_CLOCK_TIME
        return format_duration(seconds, f" ({self.clock_time(seconds)})" if has_clock else "")

    @property
    def name(self) -> str:
        """Its key in the run: the task's id, with the map index if it has one, as in ``wait[0]``."""
        return instance_name(self.task_id, self.map_index)

    @property
    def events(self) -> tuple[Event[object], ...]:
        """Its events of every kind, in order of time."""
        return tuple(self.history.by_task.get(self.index, ()))

    @overload
    def events_of(self, kind: Kind[Value]) -> list[Event[Value]]: ...
    @overload
    def events_of(self, kind: str) -> list[Event[object]]: ...
    def events_of(self, kind: str) -> list[Event[Any]]:
        """Its events of one kind. `deferlab.events` lists the kinds."""
        return [event for event in self.history.by_task.get(self.index, ()) if event.kind == kind]

    @property
    def error(self) -> str | None:
        """The class name of the exception that ended the last try."""
        return self.failure.name if self.failure else None

    @property
    def return_value(self) -> Any:
        """What `execute` or the resume method returned, as the XCom keeps it; None if nothing was stored."""
        return self.xcoms.get("return_value")

    @property
    def assumed(self) -> bool:
        """Whether its outcome rests on something that was not really simulated."""
        return any(note.kind == "assumed" for note in self.notes)

    @property
    def states(self) -> list[TaskInstanceState]:
        """Every state in order, after the first `none`."""
        return [span.state for span in self.spans[1:]]

    @cached_property
    def spans(self) -> tuple[Span, ...]:
        """Each state with its start and end, from the first `none`. A final state takes no time."""
        steps = [(event.value, event.at) for event in self.events_of(STATE)]
        end = steps[-1][1] if self.state in FINISHED else self.history.duration
        pairs = pairwise([*steps, (NONE, end)])
        return tuple([tuple.__new__(Span, (state, at, until)) for (state, at), (_, until) in pairs])

    def state_at(self, seconds: float) -> TaskInstanceState:
        """Its state at that many seconds from the start; `none` before its run was created."""
        return next((span.state for span in reversed(self.spans) if span.start <= seconds), NONE)

    @property
    def ended_at(self) -> float | None:
        """When it reached its final state; None if it is unfinished."""
        return self.spans[-1].start if self.state in FINISHED else None

    @property
    def pokes(self) -> list[float]:
        """The time at which each poke began, over all tries."""
        return [event.at for event in self.events_of(POKE)]

    @property
    def launches(self) -> int:
        """How many times a worker started a process for it."""
        return self.states.count(TaskInstanceState.RUNNING)

    @property
    def slot_seconds(self) -> float:
        """Time spent queued or running."""
        return round(sum((span.end - span.start for span in self.spans if span.state in HOLDS_SLOT), 0.0), 6)

    @property
    def stdout(self) -> list[str]:
        """What the task's own process printed, over all tries."""
        return [e.value[1] for e in self.events_of(LOG) if e.value[0] == "STDOUT" and e.actor == WORKER]

    @cached_property
    def log(self) -> Log:
        """What workers, triggerers and the scheduler wrote to its log, over all tries."""
        lines = []
        try_number = 0
        for event in self.events:
            if TRY.matches(event):
                try_number = event.value
            elif LOG.matches(event):
                date = self.history.start + timedelta(seconds=event.at)
                lines.append(LogLine(event.at, date, try_number, event.actor, *event.value))
        return Log(lines)

    def to_dict(self) -> dict[str, Any]:
        """The task as plain data, as it appears in the command line's JSON."""
        return {
            "state": str(self.state),
            "try_number": self.try_number,
            "error": self.error,
            "error_message": self.failure and self.failure.message,
            "return_value": self.history.secrets.hide(serialization.as_json(self.return_value)),
            "timeline": [
                {"at": span.start, "state": str(span.state)} for span in self.spans[1:] or self.spans
            ],
            "pokes": self.pokes,
            "slot_seconds": self.slot_seconds,
            "stdout": self.stdout,
            "assumed": self.assumed,
        }


@dataclass(frozen=True)
class DagRunRecord:
    """What one DAG run did. ``dag_run["task_id"]`` gives a `TaskRun`, as does ``dag_run["wait[0]"]``."""

    dag_id: str
    run_id: str
    state: DagRunState
    run_type: str
    logical_date: datetime | None
    started_at: float | None
    ended_at: float | None
    tasks: Mapping[str, TaskRun] = field(repr=False)
    asset_events: tuple[AssetUpdate, ...] = field(default=(), repr=False)  # those that started it
    partition_key: str | None = field(default=None, repr=False)
    is_only_sought: bool = field(default=False, repr=False)  # it ran only because a sensor depends on it

    def __getitem__(self, task_id: str) -> TaskRun:
        return self.tasks[task_id]

    def instances_of(self, task_id: str) -> list[TaskRun]:
        """A task's one instance, or all those of a mapped task. Empty if the run has no such task."""
        if task_id in self.tasks:
            return [self.tasks[task_id]]
        names = (instance_name(task_id, index) for index in count())
        return [self.tasks[name] for name in takewhile(self.tasks.__contains__, names)]

    def to_dict(self) -> dict[str, Any]:
        """The run and its tasks as plain data, as they appear in the command line's JSON."""
        return {
            "dag_id": self.dag_id,
            "run_id": self.run_id,
            "state": str(self.state),
            "run_type": str(self.run_type),
            "logical_date": self.logical_date and self.logical_date.isoformat(),
            "partition_key": self.partition_key,
            "started_at": self.started_at,
            "only_sought": self.is_only_sought,
            "asset_events": [
                {
                    "asset": event.asset,
                    "at": event.at,
                    "extra": event.extra,
                    "partition_key": event.partition_key,
                }
                for event in self.asset_events
            ],
            "tasks": {task_id: task.to_dict() for task_id, task in self.tasks.items()},
        }


@dataclass(frozen=True, repr=False)
class Record:
    """Everything that one simulation did."""

    settings: Settings
    runs: tuple[DagRunRecord, ...]
    notes: tuple[Note, ...]
    history: History

    @property
    def airflow(self) -> str:
        """The release that was simulated, such as "3.4"."""
        return self.settings.release.name

    @property
    def unloaded(self) -> tuple[Unloaded, ...]:
        """The files that were left out, each with its `file`, `line` and `message`."""
        return self.settings.unloaded

    @property
    def duration(self) -> float:
        """How many virtual seconds the record covers."""
        return self.history.duration

    @property
    def events(self) -> tuple[Event[object], ...]:
        """Every event of every task and of the world, in order of time."""
        return self.history.events

    @cached_property
    def tasks(self) -> tuple[TaskRun, ...]:
        """The tasks of all runs. An event's `task` is an index into this."""
        return tuple(task for run in self.runs for task in run.tasks.values())

    @cached_property
    def stop_note(self) -> Note | None:
        """Which limit ended the simulation early, if one did."""
        return next((note for note in self.notes if note.kind == "stopped"), None)

    @property
    def state(self) -> DagRunState:
        """`success` if every run succeeded, `failed` if any failed, otherwise `running`."""
        states = {run.state for run in self.runs}
        if DagRunState.FAILED in states:
            return DagRunState.FAILED
        return (
            DagRunState.SUCCESS
            if states == {DagRunState.SUCCESS} and not self.stop_note
            else DagRunState.RUNNING
        )

    def __iter__(self) -> Iterator[TaskRun]:
        return iter(self.tasks)

    def __getitem__(self, key: str | tuple[str, str]) -> TaskRun:
        """A task by its id, or by (DAG id, task id). Runs that only a sensor brought about come last."""
        dag_id, task_id = key if isinstance(key, tuple) else (None, key)
        runs = [run for run in self.runs if task_id in run.tasks and dag_id in (None, run.dag_id)]
        found = [run[task_id] for run in [run for run in runs if not run.is_only_sought] or runs]
        if len(found) > 1:
            raise KeyError(
                Message(
                    "Several runs have a task {task}: use run[dag_id, task_id] or run.runs[n].", task=task_id
                )
            )
        if not found:
            raise KeyError(self.no_such_task(task_id))
        return found[0]

    def no_such_task(self, task_id: str) -> Message:
        """The message for an unknown task id, which lists some that exist."""
        its_own = [task for task in self.tasks if task.task_id == split_name(task_id)[0]]
        known = ", ".join(list(dict.fromkeys(task.name for task in (*its_own[:5], *self.tasks)))[:20])
        return Message("There is no task {task}. The tasks are: {known}.", task=task_id, known=known or "-")

    def to_dict(self) -> dict[str, Any]:
        """The runs and notes as plain data, ready for ``json.dumps``."""
        notes = [
            {
                "kind": note.kind,
                "code": note.code,
                "message": str(note.message),
                "task": None if note.task is None else self.tasks[note.task].name,
                "location": note.location and str(note.location),
            }
            for note in self.notes
        ]
        return {
            "airflow": self.airflow,
            "start": self.settings.start.isoformat(),
            "runs": [run.to_dict() for run in self.runs],
            "notes": notes,
            "unloaded": [each.to_dict() for each in self.unloaded],
        }
