"""Run DAGs again, and record each line that one task runs, on its workers and in the triggerer."""

import dis
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import merge
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from deferlab import standard
from deferlab.analysis.facts import first_run_of, ran_away
from deferlab.analysis.tracing.listings import Listing, Statement, listing_of
from deferlab.analysis.tracing.values import describe
from deferlab.engine.deployment import Deployment
from deferlab.engine.execution.task_log import TaskLog
from deferlab.engine.settings import Settings
from deferlab.engine.task_instance import TaskInstance
from deferlab.events import STATE, TRY, Event
from deferlab.machine.clock import TICKS
from deferlab.machine.owner import OWNER
from deferlab.machine.patches.tools import trace_calls
from deferlab.machine.usercode import is_user_file
from deferlab.masking import Secrets
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.simulation import simulate_quietly
from deferlab.world.world import World

MOST_LINES = 1000
_BUSY_LINES = 150  # a call that runs this many lines with no wait goes on untraced
_ENDING_SECONDS = 5
_DEEPEST = 12  # calls nested deeper than this are not traced
_BACKOFF = BaseSensorOperator._get_next_poke_interval.__code__
# Of deferlab's own code, the stepper shows these functions, and the stock operators' methods named below.
_SDK = {
    _BACKOFF,
    BaseSensorOperator.execute.__code__,
    BaseSensorOperator._skip_fail_or_go_on.__code__,
    BaseSensorOperator.resume_execution.__code__,
    BaseOperator.defer.__code__,
    BaseOperator.resume_execution.__code__,
}
_STOCK_METHODS = {
    "execute",
    "poke",
    "_defer_until_moment",
    "serialize",
    "run",
    "execute_complete",
    "cleanup",
    "on_kill",
}
_STOCK_PREFIX = f"{standard.__name__}."
_UNCHANGING = frozenset({int, float, bool, str, type(None)})
_DATA = _UNCHANGING | {list, dict, set}
_RETURNS = {code for name, code in dis.opmap.items() if name in ("RETURN_VALUE", "RETURN_CONST")}


class Described(str):
    """The text of a mutable value, made when it was recorded because the value may change later."""


@dataclass(slots=True, eq=False)
class Line:
    """One execution of a statement.

    `values` are the variables after it ran, or before it ran if it steps into another function.
    """

    listing: Listing
    statement: Statement
    caller: "Line | None"
    actor: str
    at: float
    position: int  # how many events the simulation had recorded when it began
    values: dict[str, Any]
    came_from: Statement | None  # the one before it in the same call
    secrets: Secrets  # of its simulation; they are all known by the time that it is shown
    came_back: "Line | None" = None  # the last line of the function that has just returned to it
    steps_into: Listing | None = None
    went_to: Statement | None = None
    raised: str | None = None
    returned: str | None = None
    ended: tuple[float, int] | None = None  # `at` and `position` afterwards
    busy: bool = False  # the rest of its call was not traced

    @property
    def variables(self) -> dict[str, str]:
        """`values` as text for display."""
        described = {name: v if type(v) is Described else describe(v) for name, v in self.values.items()}
        return {name: self.secrets.hide(text) for name, text in described.items()}

    @property
    def seconds(self) -> float:
        """The virtual time that the statement took; 0 if its end was not recorded."""
        return self.ended[0] - self.at if self.ended else 0


class TracedEvent(NamedTuple):
    """An event of the task, placed among its lines."""

    event: Event[object]
    position: int


class Cut(NamedTuple):
    """Stands for the lines left out of the middle of a long trace."""

    most_lines: int
    at: float
    position: int
    resumes_at: float
    resumes_position: int


@dataclass(frozen=True)
class Trace:
    """The lines that one task ran, and the simulation in which it ran them."""

    run: Run
    task: TaskRun
    lines: tuple[Line | Cut, ...]

    @property
    def cut(self) -> Cut | None:
        """The part that was left out, or None if the trace is complete."""
        return next((line for line in self.lines if isinstance(line, Cut)), None)

    def in_order(self) -> list[Line | TracedEvent | Cut]:
        """The lines among the task's events. Of the events in a cut, only tries and states are kept."""
        cut = self.cut
        index = self.task.index
        hidden = range(cut.position, cut.resumes_position) if cut else ()
        events = [
            TracedEvent(Event(ticks / TICKS, task, kind, actor, value), position)
            for position, (ticks, task, kind, actor, value) in enumerate(self.run.history.raw)
            if task == index and (position not in hidden or kind in (STATE, TRY))
        ]
        return list(merge(self.lines, events, key=lambda item: item.position))


def trace(
    dags: Sequence[DAG],
    settings: Settings,
    task: BaseOperator,
    *,
    world: World | None = None,
    most_lines: int = MOST_LINES,
    map_index: int | None = None,
) -> Trace:
    """Trace `task` in its DAG's first run. Past `most_lines`, the beginning and the ending are kept.

    Tracing is slow, so it stops at the cap, and a second simulation traces only the ending. Of a mapped task,
    the instance at `map_index` is traced, or else the first.
    """
    opening = _Tracer(task, map_index, stop_after=most_lines + 1)
    run = simulate_quietly(dags, settings, world=world, plugins=[opening])
    traced = first_run_of(task, run, map_index)
    lines = list(opening.lines)
    if len(lines) <= most_lines:
        return Trace(run, traced, tuple(lines))

    size = most_lines // 4
    head = lines[: most_lines - size]
    end = traced.ended_at or run.duration
    start = end - 1.5 * (lines[-1].at - head[-1].at) - _ENDING_SECONDS  # time enough for `size` lines
    ending = _Tracer(task, map_index, start_at=start if start > lines[-1].at else 0, keep_last=size)
    if not ran_away(run):
        simulate_quietly(dags, settings, world=world, plugins=[ending])
    resumes = (ending.lines[0].at, ending.lines[0].position) if ending.lines else _last_change(run, traced)
    cut = Cut(most_lines, *(head[-1].ended or (head[-1].at, head[-1].position)), *resumes)
    return Trace(run, traced, (*head, cut, *ending.lines))


def _last_change(run: Run, task: TaskRun) -> tuple[float, int]:
    raw = run.history.raw
    if task.ended_at is None:
        return run.duration, len(raw)
    return task.ended_at, next(i for i in reversed(range(len(raw))) if raw[i][1:3] == (task.index, STATE))


class _Tracer:
    """A plugin of the simulation that collects the `Line`s of one task's first instance."""

    def __init__(
        self,
        task: BaseOperator,
        map_index: int | None,
        *,
        start_at: float = 0,
        stop_after: int = 0,
        keep_last: int | None = None,
    ) -> None:
        self._task = task
        self._map_indexes = (-1, map_index or 0)
        self._start_at = start_at
        self._stop_after = stop_after
        self._ti: TaskInstance | None = None
        self._listings: dict[CodeType, Listing | None] = {}
        self.lines: deque[Line] = deque(maxlen=keep_last)

    def install(self, deployment: Deployment) -> None:
        self.clock = deployment.clock
        self.events = deployment.events
        self.secrets = deployment.installation.secrets
        self._tis = deployment.tis
        self.clock.call_at(self._start_at, lambda: trace_calls(self._on_call))

    def keep(self, line: Line) -> None:
        self.lines.append(line)
        if len(self.lines) == self._stop_after:
            trace_calls(None)

    def _on_call(self, frame: FrameType, event: str, arg: Any) -> "_Call | None":
        task_log = OWNER.get()
        if type(task_log) is not TaskLog or not self._is_wanted(task_log.ti) or not self._listing(frame):
            return None
        if self._ti is None:
            self._ti = next(filter(self._is_wanted, self._tis))
            # From 3.12 on, Python prepares calls that are already under way only when tracing is turned on.
            trace_calls(None)
            trace_calls(self._on_call)
        if task_log.ti is not self._ti:
            return None
        if frame.f_code is _BACKOFF and not frame.f_locals["self"].exponential_backoff:
            return None
        frame.f_trace_lines = True
        return self._call_in(frame, task_log.actor)

    def _is_wanted(self, ti: TaskInstance) -> bool:
        return ti.run.dag.task_dict[ti.task.task_id] is self._task and ti.map_index in self._map_indexes

    def _listing(self, frame: FrameType) -> Listing | None:
        code = frame.f_code
        if code not in self._listings:
            self._listings[code] = listing_of(code) if _is_shown(frame) else None
        return self._listings[code]

    def _call_in(self, frame: FrameType, actor: str) -> "_Call | None":
        """The trace function for a frame. Callers that were running before tracing began get one too."""
        if isinstance(frame.f_trace, _Call):  # a caller, or a coroutine that wakes up
            return frame.f_trace
        outer = frame.f_back
        caller = None
        while outer and not self._listing(outer):
            outer = outer.f_back
        if outer:
            caller = self._call_in(outer, actor)
            if caller is None or caller.depth >= _DEEPEST or not outer.f_trace_lines:
                return None
            if caller.line is None:
                outer.f_trace = caller
                caller.join_running_call(outer)
        listing = self._listing(frame)
        return _Call(self, listing, actor, caller) if listing else None


def _is_shown(frame: FrameType) -> bool:
    code = frame.f_code
    if code in _SDK or is_user_file(code.co_filename):
        return True
    return code.co_name in _STOCK_METHODS and frame.f_globals.get("__name__", "").startswith(_STOCK_PREFIX)


class _Call:
    """The trace function of one frame."""

    line: Line | None = None
    _tickets = 0  # the clock's count of waits when the last line began
    _lines_since_wait = 0

    def __init__(self, tracer: _Tracer, listing: Listing, actor: str, caller: "_Call | None") -> None:
        self._tracer = tracer
        self._listing = listing
        self._actor = actor
        self._caller = caller
        self.depth: int = caller.depth + 1 if caller else 0
        self._calling_line = caller.line if caller else None
        if self._calling_line:
            self._calling_line.steps_into = self._calling_line.steps_into or listing

    def __call__(self, frame: FrameType, event: str, arg: Any) -> "_Call":
        line = self.line
        if event == "line":
            self._on_line(frame)
        elif line and event == "exception":
            if not issubclass(arg[0], StopIteration | StopAsyncIteration | GeneratorExit):
                line.raised = arg[0].__name__
        elif line and event == "return":
            self._finish_line(frame)
            if frame.f_code.co_code[frame.f_lasti] in _RETURNS:  # not an await, a yield or an exception
                line.returned = describe(arg)
                if (caller := self._caller) and caller.line:
                    self._tracer.keep(caller._begin_line(caller.line.statement, caller.line.values, line))
        return self

    def join_running_call(self, frame: FrameType) -> None:
        if statement := self._listing.statements.get(frame.f_lineno):
            self._begin_line(statement, self._values(frame))

    def _on_line(self, frame: FrameType) -> None:
        line = self.line
        tickets = self._tracer.clock.tickets
        self._lines_since_wait = self._lines_since_wait + 1 if tickets == self._tickets else 0
        self._tickets = tickets
        statement = self._listing.statements.get(frame.f_lineno)
        if statement and not (line and line.statement is statement):
            values = self._finish_line(frame)
            if line:
                line.went_to = statement
            begun = self._begin_line(statement, values)
            if self._lines_since_wait < _BUSY_LINES:
                self._tracer.keep(begun)
        if line and self._lines_since_wait >= _BUSY_LINES:
            line.busy = True
            frame.f_trace_lines = False

    def _begin_line(
        self, statement: Statement, values: dict[str, Any], came_back: Line | None = None
    ) -> Line:
        now = self._tracer.clock.ticks / TICKS
        position = len(self._tracer.events)
        before = self.line.statement if self.line else None
        self.line = Line(
            self._listing,
            statement,
            self._calling_line,
            self._actor,
            now,
            position,
            values,
            before,
            self._tracer.secrets,
            came_back,
        )
        return self.line

    def _finish_line(self, frame: FrameType) -> dict[str, Any]:
        values = self._values(frame)
        if self.line and not self.line.steps_into:
            self.line.values = values
            self.line.ended = (self._tracer.clock.ticks / TICKS, len(self._tracer.events))
        return values

    def _values(self, frame: FrameType) -> dict[str, Any]:
        """The locals, and those attributes of `self` and data of the module that the function names."""
        values = dict(frame.f_locals)
        values.pop("context", None)
        values.pop("__class__", None)
        attributes = getattr(values.pop("self", None), "__dict__", {})
        names = frame.f_code.co_names
        module = frame.f_globals
        for name in names:
            if name in attributes:
                if not callable(attributes[name]):
                    values[f"self.{name}"] = attributes[name]
            elif self._listing.is_users and type(module.get(name, self)) in _DATA and name[:2] != "__":
                values.setdefault(name, module[name])
        return {
            name: value if type(value) in _UNCHANGING else Described(describe(value))
            for name, value in values.items()
            if type(value) is not FunctionType
        }
