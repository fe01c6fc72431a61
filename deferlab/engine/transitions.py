"""Every legal change of a task's state, and who makes it. The engine allows no other.

Airflow has no such table: its changes of state are spread over the scheduler, the worker, the triggerer and
the API. A task that does not wait goes::

    none -> scheduled -> queued -> running -> success

A sensor in poke mode goes the same way, and just stays `running` for longer. The other ways of waiting leave
`running`, and come back through `scheduled`::

    running -> up_for_reschedule -> scheduled     the scheduler sees that the time has come
    running -> up_for_retry      -> scheduled     the same, but as a new try
    running -> deferred          -> scheduled     the trigger has fired
    running -> awaiting_input    -> scheduled     a person has answered
"""

from collections.abc import Iterable
from typing import NamedTuple

from deferlab.sdk.states import (
    AWAITING_INPUT,
    DEFERRED,
    FAILED,
    FINISHED,
    NONE,
    QUEUED,
    REMOVED,
    RESTARTING,
    RUNNING,
    SCHEDULED,
    SKIPPED,
    SUCCESS,
    UP_FOR_RESCHEDULE,
    UP_FOR_RETRY,
    UPSTREAM_FAILED,
    TaskInstanceState,
)

# The actors: who makes a change. USER is a person at Airflow's UI or command line.
SCHEDULER = "scheduler"
WORKER = "worker"
TRIGGERER = "triggerer"
USER = "user"


class Transition(NamedTuple):
    """One legal change: `actor` may move a task from `source` to `target`, for the reason `cause`."""

    source: TaskInstanceState
    target: TaskInstanceState
    actor: str
    cause: str


def _rows(
    sources: Iterable[TaskInstanceState], targets: Iterable[TaskInstanceState], actor: str, cause: str
) -> list[Transition]:
    """A transition from each source to each target."""
    return [
        Transition(source, target, actor, cause)
        for source in sources
        for target in targets
        if source is not target
    ]


_ANY = list(TaskInstanceState)
_UNFINISHED = [state for state in _ANY if state not in FINISHED]
_FAILURES = [UP_FOR_RETRY, FAILED]  # which of the two depends on whether a retry is left

TRANSITIONS = (
    # Whether the task is to run at all.
    *_rows([NONE], [SCHEDULED], SCHEDULER, "dependencies_met"),
    *_rows([NONE], [SKIPPED, UPSTREAM_FAILED], SCHEDULER, "trigger_rule"),
    *_rows([NONE], [SUCCESS], SCHEDULER, "nothing_to_run"),
    *_rows([NONE, UP_FOR_RETRY], [DEFERRED], SCHEDULER, "start_from_trigger"),
    # The way to a worker.
    *_rows([SCHEDULED], [QUEUED], SCHEDULER, "slot_free"),
    *_rows([QUEUED], [RUNNING], WORKER, "picked_up"),
    *_rows([QUEUED], [SCHEDULED], SCHEDULER, "stuck_in_queue"),
    # How an execution ends. Each of these frees the slot.
    *_rows([RUNNING], [SUCCESS], WORKER, "returned"),
    *_rows([RUNNING], [SKIPPED], WORKER, "skip_raised"),
    *_rows([RUNNING], _FAILURES, WORKER, "error_raised"),
    *_rows([RUNNING], [UP_FOR_RESCHEDULE], WORKER, "reschedule_raised"),
    *_rows([RUNNING], [DEFERRED], WORKER, "defer_called"),
    *_rows([RUNNING], [AWAITING_INPUT], WORKER, "input_requested"),
    *_rows([QUEUED, RUNNING], _FAILURES, SCHEDULER, "worker_lost"),
    # How a wait ends. A task that has more to do goes back to `scheduled`, and needs a slot again.
    *_rows([UP_FOR_RESCHEDULE, UP_FOR_RETRY], [SCHEDULED], SCHEDULER, "wait_over"),
    *_rows([DEFERRED], [SCHEDULED], TRIGGERER, "trigger_ended"),
    *_rows([DEFERRED], [SUCCESS, SKIPPED, *_FAILURES], TRIGGERER, "end_event"),
    *_rows([DEFERRED, AWAITING_INPUT], [SCHEDULED], SCHEDULER, "timed_out"),
    *_rows([AWAITING_INPUT], [SCHEDULED], USER, "answered"),
    # Someone has cleared a running task, or put a removed one back.
    *_rows([RUNNING], [RESTARTING], USER, "cleared_while_running"),
    *_rows([RESTARTING], [NONE], SCHEDULER, "process_stopped"),
    *_rows([RESTARTING], _FAILURES, WORKER, "error_raised"),  # in Airflow 2, where stopping it raises
    *_rows([REMOVED], [NONE], SCHEDULER, "restored"),
    # These can happen in almost any state.
    *_rows([state for state in _ANY if state not in (RUNNING, RESTARTING)], [NONE], USER, "cleared"),
    *_rows(_ANY, [SUCCESS, FAILED], USER, "marked"),
    *_rows(_ANY, [REMOVED], SCHEDULER, "removed"),
    *_rows(_ANY, [SKIPPED], WORKER, "branch"),
    *_rows(_UNFINISHED, [SKIPPED], SCHEDULER, "dagrun_timeout"),
)
# The causes of that last group.
FROM_ANY_STATE = frozenset({"cleared", "marked", "removed", "branch", "dagrun_timeout"})
# What `TaskInstance.move` checks every change against.
LEGAL = frozenset((row.source, row.target, row.actor) for row in TRANSITIONS)
