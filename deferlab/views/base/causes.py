"""Why a task moves from one state to the next, in words. Backticks mark code."""

from deferlab.engine.transitions import TRANSITIONS, Transition
from deferlab.messages import Message
from deferlab.sdk.states import TaskInstanceState

CAUSES = {
    "dependencies_met": Message("The task's dependencies are met, so the scheduler marks it as ready."),
    "trigger_rule": Message("The upstream tasks ended in a way that the trigger rule can no longer accept."),
    "nothing_to_run": Message("An empty task has no code, so the scheduler finishes it without a worker."),
    "branch": Message("A branch or short circuit upstream chose another path."),
    "start_from_trigger": Message(
        "With `start_from_trigger`, the scheduler defers the task without a worker."
    ),
    "slot_free": Message("Every limit has room, so the scheduler gives the task a slot and queues it."),
    "picked_up": Message("A worker starts a new process and builds a new operator object."),
    "stuck_in_queue": Message("No worker took the task in time, so the scheduler takes it back."),
    "returned": Message("The task's code returned, so it succeeds and gives back its slot."),
    "skip_raised": Message(
        "The task raised `AirflowSkipException`, so it is skipped and gives back its slot."
    ),
    "error_raised": Message(
        "The task raised an error. It is tried again only if a retry is left and the error allows one."
    ),
    "reschedule_raised": Message(
        "The sensor asked to be rescheduled. Its process ends and its slot is free until the next poke."
    ),
    "defer_called": Message(
        "The task deferred. Its trigger is saved in the database, its process ends and its worker slot"
        " is free."
    ),
    "input_requested": Message("The task asked a person for input, and its process ends."),
    "worker_lost": Message(
        "The worker never started the task or stopped reporting, so the try counts as failed."
    ),
    "wait_over": Message("The wait is over, so the scheduler marks the task as ready again."),
    "trigger_ended": Message(
        "The trigger fired or failed. The task needs a slot again before a worker can resume it."
    ),
    "end_event": Message("The trigger's event ends the try directly, with no worker."),
    "timed_out": Message("The time allowed for the wait ran out. The task goes to a worker to be told so."),
    "answered": Message("A person answered, so the task can resume."),
    "cleared_while_running": Message("Someone cleared the task while it was running."),
    "process_stopped": Message("The old process has stopped, so the task can start afresh."),
    "restored": Message("The task is back in the DAG."),
    "cleared": Message("Someone cleared the task so that it runs again."),
    "marked": Message("Someone marked the task as success or failed by hand."),
    "removed": Message("The task was taken out of the DAG."),
    "dagrun_timeout": Message("The DAG run passed its `dagrun_timeout`, so unfinished tasks are skipped."),
}

_ROWS = {row[:3]: row for row in reversed(TRANSITIONS)}


def transition(source: TaskInstanceState, target: TaskInstanceState, actor: str) -> Transition:
    """The row of the table behind a recorded change; the most specific, if several fit."""
    return _ROWS[source, target, actor]
