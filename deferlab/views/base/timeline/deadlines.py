"""The timeouts that ran over a task: when each was set, how long it counted, and which one fired."""

from typing import NamedTuple

from deferlab import events
from deferlab.engine.transitions import SCHEDULER
from deferlab.results.record import TaskRun
from deferlab.sdk.releases import Release
from deferlab.sdk.states import DEFERRED, FINISHED, NONE, RUNNING, UP_FOR_RETRY, TaskInstanceState

LABELS = {"timeout": "timeout", "execution_timeout": "execution_timeout", "defer": "defer(timeout)"}
_RELEVANT = frozenset({events.DEADLINE, events.EXPIRED, events.STATE})


class Deadline(NamedTuple):
    """A timeout of `seconds` that began at `start`, and stopped counting at `counted_until`."""

    name: str
    start: float
    seconds: float
    counted_until: float
    fired: bool = False


def deadlines(task: TaskRun, release: Release) -> list[Deadline]:
    """The task's timeouts, in the order in which they began."""
    found: list[Deadline] = []
    counting: dict[str, int] = {}
    from_trigger = False

    def stop(name: str, at: float, *, fired: bool = False) -> None:
        if (index := counting.pop(name, None)) is not None:
            found[index] = found[index]._replace(counted_until=at, fired=fired)

    for event in task.events:
        if event.kind not in _RELEVANT:
            continue
        if events.DEADLINE.matches(event):
            timeout, seconds = event.value
            stop(timeout, event.at)
            counting[timeout] = len(found)
            found.append(Deadline(timeout, event.at, seconds, task.history.duration))
            from_trigger = event.actor == SCHEDULER
        elif events.EXPIRED.matches(event):
            stop(event.value, event.at, fired=True)
        elif events.STATE.matches(event):
            spans_deferral = from_trigger or release.execution_timeout_spans_deferral
            for name in list(counting):
                if not _keeps_counting(name, event.value, task, spans_deferral):
                    stop(name, event.at)
    return found


def _keeps_counting(name: str, state: TaskInstanceState, task: TaskRun, spans_deferral: bool) -> bool:
    if state in FINISHED or state is NONE:
        return False
    if name == "defer":
        return state is DEFERRED
    if name == "timeout":
        return task.mode == "reschedule" or state is RUNNING
    return state is RUNNING or (spans_deferral and state not in (UP_FOR_RETRY, "up_for_reschedule"))
