"""Mark a task that may have waited in vain only because an earlier task's work was not really done."""

from deferlab.engine.deployment import Deployment
from deferlab.engine.task_instance import TaskInstance
from deferlab.events import EXPIRED, Deferral
from deferlab.machine.isolation.plaindata import is_users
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
_TRIGGERS_ON_TIME_OR_AIRFLOW = (".DateTimeTrigger", ".DagStateTrigger", ".WorkflowTrigger")


def mark_waits_for_missing_outputs(deployment: Deployment) -> None:
    """After a simulation: note it on each such task that timed out or is still waiting."""
    unanswered = [ti for ti in deployment.tis if ti.state is not SUCCESS and ti.try_number > 0]
    not_done = {
        (ti.run, ti.task.task_id)
        for ti in deployment.tis
        if _is_replaced(ti) and not isinstance(ti.task, BaseSensorOperator)
    }
    if not (unanswered and not_done):
        return
    expired = {index for _, index, kind, *_ in deployment.events if kind is EXPIRED}
    deferrals = {index: value for _, index, _, _, value in deployment.events if isinstance(value, Deferral)}
    for ti in unanswered:
        in_vain = ti.index in expired or ti.state not in FINISHED
        if in_vain and not _is_replaced(ti) and _watches_the_world(ti, deferrals.get(ti.index)):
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


def _watches_the_world(ti: TaskInstance, last: Deferral | None) -> bool:
    """A sensor is judged by its class, and the user's own operator by the trigger of its last deferral."""
    if isinstance(ti.task, BaseSensorOperator):
        return not isinstance(ti.task, _WATCH_TIME_OR_AIRFLOW)
    return bool(
        last and is_users(type(ti.task)) and not last.classpath.endswith(_TRIGGERS_ON_TIME_OR_AIRFLOW)
    )
