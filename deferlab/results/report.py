"""Turn a deployment that has stopped into its immutable record."""

from itertools import islice
from types import MappingProxyType
from typing import TYPE_CHECKING

from deferlab.engine.assets.watchers import WatcherLog
from deferlab.engine.execution.task_log import TaskLog, note_applies
from deferlab.engine.mapping.numbering import renumber
from deferlab.engine.mapping.plan import mapped_group_of
from deferlab.engine.settings import START
from deferlab.engine.task_instance import TaskInstance
from deferlab.events import ASSET
from deferlab.machine.clock import TICKS
from deferlab.machine.limits import Overrun, stop_message
from deferlab.machine.owner import Note
from deferlab.machine.usercode import Location, innermost, suspended_at
from deferlab.messages import Message
from deferlab.results.record import DagRunRecord, History, Record, TaskRun
from deferlab.results.secrets import without_secrets
from deferlab.sdk.states import FINISHED, NONE

if TYPE_CHECKING:
    from deferlab.engine.dag_run import DagRun
    from deferlab.engine.deployment import Deployment


def report(deployment: "Deployment") -> Record:
    """The record of everything that the deployment did, with a note first if a limit stopped it."""
    renumber(deployment)
    clock = deployment.clock
    settings = deployment.settings
    unfinished = [ti for ti in deployment.tis if ti.state not in FINISHED]
    overrun = clock.overrun
    if unfinished and not overrun and clock.heap and settings.until is None:
        overrun = Overrun("days")
    history = History(settings.start, _duration(deployment, bool(unfinished)), tuple(deployment.events))
    runs = tuple(
        DagRunRecord(
            run.dag_id,
            run.run_id,
            run.state,
            run.run_type,
            run.logical_date,
            run.started_at,
            run.ended_at,
            MappingProxyType(_task_runs(run, history)),
            tuple(event.update for event in run.asset_events),
            run.partition.key if run.partition else None,
            run.is_only_sought,
        )
        for run in deployment.planner.all
    )
    stop_note = _stop_note(deployment, overrun, unfinished) if overrun else None
    notes = [stop_note] if stop_note else []
    of_dags = {id(note): note for dag in deployment.dags.values() for note in dag.notes}  # DAGs share some
    notes += [note for note in of_dags.values() if note_applies(note, settings.release)]
    notes += [] if overrun else deployment.assets.notes()
    notes += [*deployment.notes, *(note for ti in deployment.tis for note in ti.notes.values())]
    return without_secrets(Record(settings, runs, tuple(notes), history), deployment.installation.secrets)


def _duration(deployment: "Deployment", unfinished: bool) -> float:
    """How many virtual seconds the record covers."""
    clock = deployment.clock
    if unfinished and not clock.overrun and (clock.heap or deployment.settings.until):
        return deployment.horizon
    # A poke is recorded when it ends but dated when it began, so the last event need not be the latest.
    shown = (at for at, task, kind, *_ in reversed(deployment.events) if task is not None or kind == ASSET)
    last = max(islice(shown, 1000), default=0) / TICKS
    if clock.overrun:
        return max(last, clock.now)
    return round(last * 1.25 + 60) if unfinished else last  # show a little of a wait that nothing will end


def _task_runs(run: "DagRun", history: History) -> dict[str, TaskRun]:
    shared: dict[str, tuple[int, ...]] = {}  # outside a mapped group, all instances wait for the same ones

    def upstream(ti: TaskInstance) -> tuple[int, ...]:
        task = ti.task
        if not run.expansion:
            return tuple([parent.index for parent in ti.upstream])
        if task.task_id not in shared or mapped_group_of(task):
            parents = (run.expansion.relevant(ti, name) for name in sorted(task.upstream_task_ids))
            shared[task.task_id] = tuple(parent.index for instances in parents for parent in instances)
        return shared[task.task_id]

    return {ti.name: _task_run(ti, upstream(ti), history) for ti in run.in_order()}


def _task_run(ti: TaskInstance, upstream: tuple[int, ...], history: History) -> TaskRun:
    task = ti.task
    return TaskRun(
        dag_id=ti.run.dag_id,
        run_id=ti.run.run_id,
        run_key=f"assets {ti.run.asset_number}" if ti.run.asset_events else ti.run.run_id,
        task_id=task.task_id,
        state=ti.state,
        try_number=ti.try_number,
        failure=ti.failure,
        index=ti.index,
        operator=task.task_type,
        mode=ti.mapped_options.get("mode", _mode(task)) if hasattr(task, "poke") else None,
        location=task.defined_at,
        upstream=upstream,
        trigger_rule=task.trigger_rule,
        priority=ti.priority,
        claims=tuple([(usage.limit, weight) for usage, weight in ti.claims]),
        xcoms=MappingProxyType(dict(ti.xcoms)),
        notes=tuple(ti.notes.values()),
        history=history,
        map_index=ti.map_index,
        mapped_options=MappingProxyType(ti.mapped_options),
        zone=ti.run.dag.timezone if ti.run.series.calendar or history.start != START else None,
    )


def _stop_note(deployment: "Deployment", overrun: Overrun, unfinished: list[TaskInstance]) -> Note | None:
    """Say which limit stopped the simulation, at which task and on which line."""
    owner = overrun.owner or (deployment.clock.process and deployment.clock.process.owner)
    ti = (
        owner.ti
        if isinstance(owner, TaskLog)
        else max(unfinished or deployment.tis, key=_activity, default=None)
    )
    location = overrun.location or (_waiting_at(ti) if ti else None)
    name = ti.name if ti else "-"
    if isinstance(owner, WatcherLog):
        ti = None
        name = owner.name
        location = overrun.location or owner.location
    message = stop_message(deployment.settings.limits, overrun.limit, name, location)
    if message and overrun.abandoned:
        message = Message(
            "{message} That code is blocked inside C, where Python cannot stop it, so it runs on in the"
            " background. In a notebook, restart the kernel to end it.",
            message=message,
        )
    return Note("stopped", overrun.limit, message, location, ti.index if ti else None) if message else None


def _activity(ti: TaskInstance) -> tuple[int, bool]:
    """A sort key: the task that has waited most often is the likeliest cause of a stop."""
    return ti.worker_log.steps + ti.triggerer_log.steps, ti.state is not NONE


def _waiting_at(ti: TaskInstance) -> Location | None:
    """The line at which the task's trigger or process is paused, or else the line that made the task."""
    if ti.trigger and ti.trigger.running:
        return suspended_at(ti.trigger.running.events) or ti.task.defined_at
    frame = ti.execution.process.parked_frame() if ti.execution else None
    return innermost(frame) or ti.task.defined_at


def _mode(sensor: object) -> str | None:
    """How the sensor waits. A subclass may override `reschedule`, or have modes of its own."""
    if not hasattr(sensor, "mode"):
        return None
    return "reschedule" if getattr(sensor, "reschedule", False) else "poke"
