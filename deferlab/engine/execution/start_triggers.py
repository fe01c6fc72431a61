"""The arguments with which the scheduler defers a task that has ``start_from_trigger``."""

from dataclasses import dataclass, field

from deferlab.engine.task_instance import TaskInstance
from deferlab.machine.owner import Note
from deferlab.messages import Message
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.trigger import StartTriggerArgs


@dataclass
class StockStartTriggerArgs(StartTriggerArgs):
    """Those of a stock sensor. Airflow 2 keeps them on its class, which `holder` names."""

    holder: str = field(kw_only=True, repr=False)


def start_trigger_args_of(ti: TaskInstance) -> StartTriggerArgs:
    """The task's own, unless a later sensor of its file has overwritten them."""
    task = ti.task
    assert task.start_trigger_args
    if not (ti.deployment.release.stock_sensors_share_start_trigger_args and _holder(task)):
        return task.start_trigger_args
    in_file = (dag for dag in reversed(ti.deployment.dags.values()) if dag.fileloc == task.dag.fileloc)
    last = next((t for dag in in_file for t in reversed(dag.tasks) if _holder(t) == _holder(task)), task)
    assert last.start_trigger_args
    if last.start_trigger_args != task.start_trigger_args:
        message = Message(
            "In Airflow 2.11, each {sensor} of a file with start_from_trigger=True waits for what the last"
            " one waits for. Here that is {task}. Turn start_from_trigger off.",
            sensor=_holder(task),
            task=last.task_id,
        )
        ti.worker_log.add_note(Note("warning", "shared-start-trigger", message))
    return last.start_trigger_args


def _holder(task: BaseOperator) -> str | None:
    args = task.start_trigger_args
    return args.holder if isinstance(args, StockStartTriggerArgs) else None
