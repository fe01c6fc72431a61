"""What each task state means. Backticks mark code."""

from deferlab.messages import Message

MEANINGS = {
    "none": Message("The task exists, but its dependencies are not met yet."),
    "scheduled": Message("The task is ready to run and waits for a free slot. It holds none yet."),
    "queued": Message("The task has been given a slot and waits for a worker to start it."),
    "running": Message(
        "A worker process is running the task's code. It holds its slot, even while it sleeps."
    ),
    "up_for_reschedule": Message(
        "The sensor is between two pokes. It has no process and no slot, and is still in the same try."
    ),
    "up_for_retry": Message(
        "A try failed and another is left. The task waits out `retry_delay` with no slot."
    ),
    "deferred": Message(
        "A trigger waits in the triggerer on the task's behalf. The task holds no worker slot, and no pool"
        " slot unless the pool has `include_deferred`."
    ),
    "awaiting_input": Message("The task waits for a person's answer, with no process and no slot."),
    "restarting": Message("The task was cleared while it ran, and its process is being stopped."),
    "success": Message("The task finished well."),
    "failed": Message("The task ended in an error, and will not be tried again."),
    "skipped": Message("The task was passed over. By default, the tasks downstream are skipped too."),
    "upstream_failed": Message("The task never ran, because a task that it depends on failed."),
    "removed": Message("The task has vanished from the DAG since the run began."),
}
