"""Run the ``on_*_callback`` of tasks and DAGs. A callback that raises changes no state."""

from typing import TYPE_CHECKING, Any

from deferlab.engine.execution.context import build_context
from deferlab.engine.execution.task_log import TaskLog
from deferlab.engine.task_instance import TaskInstance
from deferlab.engine.transitions import SCHEDULER
from deferlab.machine.clock import Process, Shutdown
from deferlab.machine.isolation.memory import Memory, Snapshot
from deferlab.machine.owner import Owner
from deferlab.sdk.definitions.arguments import as_list
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.states import FAILED, SKIPPED, SUCCESS, UP_FOR_RETRY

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


def run_callbacks_on_worker(
    ti: TaskInstance, task: BaseOperator, context: Context, ending: BaseException | None
) -> None:
    """Run the callbacks for the state that an execution has just reached. Waiting states have none."""
    if ti.state not in _CALLBACK_FOR:
        return
    names = [_CALLBACK_FOR[ti.state]]
    if ti.state is SKIPPED and ti.deployment.release.skip_calls_success_callback:
        names.append(_CALLBACK_FOR[SUCCESS])
    if ti.failure:
        context["exception"] = ending
    for name in names:
        if callbacks := getattr(task, name):
            run_callbacks(callbacks, context, ti.worker_log)


def run_callbacks_without_worker(ti: TaskInstance) -> None:
    """Run the callbacks of a try that failed with no worker. In Airflow the DAG processor does this."""
    _run_in_new_process(getattr(ti.task, _CALLBACK_FOR[ti.state]), ti)


def run_dag_callbacks(run: "DagRun") -> None:
    """Run the DAG's callbacks for a run that has ended. They get the context of its last task."""
    callbacks = run.dag.on_success_callback if run.state == "success" else run.dag.on_failure_callback
    if callbacks and run.tis:
        _run_in_new_process(callbacks, next(reversed(run.tis.values())))


def _run_in_new_process(callbacks: Any, ti: TaskInstance) -> None:
    if callbacks:
        memory = Memory()
        task_log = TaskLog(ti, SCHEDULER)
        snapshot = Snapshot(object, {"callbacks": callbacks}, ti.deployment.fresh_objects.reaches)
        fresh = snapshot.restore(memory)["callbacks"]
        context = build_context(ti, ti.task)
        Process(ti.deployment.clock, lambda: run_callbacks(fresh, context, task_log), task_log, memory)
