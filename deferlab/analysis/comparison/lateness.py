"""How long after its condition came true a waiting task finished."""

from datetime import datetime
from fnmatch import fnmatchcase
from typing import NamedTuple

from deferlab import events
from deferlab.analysis import facts
from deferlab.events import Event
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.states import DEFERRED, RUNNING, SUCCESS
from deferlab.standard.stand_ins import StandInTrigger
from deferlab.standard.temporal import WaitSensor

_LOG_LINES_READ = 5


class Lateness(NamedTuple):
    """The time from a condition coming true to its task's success."""

    seconds: float
    is_bound: bool  # the condition came true at some unknown time after the last poke that said no


class LatenessMeter:
    """Measures the lateness of the tasks of one run."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._arrivals = events.ARRIVAL.among(run.history.by_task.get(None, ()))
        self._job_ends = {job.job_id: job.ended_at for job in run.jobs}

    def lateness(self, task: TaskRun, poking: TaskRun, deferring: TaskRun) -> Lateness | None:
        """None if the task did not succeed, or nothing shows when its condition came true.

        `poking` and `deferring` are the same task in poke and in deferred mode, whose events may show what it
        waited for. Pass `task` again if there are no such runs.
        """
        if task.state is not SUCCESS or task.ended_at is None:
            return None
        last_false = _last_false_poke(task) or _last_false_poke(poking)
        ready = self._target(task, deferring)
        if ready is None:
            ready = self._end_of_work(task)
        if ready is None:
            ready = self._arrival(task, poking, last_false or 0)
        if ready is None and last_false is None and not poking.events_of(events.POKE):
            return None
        since = max((last_false or 0) if ready is None else ready, task.spans[1].start)
        return Lateness(round(max(task.ended_at - since, 0), 3), ready is None and last_false is not None)

    def _target(self, task: TaskRun, deferring: TaskRun) -> float | None:
        deferral = facts.last_value(deferring, events.DEFER)
        if deferral and deferral.classpath.endswith(f".{StandInTrigger.__name__}") and task.mode:
            return float(deferral.kwargs["ready_at"])
        moment = deferral and deferral.kwargs.get("moment")
        if not isinstance(moment, datetime):
            return None
        target = moment.timestamp() - self._run.settings.start.timestamp()
        if isinstance(facts.operator_of(self._run, task), WaitSensor):  # it counts from its own start
            began = facts.first_time_in(task, RUNNING)
            deferred = facts.first_time_in(deferring, DEFERRED)
            target += (began or 0) - (deferred or 0)
        return target

    def _end_of_work(self, task: TaskRun) -> float | None:
        ends = [other.ended_at for other in facts.sought_tasks(self._run, task)]
        asked = {
            str(event.value.detail) for event in task.events_of(events.CALL) if event.value.action == "status"
        }
        ends += [self._job_ends.get(job_id) for job_id in asked]
        return max((end for end in ends if end is not None), default=None)

    def _arrival(self, task: TaskRun, poking: TaskRun, last_false: float) -> float | None:
        earlier = [event for event in self._arrivals if event.at <= (task.ended_at or 0)]
        if not earlier:
            return None
        words = self._words(task, poking)
        patterns = [word for word in words if "*" in word]
        named = [event for event in earlier if _is_named(event, words, patterns)]
        return max((event.at for event in named or [e for e in earlier if e.at >= last_false]), default=None)

    def _words(self, task: TaskRun, poking: TaskRun) -> set[str]:
        """Every string in the task's arguments, last call and log that might name the file it waits for."""
        values = list(vars(facts.operator_of(self._run, task)).values())
        values += [item for value in values if isinstance(value, dict) for item in value.values()]
        values += [item for value in values if isinstance(value, list | tuple) for item in value]
        values += [event.value.detail for event in task.events_of(events.CALL)[-1:]]
        values += [
            word
            for event in poking.events_of(events.LOG)[-_LOG_LINES_READ:]
            for word in event.value[1].split()
        ]
        return {value for value in values if isinstance(value, str)}


def _is_named(arrival: Event[str], words: set[str], patterns: list[str]) -> bool:
    names = (arrival.value, arrival.value.partition(":")[2])
    return any(name in words or any(fnmatchcase(name, glob) for glob in patterns) for name in names if name)


def _last_false_poke(task: TaskRun) -> float | None:
    return next((event.at for event in reversed(task.events_of(events.POKE)) if not event.value), None)
