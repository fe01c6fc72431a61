"""What the checks of a learner's own resume method share."""

import dis

from deferlab import events
from deferlab.course.checks import Trial, _
from deferlab.course.exercises import Miss, crash
from deferlab.machine.usercode import Failure

# Airflow raises these when it cannot call the method. A trial tolerates them for `expect_resumable`.
RESUME_ERRORS = ("AttributeError", "TypeError")


def expect_resumable(trial: Trial, task_id: str) -> None:
    """End the check if the worker met one of `RESUME_ERRORS`, with the cause if it lies in the resuming."""
    task = trial[task_id]
    operator = trial.run.dags[0].get_task(task_id)
    deferrals = task.events_of(events.DEFER)
    for error in task.events_of(events.ERROR):
        if error.actor == "worker" and error.value.name in RESUME_ERRORS:
            miss = crash(error.value, trial)
            if deferrals and (cause := _cause(error.value, operator, deferrals[-1].value.method_name)):
                wanted = _("The task defers, and resumes when its trigger fires.")
                raise Miss(miss.happened, wanted, cause, trial)
            raise miss


def _cause(failure: Failure, operator: object, method: str) -> str | None:
    if not hasattr(operator, method):
        return _(
            "`method_name` is `{method}`, but the class has no such method. Check the spelling and the"
            " indentation.",
            method=method,
        )
    if not failure.traceback and f"{method}()" in failure.message:
        return _(
            "`{method}` must take `self`, `context` and `event`. Any other parameters must match the `kwargs`"
            " given to `defer`.",
            method=method,
        )
    for step in dis.get_instructions(operator.execute):  # type: ignore[attr-defined]
        if step.opname == "STORE_ATTR" and failure.message.endswith(f"no attribute '{step.argval}'"):
            return _(
                "The task resumes on a new object, which has no `self.{name}`. Pass the value in the `kwargs`"
                " of `defer`.",
                name=step.argval,
            )
    return None
