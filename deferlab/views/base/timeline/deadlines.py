"""The timeouts that ran over a task: when each was set, how long it counted, and which one fired."""

from typing import NamedTuple

from deferlab.results.record import TaskRun
from deferlab.sdk.releases import Release
from deferlab.sdk.states import DEFERRED, FINISHED, NONE, RUNNING, UP_FOR_RETRY, TaskInstanceState

LABELS = {"timeout": "timeout", "execution_timeout": "execution_timeout", "defer": "defer(timeout)"}


class Deadline(NamedTuple):
    name: str
    start: float
    seconds: float
    counted_until: float
    fired: bool = False


def deadlines(task: TaskRun, release: Release) -> list[Deadline]:
    found: list[Deadline] = []
    counting: dict[str, int] = {}
    from_trigger = False

    def stop(name: str, at: float, *, fired: bool = False) -> None:
        if (index := counting.pop(name, None)) is not None:
            found[index] = found[index]._replace(counted_until=at, fired=fired)

    for at, _task, kind, actor, value in task.events:
        if kind == "deadline":
            stop(value[0], at)
            counting[value[0]] = len(found)
            found.append(Deadline(value[0], at, value[1], task.history.duration))
            from_trigger = actor == "scheduler"
        elif kind == "expired":
            stop(value, at, fired=True)
        elif kind == "state":
            for name in list(counting):
                if not _goes_on(name, value, task, from_trigger or release.execution_timeout_spans_deferral):
                    stop(name, at)
    return found


def _goes_on(name: str, state: TaskInstanceState, task: TaskRun, spans_deferral: bool) -> bool:
    if state in FINISHED or state is NONE:
        return False
    if name == "defer":
        return state is DEFERRED
    if name == "timeout":
        return task.mode == "reschedule" or state is RUNNING
    return state is RUNNING or (spans_deferral and state not in (UP_FOR_RETRY, "up_for_reschedule"))
