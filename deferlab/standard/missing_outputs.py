"""Mark a sensor that may have waited in vain only because an earlier task's work was not really done."""

from deferlab.engine.deployment import Deployment
from deferlab.engine.task_instance import TaskInstance
from deferlab.events import EXPIRED
from deferlab.machine.owner import Note
from deferlab.messages import Message, some_of
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.states import FINISHED, SUCCESS
from deferlab.standard.asset_sensor import AssetEventSensor
from deferlab.standard.calendar import DayOfWeekSensor
from deferlab.standard.external import ExternalTaskSensor
from deferlab.standard.stand_ins import CODE_REPLACED
from deferlab.standard.subdag import SubDagOperator
from deferlab.standard.temporal import DateTimeSensor, TimeDeltaSensor, TimeSensor, WaitSensor

_NOT_DONE = {*CODE_REPLACED, "bash-command"}
_WATCH_TIME_OR_AIRFLOW = (
    DateTimeSensor,
    TimeDeltaSensor,
    TimeSensor,
    WaitSensor,
    DayOfWeekSensor,
    ExternalTaskSensor,
    SubDagOperator,
    AssetEventSensor,
)


def mark_waits_for_missing_outputs(deployment: Deployment) -> None:
    """After a simulation: note it on each such sensor that timed out or is still waiting."""
    sensors = [ti for ti in deployment.tis if _is_unanswered_sensor(ti)]
    not_done = {
        (ti.run, ti.task.task_id)
        for ti in deployment.tis
        if _is_replaced(ti) and not isinstance(ti.task, BaseSensorOperator)
    }
    if not (sensors and not_done):
        return
    expired = {index for _, index, kind, *_ in deployment.events if kind is EXPIRED}
    for ti in sensors:
        if ti.index in expired or ti.state not in FINISHED:
            before = ti.task.get_flat_relative_ids(upstream=True)
            if names := sorted(name for name in before if (ti.run, name) in not_done):
                message = Message(
                    "An earlier task was not really run, so it made nothing ({name}). If the sensor waits for"
                    " that task's output, bring it with --arrive or a World.",
                    name=some_of(names),
                )
                ti.worker_log.add_note(Note("assumed", "missing-output", message))


def _is_replaced(ti: TaskInstance) -> bool:
    return not _NOT_DONE.isdisjoint(ti.notes)


def _is_unanswered_sensor(ti: TaskInstance) -> bool:
    return (
        ti.state is not SUCCESS
        and ti.try_number > 0
        and isinstance(ti.task, BaseSensorOperator)
        and not isinstance(ti.task, _WATCH_TIME_OR_AIRFLOW)
        and not _is_replaced(ti)
    )
