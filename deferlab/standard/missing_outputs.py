"""Mark a task that may have waited in vain only because an earlier task's work was not really done."""

from deferlab.engine.deployment import Deployment
from deferlab.engine.task_instance import TaskInstance
from deferlab.events import EXPIRED, TRY, Deferral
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

MISSING_OUTPUT = "missing-output"  # the code of the note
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
        ti.index: ti
        for ti in deployment.tis
        if _is_replaced(ti) and not isinstance(ti.task, BaseSensorOperator)
    }
    if not (unanswered and not_done):
        return
    begun: list[TaskInstance] = []  # those of `not_done`, in the order of their first tries
    begun_at_expiry: dict[int | None, int] = {}  # how many there were at each task's last timeout
    deferrals: dict[int | None, Deferral] = {}
    for _, index, kind, _, value in deployment.events:
        if kind is TRY and index in not_done:
            begun.append(not_done.pop(index))
        elif kind is EXPIRED:
            begun_at_expiry[index] = len(begun)
        elif isinstance(value, Deferral):
            deferrals[index] = value
    for ti in unanswered:
        count = begun_at_expiry.get(ti.index, 0) if ti.state in FINISHED else len(begun)
        if count and not _is_replaced(ti) and _watches_the_world(ti, deferrals.get(ti.index)):
            message = Message(
                "An earlier task was not really run, so it made nothing ({name}). If the wait is for"
                " that task's output, bring it with --arrive or a World.",
                name=some_of(_likeliest_makers(ti, begun[:count])),
            )
            ti.worker_log.add_note(Note("assumed", MISSING_OUTPUT, message))


def _likeliest_makers(ti: TaskInstance, earlier: list[TaskInstance]) -> list[str]:
    """Any task may make what another waits for. Name those upstream, or else of its run, or else all."""
    same_run = {other.task.task_id for other in earlier if other.run is ti.run}
    upstream = same_run & ti.task.get_flat_relative_ids(upstream=True)
    return sorted(upstream or same_run or {f"{other.run.dag_id}.{other.task.task_id}" for other in earlier})


def _is_replaced(ti: TaskInstance) -> bool:
    return not _NOT_DONE.isdisjoint(ti.notes)


def _watches_the_world(ti: TaskInstance, last: Deferral | None) -> bool:
    """A sensor is judged by its class, and the user's own operator by the trigger of its last deferral."""
    if isinstance(ti.task, BaseSensorOperator):
        return not isinstance(ti.task, _WATCH_TIME_OR_AIRFLOW)
    return bool(
        last and is_users(type(ti.task)) and not last.classpath.endswith(_TRIGGERS_ON_TIME_OR_AIRFLOW)
    )
