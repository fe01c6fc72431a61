"""Stop a task's process from outside, with SIGTERM and then SIGKILL.

In Airflow 3 a supervisor process watches each task's process. It stops one that has outlived its
`execution_timeout` by catching the exception, and one whose callbacks take too long.
"""

from typing import TYPE_CHECKING

from deferlab.engine import settings
from deferlab.engine.execution.callbacks import run_callbacks
from deferlab.machine.clock import Process
from deferlab.sdk.exceptions import AirflowTaskTerminated

if TYPE_CHECKING:
    from deferlab.engine.worker import Execution


def send_signals(execution: "Execution", delay: float, grace: float) -> None:
    """Send SIGTERM after `delay` seconds, and SIGKILL `grace` seconds later, unless the process has gone."""
    task_log = execution.ti.worker_log

    def handle_sigterm() -> None:
        if execution.context is not None:
            run_callbacks(lambda _: execution.task.on_kill(), execution.context, task_log)
            if execution.deployment.release.sigterm_raises:
                execution.process.interrupt(AirflowTaskTerminated("Task received SIGTERM signal"))

    Process(execution.clock, handle_sigterm, task_log, execution.process.memory, delay)
    execution.clock.call_later(delay + grace, lambda: execution.kill(reported=True))


def enforce_execution_timeout(execution: "Execution") -> None:
    """`execution_timeout` has just passed. Stop the process if its try has not ended a minute from now."""

    def check() -> None:
        if execution.has_task and not execution.try_has_ended:
            _stop(execution, "The task is still running after its execution_timeout.", grace)

    grace = execution.deployment.config.killed_task_cleanup_time
    if execution.deployment.release.has_supervisor:
        execution.clock.call_later(grace, check)


def limit_callbacks(execution: "Execution") -> None:
    """The try has just ended. Stop the process if its callbacks run past `task_success_overtime`."""

    def check() -> None:
        if execution.context is not None:
            _stop(execution, "Its callbacks have run past task_success_overtime.", settings.OVERTIME_CLEANUP)

    if execution.deployment.release.has_supervisor:
        execution.clock.call_later(execution.deployment.config.task_success_overtime, check)


def _stop(execution: "Execution", reason: str, grace: float) -> None:
    execution.ti.worker_log.log("ERROR", f"{reason} The supervisor stops the process.")
    send_signals(execution, 0, grace)
