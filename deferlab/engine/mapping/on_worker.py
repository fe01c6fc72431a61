"""The worker's side of dynamic task mapping."""

from copy import deepcopy
from datetime import timedelta
from typing import Any

from deferlab.engine.task_instance import TaskInstance
from deferlab.machine import notes
from deferlab.machine.isolation.plaindata import try_freezing
from deferlab.messages import Message
from deferlab.sdk.definitions import templating
from deferlab.sdk.definitions.params import param_values
from deferlab.sdk.definitions.placeholders import Placeholder
from deferlab.sdk.definitions.xcom_arg import not_mappable, references
from deferlab.sdk.exceptions import (
    AirflowRuntimeError,
    UnmappableXComLengthPushed,
    UnmappableXComTypePushed,
    XComForMappingNotPushed,
)
from deferlab.sdk.mapping import inputs
from deferlab.sdk.mapping.operators import constructors_of, unmap
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context

# Beside numbers, the mapped arguments that analyses read. Other text is not kept, as it may be secret.
_NAMED_OPTIONS = ("mode", "allowed_states", "failed_states", "skipped_states", "external_task_group_id")


def other_code_of(task: BaseOperator) -> list[Any]:
    """The user's code that a mapped task runs beside its methods: ``__init__``, and functions of `map`."""
    mapped = references(task.expand_input)
    return constructors_of(type(task)) + [each for one in mapped for each in getattr(one, "functions", ())]


def shared_attributes(task: BaseOperator) -> tuple[str, ...]:
    """Lists of mere data are not copied for each of their instances: `unmap` copies the one item."""
    frozen = try_freezing(task.expand_input)
    return ("expand_input",) if frozen and not frozen.references else ()


def build_instance(ti: TaskInstance, task: BaseOperator, context: Context) -> None:
    """Build a mapped instance's operator, in place of the sample that its process began with."""
    try:
        mapped = unmap(task, ti.task, context)
    except Exception:
        if ti.deployment.release.callbacks_need_unmapped_task:
            vars(task).update(on_failure_callback=None, on_retry_callback=None)
        raise
    ti.mapped_options = {
        name: deepcopy(value)
        for name in mapped & vars(task).keys()
        if isinstance(value := vars(task)[name], float | int | timedelta) or name in _NAMED_OPTIONS
    }
    if task.params:
        context["params"] = deepcopy(param_values(ti.run.dag.params | task.params | ti.run.conf))


def check_mappable(ti: TaskInstance, result: Any) -> None:
    """Raise if other tasks expand over the result of this one, and cannot do so over `result`."""
    plan = ti.run.series.mapping_plan
    if not plan or ti.task.is_mapped or ti.task.task_id not in plan.dependants:
        return
    if isinstance(result, Placeholder):
        return
    if result is None:
        if "takes" in ti.notes or "unscripted" in ti.notes:
            return
        if "stand-in" in ti.notes:
            if ti.deployment.settings.assume:
                return
            notes.refuse(f"mapping over the result of {ti.task.task_type} (expand)")
        raise XComForMappingNotPushed(Message("Other tasks expand over this one's result, but it has none."))
    if not inputs.is_mappable(result):
        raise UnmappableXComTypePushed(not_mappable(result))
    if len(result) > (limit := ti.deployment.config.max_map_length):
        kind = UnmappableXComLengthPushed if ti.deployment.release.tasks_use_database else AirflowRuntimeError
        raise kind(
            Message(
                "The result has {count} items to expand over, and max_map_length is {limit}.",
                count=len(result),
                limit=limit,
            )
        )


def render_map_index(task: BaseOperator, context: Context) -> None:
    """Render `map_index_template`, the instance's label in Airflow's UI. An error in it fails the try."""
    if (template := context.get("map_index_template")) is not None:
        context["ti"].rendered_map_index = str(templating.render(template, task, context))
