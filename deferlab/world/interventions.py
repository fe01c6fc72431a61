"""What people and accidents do to a task from outside."""

from typing import Any

from deferlab.durations import format_duration
from deferlab.engine.deployment import Deployment
from deferlab.engine.execution import serialization
from deferlab.engine.task_instance import TaskInstance
from deferlab.engine.transitions import SCHEDULER, USER
from deferlab.engine.worker import Execution
from deferlab.machine.owner import Note
from deferlab.messages import Message
from deferlab.sdk.states import (
    AWAITING_INPUT,
    FINISHED,
    NONE,
    QUEUED,
    REMOVED,
    RESTARTING,
    RUNNING,
    SCHEDULED,
    UP_FOR_RETRY,
    DagRunState,
    TaskInstanceState,
)
from deferlab.world.deployment import deployment_of
from deferlab.world.questions import Question


def _reopen(ti: TaskInstance) -> None:
    """Queue the task's run again if it had ended."""
    if ti.run.state in (DagRunState.SUCCESS, DagRunState.FAILED):
        ti.deployment.run_queue.enqueue(ti.run)


def clear(ti: TaskInstance) -> None:
    """Start the task afresh, as a new try with all its retries."""
    if ti.state in (NONE, RESTARTING, REMOVED):
        return
    release = ti.deployment.release
    if ti.state is UP_FOR_RETRY and release.try_number_rises_on_failure:
        ti.max_tries = ti.try_number - 1 + ti.task.retries  # the try that it was waiting for has not begun
    elif not (ti.state is RUNNING and release.cleared_running_task_fails_its_try):
        ti.max_tries = ti.try_number + ti.task.retries
    for child in ti.downstream:
        if child.skipped_by is ti:
            child.skipped_by = None
    ti.set_state_externally(RESTARTING if ti.state is RUNNING else NONE, USER)
    if ti.state is RESTARTING and not ti.execution:  # its worker was already lost
        ti.move(NONE, SCHEDULER)
    _reopen(ti)


def mark(ti: TaskInstance, state: TaskInstanceState) -> None:
    """Declare success or failure. No retry follows and no callback runs."""
    if ti.state is not state:
        was_finished = ti.state in FINISHED
        ti.set_state_externally(state, USER)
        if was_finished:
            _reopen(ti)


def remove(ti: TaskInstance) -> None:
    """The task has gone from the DAG file. A run that has ended keeps it."""
    if ti.state is not REMOVED and ti.run.ended_at is None:
        ti.set_state_externally(REMOVED, SCHEDULER)


def restore(ti: TaskInstance) -> None:
    """The task is back in the DAG file. A run that has ended leaves it removed."""
    if ti.state is REMOVED and ti.run.ended_at is None:
        ti.move(NONE, SCHEDULER)


def answer(ti: TaskInstance, chosen: list[str], filled: dict[str, Any]) -> None:
    """Resume the task with a person's answer. One that Airflow would turn down only leaves a warning."""
    deployment = ti.deployment
    now = ti.deployment.clock.now
    question = deployment_of(ti).questions.get(ti)
    question = question or Question(chosen, None, True, filled)  # the task raised TaskAwaitingInput itself
    objection = question.objection_to(chosen, filled)
    if ti.state is not AWAITING_INPUT:
        objection = Message("The task was in the state {state}, not awaiting_input.", state=ti.state)
    if objection or not ti.resume:
        message = Message(
            "The answer at {time} had no effect. {reason}", time=format_duration(now), reason=objection
        )
        ti.worker_log.add_note(Note("warning", "answer-refused", message))
        return
    event = question.answer(chosen, deployment.date_at(now), {"id": "admin", "name": "admin"}, filled)
    method_name, kwargs = ti.resume
    ti.resume = (method_name, kwargs | {"event": serialization.store(event)})
    ti.move(SCHEDULED, USER)


def lose_worker(ti: TaskInstance) -> None:
    """The worker's machine vanishes. A running task keeps its slot until its heartbeat is missed."""
    deployment = ti.deployment
    if ti.execution:
        ti.execution.kill()
    if ti.state is QUEUED:
        deployment.scheduler.fail_without_worker(ti, retry=True)
    elif (
        ti.state is RUNNING
        and ti.due > deployment.clock.now + deployment.config.task_instance_heartbeat_timeout
    ):
        ti.due = deployment.clock.now + deployment.config.task_instance_heartbeat_timeout
        deployment.scheduler.request_check(ti, ti.due)


def set_workers(deployment: Deployment, *, up: bool) -> None:
    """Stop or start the workers' taking of tasks. On starting, they take every task that is queued."""
    deployment.scheduler.workers_up = up
    for ti in deployment.tis:
        if up and ti.state is QUEUED and not ti.execution:
            ti.due = float("inf")
            Execution(ti)
