"""Mark a task that may have waited in vain only because an earlier task's work was not really done."""

from bisect import insort
from collections import defaultdict

from deferlab.engine.dag_run import DagRun
from deferlab.engine.deployment import Deployment
from deferlab.engine.task_instance import TaskInstance
from deferlab.events import EXPIRED, STATE, TRY, Deferral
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
    """After a simulation: note it on each such task that timed out, gave up or is still waiting."""
    not_done = {
        ti.index: ti
        for ti in deployment.tis
        if _is_replaced(ti) and not isinstance(ti.task, BaseSensorOperator)
    }
    if not not_done:
        return
    branches = {ti.skipped_by for ti in deployment.tis}
    lacking = {ti.index for ti in deployment.tis if _went_without(ti, has_skipped_others=ti in branches)}
    unanswered = {
        ti.index: ti
        for ti in deployment.tis
        if (ti.state is not SUCCESS or ti.index in lacking) and ti.try_number > 0 and not _is_replaced(ti)
    }
    if not unanswered:
        return
    makers = _Makers()
    at_end: dict[int, str] = {}  # the makers when each task's wait ended
    deferrals: dict[int | None, Deferral] = {}
    for _, index, kind, _, value in deployment.events:
        if kind is TRY and index in not_done:
            makers.add(not_done[index])
        elif index in unanswered and (
            kind is EXPIRED or (kind is STATE and value in FINISHED and index in lacking)
        ):
            at_end[index] = makers.likeliest_for(unanswered[index])
        elif isinstance(value, Deferral):
            deferrals[index] = value
    for index, ti in unanswered.items():
        if not (index in lacking or _watches_the_world(ti, deferrals.get(index))):
            continue
        if names := at_end.get(index) if ti.state in FINISHED else makers.likeliest_for(ti):
            message = Message(
                "An earlier task was not really run, so it made nothing ({name}). If the wait is for"
                " that task's output, bring it with --arrive or a World.",
                name=names,
            )
            ti.worker_log.add_note(Note("assumed", MISSING_OUTPUT, message))


class _Makers:
    """The names of tasks that were not really run. They are kept in order, since many waits may ask."""

    def __init__(self) -> None:
        self._names: defaultdict[DagRun | None, list[str]] = defaultdict(list)  # under None, of all runs
        self._added: set[tuple[DagRun | None, str]] = set()

    def add(self, ti: TaskInstance) -> None:
        """Count a task that has begun."""
        for run, name in (ti.run, ti.task.task_id), (None, f"{ti.run.dag_id}.{ti.task.task_id}"):
            if (run, name) not in self._added:
                self._added.add((run, name))
                insort(self._names[run], name)

    def likeliest_for(self, ti: TaskInstance) -> str:
        """Any task may make what another waits for. Name those upstream, or else of its run, or else all."""
        before = ti.task.get_flat_relative_ids(upstream=True)
        upstream = sorted(name for name in before if (ti.run, name) in self._added)
        return some_of(upstream or self._names[ti.run] or self._names[None])


def _is_replaced(ti: TaskInstance) -> bool:
    return not _NOT_DONE.isdisjoint(ti.notes)


def _went_without(ti: TaskInstance, *, has_skipped_others: bool) -> bool:
    """Whether a file or an object that its code did not find may have decided how or when it ended."""
    if ti.state is SUCCESS and not has_skipped_others:
        return any(first < last for first, last in ti.not_found.values())  # it polled, and gave up
    return bool(ti.not_found or (ti.failure and ti.failure.name == "FileNotFoundError"))


def _watches_the_world(ti: TaskInstance, last: Deferral | None) -> bool:
    """A sensor is judged by its class, and the user's own operator by the trigger of its last deferral."""
    if isinstance(ti.task, BaseSensorOperator):
        return not isinstance(ti.task, _WATCH_TIME_OR_AIRFLOW)
    return bool(
        last and is_users(type(ti.task)) and not last.classpath.endswith(_TRIGGERS_ON_TIME_OR_AIRFLOW)
    )
