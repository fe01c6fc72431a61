"""Skip a task that was running when a branch directly upstream left it out.

Airflow 3's branch spares a running task. But the scheduler reads the branch's choice whenever it checks that
task's dependencies: when the task is to be rescheduled or retried, and when it asks whether the run is
deadlocked. It asks that in every loop in which nothing is ready, unless a task is deferred or has a limit.
"""

from deferlab.engine.schedules.task_dates import may_wait_for_others
from deferlab.engine.task_instance import TaskInstance
from deferlab.engine.transitions import WORKER
from deferlab.machine.owner import Note
from deferlab.messages import Message
from deferlab.sdk.states import (
    AWAITING_INPUT,
    DEFERRED,
    FINISHED,
    NONE,
    SKIPPED,
    SUCCESS,
    UP_FOR_RESCHEDULE,
    UP_FOR_RETRY,
)


def skip_when_noticed(ti: TaskInstance) -> None:
    """Look at the task in each of the scheduler's loops, until it has ended or the choice is undone."""

    def look() -> None:
        if ti.state in FINISHED or ti.state is NONE or not ti.skipped_by:
            return
        if ti.skipped_by.state is SUCCESS and _is_checked(ti):
            ti.set_state_externally(SKIPPED, WORKER)
        else:
            skip_when_noticed(ti)

    ti.deployment.clock.call_later(1, look)


def _is_checked(ti: TaskInstance) -> bool:
    if ti.state in (UP_FOR_RESCHEDULE, UP_FOR_RETRY):
        return True
    tis = ti.run.tis.values()
    if any(
        each.state in (DEFERRED, AWAITING_INPUT) or (each.state not in FINISHED and may_wait_for_others(each))
        for each in tis
    ):
        return False
    if any(each.state not in FINISHED and each.state is not NONE and not each.skipped_by for each in tis):
        message = Message(
            "This task was running when a branch left it out. While other tasks are active, whether Airflow"
            " stops it depends on the order of rows in its database."
        )
        ti.worker_log.add_note(Note("assumed", "skipped-while-running", message))
    return True
