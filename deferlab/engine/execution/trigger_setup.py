"""What a triggerer gives a trigger before it runs: a view of its task, and rendered arguments.

A triggerer parses no DAG file. In Airflow 3 a trigger's `task_instance` is a plain record, with no XComs and
no operator, unless the task starts from its trigger.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from uuid import UUID

from deferlab.engine.execution.context import build_context
from deferlab.engine.execution.runtime_ti import RuntimeTaskInstance
from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk.definitions.templating import Renderer
from deferlab.sdk.trigger import BaseTrigger

if TYPE_CHECKING:
    from deferlab.engine.triggerer import TriggerRow


class NeverAnswered(BaseException):
    """The trigger has sent a request that the real triggerer drops, so it would wait for ever."""


@dataclass
class TaskInstanceDTO:
    """All that a trigger knows of its task in Airflow 3."""

    id: UUID
    dag_id: str
    task_id: str
    run_id: str
    try_number: int
    map_index: int
    pool_slots: int
    priority_weight: int
    queue: str
    hostname: str


class _StartedFromTrigger(RuntimeTaskInstance):
    def xcom_pull(self, *args: Any, **kwargs: Any) -> Any:
        if "map_indexes" in kwargs:
            return super().xcom_pull(*args, **kwargs)
        message = Message(
            "Airflow's triggerer never answers an xcom_pull that has no map_indexes, so this task stays"
            " deferred. Give map_indexes=-1, or do not start from the trigger."
        )
        notes.note("warning", "xcom-pull-hangs", message)
        raise NeverAnswered


def attach_to_task(trigger: BaseTrigger, row: "TriggerRow") -> None:
    """Set the trigger's attributes as the release's triggerer does.

    :raises NeverAnswered: if a template pulls an XCom in a way that hangs.
    """
    ti = row.ti
    task = ti.task
    release = ti.deployment.release
    view = RuntimeTaskInstance(ti, task)
    trigger.trigger_id = row.number
    vars(trigger)["triggerer_job_id"] = 1
    timeout_after = ti.deployment.date_at(row.deadline) if row.deadline < math.inf else None
    if release.tasks_use_database:
        vars(view).update(task=None, trigger_timeout=timeout_after, trigger_id=row.number)  # the row alone
        trigger.task_instance = view
        return
    vars(trigger).update(task_id=view.task_id, timeout_after=timeout_after)
    if not task.start_from_trigger:
        vars(trigger).setdefault("task", None)
        trigger.task_instance = TaskInstanceDTO(
            *(UUID(int=ti.index), view.dag_id, view.task_id, view.run_id, view.try_number, view.map_index),
            *(task.pool_slots, ti.priority, task.queue, view.hostname),
        )
        return
    vars(trigger).setdefault("task", task)
    trigger.task_instance = _StartedFromTrigger(ti, task)
    arguments = (task.start_trigger_args and task.start_trigger_args.trigger_kwargs) or {}
    fields = [name for name in task.template_fields if name in arguments and hasattr(trigger, name)]
    if fields and release.triggerer_renders_templates:
        context = build_context(ti, task) | dict.fromkeys(("ti", "task_instance"), trigger.task_instance)
        renderer = Renderer(None)  # it lacks the DAG's own macros, filters and Jinja settings
        for name in fields:
            setattr(trigger, name, renderer.render(getattr(trigger, name), task, context))
