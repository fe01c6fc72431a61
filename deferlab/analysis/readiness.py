"""When a task's condition came true, and how long after that the task finished.

A task is charged only with what the record shows that it asked for. Where that does not explain the end of
the wait, the answer is a bound, or there is none.
"""

import math
import os
from datetime import datetime
from fnmatch import fnmatchcase
from typing import NamedTuple

from deferlab import events
from deferlab.analysis import facts
from deferlab.looks import LOOK, Look
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.states import SUCCESS
from deferlab.standard.stand_ins import StandInTrigger
from deferlab.standard.temporal import WaitSensor

_TIME_LINE = "Checking if the time ("


class Ready(NamedTuple):
    """When a condition came true, in seconds from the start. With `is_bound`, at some time after that."""

    at: float
    is_bound: bool = False


class Lateness(NamedTuple):
    """The time from a condition coming true to its task's success. With `is_bound`, at most that."""

    seconds: float
    is_bound: bool


class Arrival(NamedTuple):
    """A file that the world brings, and that a task asked for."""

    at: float
    name: str
    was_missed: bool  # the task asked before it came


def lateness(task: TaskRun, ready: Ready | None) -> Lateness | None:
    """None if the task did not succeed, or nothing shows when its condition came true."""
    if ready is None or task.state is not SUCCESS or task.ended_at is None:
        return None
    since = max(ready.at, task.spans[1].start)  # until it is scheduled, it waits for other tasks
    return Lateness(round(max(task.ended_at - since, 0), 3), ready.is_bound)


def ready_at(run: Run, task: TaskRun, deferring: TaskRun | None = None) -> Ready | None:
    """When the condition came true, or will. None if nothing shows it. Local files need a `DiskWatch`.

    :param deferring: the same task in deferred mode, where a stand-in tells its trigger when it is ready.
    """
    pokes = task.events_of(events.POKE)
    last_no = max((poke.at for poke in pokes if not poke.value), default=None)
    fired = [event.at for event in task.events_of(events.TRIGGER) if event.value[0] == "event"]
    said_yes = bool(pokes and pokes[-1].value)
    by_trigger = bool(fired) and not (pokes and pokes[-1].at > fired[-1])
    arrivals = awaited_arrivals(run, task)
    causes = [*_ends_of_work(run, task), *_targets(run, task, deferring or task, by_trigger=by_trigger)]
    if said_yes or any(arrival.was_missed for arrival in arrivals):
        causes += [arrival.at for arrival in arrivals]
    if not (said_yes or by_trigger) and pokes:  # it gave up, or was stopped, before it could notice
        return Ready(max(causes)) if causes and max(causes) > pokes[-1].at else None
    # What came before a poke that said no, or after the end, did not end the wait.
    end = task.spans[-1].start if task.state is SUCCESS else math.inf
    possible = {at for at in causes if (last_no is None or last_no <= at) and at <= end}
    if not said_yes:
        return Ready(max(possible)) if possible else None
    if possible:  # of several, the poke may need one or all
        return Ready(min(possible), is_bound=len(possible) > 1)
    return Ready(last_no or 0, is_bound=True)


def awaited_arrivals(run: Run, task: TaskRun) -> list[Arrival]:
    """For each path or pattern that the task asked for, the first file of the world that answers it."""
    scripted = run.world.arrivals if run.world else {}
    if not scripted:
        return []
    hide = run.history.secrets.hide  # the record has *** for a secret in a path
    looks = [event.value for event in task.events_of(LOOK)]
    patterns = {look for look in looks if look.is_pattern}
    found = []
    for look in looks:
        # A file that a pattern has turned up is examined, not waited for.
        if look.is_pattern or not any(_answers(look.path, pattern) for pattern in patterns):
            matches = [(at, name) for name, at in scripted.items() if _answers(name, look)]
            found += [Arrival(at, hide(name), not look.found) for at, name in sorted(matches)[:1]]
    first_asked: dict[str, float] = {}
    for call in task.events_of(events.CALL):
        if call.value.action == "exists":
            first_asked.setdefault(events.arrival_name(call.value.service, call.value.detail), call.at)
    remote = {hide(name): at for name, at in scripted.items()} if first_asked else {}
    asked = (name for name in first_asked if name in remote)
    return found + [Arrival(remote[name], name, first_asked[name] < remote[name]) for name in asked]


def _answers(file: str, look: Look) -> bool:
    file = os.path.abspath(file)
    wanted = os.path.abspath(look.path)
    if not look.is_pattern:
        return file == wanted
    if "**" in wanted:
        return fnmatchcase(file, wanted.replace(f"**{os.sep}", "*"))
    # A star stays within one folder, and a folder counts once it holds a file.
    names = file.split(os.sep)
    parts = wanted.split(os.sep)
    return len(names) >= len(parts) and all(map(fnmatchcase, names, parts))


def logged_target(run: Run, task: TaskRun, at: float) -> datetime | None:
    """The moment that a stock time sensor last poked for. Templates are rendered on the worker."""
    if not hasattr(facts.operator_of(run, task), "_awaited_moment"):
        return None
    line = facts.last_logged(task, _TIME_LINE, at)
    try:
        return datetime.fromisoformat(line.partition(")")[0]) if line else None
    except ValueError:  # a line of the user's own
        return None


def _targets(run: Run, task: TaskRun, deferring: TaskRun, *, by_trigger: bool) -> list[float]:
    own = facts.last_value(task, events.DEFER)
    deferral = own or facts.last_value(deferring, events.DEFER)
    if deferral and deferral.classpath.endswith(f".{StandInTrigger.__name__}") and (own or task.mode):
        return [float(deferral.kwargs["ready_at"])]
    if not own and isinstance(facts.operator_of(run, task), WaitSensor):
        return [task.spans[-1].start] if task.state is SUCCESS else []  # it sleeps exactly that long
    # A sensor that pokes again after a timed deferral only paused until that moment.
    is_the_wait = own and (by_trigger or task.state is not SUCCESS)
    moment = own.kwargs.get("moment") if own and is_the_wait else logged_target(run, task, run.duration)
    return [moment.timestamp() - run.settings.start.timestamp()] if isinstance(moment, datetime) else []


def _ends_of_work(run: Run, task: TaskRun) -> list[float]:
    """When the last of the tasks and jobs that it watches ended. Empty unless all of them did."""
    ends = [other.ended_at for other in facts.sought_tasks(run, task)]
    asked = {str(call.value.detail) for call in task.events_of(events.CALL) if call.value.action == "status"}
    ends += [job.ended_at for job in run.jobs if job.job_id in asked] if asked else []
    return [] if None in ends or not ends else [max(end or 0 for end in ends)]
