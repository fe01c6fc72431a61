"""Run the ``on_*_callback`` of tasks and DAGs. A callback that raises changes no state."""

from typing import TYPE_CHECKING, Any

from deferlab.engine.execution.context import build_context
from deferlab.engine.execution.task_log import TaskLog
from deferlab.engine.task_instance import TaskInstance
from deferlab.engine.transitions import SCHEDULER
from deferlab.events import STATE
from deferlab.machine.clock import Process, Shutdown
from deferlab.machine.isolation.memory import Memory, Snapshot
from deferlab.machine.owner import Note, Owner
from deferlab.messages import Message
from deferlab.sdk.definitions.arguments import as_list
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.releases import Release
from deferlab.sdk.runtime import Context
from deferlab.sdk.states import FAILED, FINISHED, REMOVED, SKIPPED, SUCCESS, UP_FOR_RETRY, TaskInstanceState

if TYPE_CHECKING:
    from deferlab.engine.dag_run import DagRun

_CALLBACK_FOR = {
    SUCCESS: "on_success_callback",
    FAILED: "on_failure_callback",
    UP_FOR_RETRY: "on_retry_callback",
    SKIPPED: "on_skipped_callback",
}


def run_callbacks(callbacks: Any, context: Context, task_log: Owner) -> None:
    """Call one function, or each of a list, with `context`. An error is logged, and the rest still run."""
    for callback in as_list(callbacks):
        try:
            callback(context)
        except Shutdown:
            raise
        except BaseException as error:
            task_log.log("ERROR", f"Failed to run task callback: {error!r}")
        if isinstance(task_log, TaskLog) and (reached := task_log.forgive()):
            message = Message("A callback was run only as far as this: {name}.", name=reached.what)
            task_log.add_note(Note("warning", "unscripted-callback", message))


def callbacks_for(task: BaseOperator, state: TaskInstanceState, release: Release) -> list[Any]:
    """The task's callbacks for a try that ends in `state`."""
    callbacks = as_list(getattr(task, _CALLBACK_FOR[state]))
    if state is SKIPPED and release.skip_calls_success_callback:
        callbacks += as_list(task.on_success_callback)
    return callbacks


def run_callbacks_without_worker(ti: TaskInstance) -> None:
    """Run the callbacks of a try that failed with no worker. In Airflow the DAG processor does this."""
    if callbacks := getattr(ti.task, _CALLBACK_FOR[ti.state]):
        _run_in_new_process(callbacks, ti, build_context(ti, ti.task))


def run_dag_callbacks(run: "DagRun", reason: str) -> None:
    """Run the DAG's callbacks for a run that has just ended. They get a task's context, and the `reason`."""
    succeeded = run.state == "success"
    callbacks = run.dag.on_success_callback if succeeded else run.dag.on_failure_callback
    tis = [ti for ti in run.tis.values() if ti.state is not REMOVED]
    if not (callbacks and tis):
        return
    ti = _deciding_task(run, reason) if run.deployment.release.dag_callback_gets_deciding_task else tis[-1]
    context = build_context(ti, ti.task) if ti else {"dag": run.dag, "run_id": run.run_id}
    _run_in_new_process(callbacks, ti or tis[-1], context | {"reason": reason})


def _deciding_task(run: "DagRun", reason: str) -> TaskInstance | None:
    """The last task to succeed or to fail, or after a timeout the last to start of those unfinished."""
    if reason == "timed_out":
        unfinished = (ti for ti in run.tis.values() if ti.state not in FINISHED)
        return max(unfinished, key=lambda ti: ti.try_started_at or -1)
    if reason == "all_tasks_deadlocked":  # one that waits, although a task before it has ended
        waiting = (ti for ti in run.tis.values() if ti.state not in FINISHED)
        return next((ti for ti in waiting if ti.finished_upstream.total()), None)
    wanted = SUCCESS if reason == "success" else FAILED
    candidates = {ti.index: ti for ti in run.tis.values() if ti.state is wanted}
    latest_first = reversed(run.deployment.events if candidates else [])
    return next(
        (candidates[i] for _, i, kind, _, _ in latest_first if kind == STATE and i in candidates), None
    )


def _run_in_new_process(callbacks: Any, ti: TaskInstance, context: Context) -> None:
    memory = Memory()
    task_log = TaskLog(ti, SCHEDULER)
    snapshot = Snapshot(object, {"callbacks": callbacks}, ti.deployment.fresh_objects.reaches)
    fresh = snapshot.restore(memory)["callbacks"]
    Process(ti.deployment.clock, lambda: run_callbacks(fresh, context, task_log), task_log, memory)
