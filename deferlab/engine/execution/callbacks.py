"""``on_*_callback``. A callback that raises changes nothing."""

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
    for callback in as_list(callbacks):
        try:
            callback(context)
        except Shutdown:
            raise
        except BaseException as error:
            task_log.log("ERROR", f"Failed to run task callback: {error!r}")


def call_back_on_worker(
    ti: TaskInstance, task: BaseOperator, context: Context, ending: BaseException | None
) -> None:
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


def call_back_for(ti: TaskInstance) -> None:
    """For a try that failed with no worker. Airflow's DAG processor runs the callback."""
    _call_elsewhere(getattr(ti.task, _CALLBACK_FOR[ti.state]), ti)


def call_back_for_run(run: "DagRun") -> None:
    callbacks = run.dag.on_success_callback if run.state == "success" else run.dag.on_failure_callback
    if callbacks and run.tis:
        _call_elsewhere(callbacks, next(reversed(run.tis.values())))


def _call_elsewhere(callbacks: Any, ti: TaskInstance) -> None:
    if callbacks:
        memory, task_log = Memory(), TaskLog(ti, SCHEDULER)
        fresh = Snapshot(object, {"callbacks": callbacks}, ti.deployment.fresh_objects.reaches).restore(
            memory
        )["callbacks"]
        context = build_context(ti, ti.task)
        Process(ti.deployment.clock, lambda: run_callbacks(fresh, context, task_log), task_log, memory)
