"""Keep what `execute` returned as XComs."""

from typing import Any

from deferlab.engine.execution import serialization
from deferlab.engine.mapping import on_worker
from deferlab.engine.task_instance import TaskInstance
from deferlab.messages import Message
from deferlab.sdk.definitions.placeholders import Placeholder, name_of, stop_at
from deferlab.sdk.definitions.xcom_arg import RETURN_VALUE
from deferlab.sdk.exceptions import AirflowException
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context


def push_result(ti: TaskInstance, task: BaseOperator, context: Context, result: Any) -> None:
    """Store `result` as ``return_value``, and with `multiple_outputs` each of its keys as well.

    Nothing is stored for None, or if `do_xcom_push` is off.
    """
    renders_first = ti.deployment.release.map_index_is_rendered_before_xcom
    if renders_first:
        on_worker.render_map_index(task, context)
    _store(ti, task, result)
    if not renders_first:
        on_worker.render_map_index(task, context)


def _store(ti: TaskInstance, task: BaseOperator, result: Any) -> None:
    if ti.run.expansion:
        on_worker.check_mappable(ti, result if task.do_xcom_push else None)
    if result is None or not task.do_xcom_push:
        return
    release = ti.deployment.release
    if isinstance(result, Placeholder):  # any of its keys may be asked for
        stop_at(name_of(result))
    by_key = task.multiple_outputs
    if by_key and not (isinstance(result, dict) and all(isinstance(key, str) for key in result)):
        kind = TypeError if release.bad_multiple_outputs_is_type_error else AirflowException
        raise kind(Message("multiple_outputs needs a dict with text keys as the result."))
    stored = serialization.store_xcom(result, release)
    if by_key:
        ti.xcoms.update(stored)
    ti.xcoms[RETURN_VALUE] = stored
