"""Why a run that is scheduled on assets has not been created yet."""

from operator import attrgetter

from deferlab import events
from deferlab.analysis import facts
from deferlab.analysis.why.moment import Moment, Reason, Reasons
from deferlab.durations import format_duration
from deferlab.engine.schedules.on_assets import asset_schedule_of
from deferlab.events import AssetUpdate
from deferlab.messages import Message


def before_run(now: Moment, runs_ahead: list[str]) -> Reasons:
    """Say which of the run's asset events are still to come, or why those that came have to wait.

    :param runs_ahead: the DAG's active runs, if they use up `max_active_runs`.
    """
    started_by = facts.dag_run_of(now.run, now.task).asset_events
    dag = now.operator.dag
    schedule = asset_schedule_of(dag)
    if not (started_by and schedule):
        return
    part_of = attrgetter("asset", "partition_key")
    arrived = {part_of(event) for event in started_by if event.at <= now.at}
    firsts = {part_of(event): event for event in reversed(started_by) if part_of(event) not in arrived}
    if firsts:
        message = Message(
            "Its DAG is scheduled on {condition}, and holds no slot while it waits. Still to come: {events}.",
            condition=schedule.asset_condition.label,
            events=facts.listed(map(described, reversed(firsts.values()))),
        )
        yield Reason("asset-events", message)
    if runs_ahead and not schedule.partitioned:  # such a run is created, and waits in the queue
        message = Message(
            "Asset events stay queued while max_active_runs={limit} is used up by: {runs}.",
            limit=dag.max_active_runs,
            runs=facts.listed(runs_ahead),
        )
        yield Reason("max-active-runs", message)


def described(event: AssetUpdate) -> str:
    """The asset, with the event's time and sender: ``orders (1h, export.write)``."""
    facts_of_it = filter(None, (format_duration(event.at), event.task or event.watcher))
    name = f"{event.asset}[{event.partition_key}]" if event.partition_key else event.asset
    return f"{name} ({', '.join(facts_of_it)})"


def watchers_running(now: Moment) -> list[str]:
    """The asset watchers that have a place on a triggerer."""
    steps = events.WATCHER.among(now.run.history.by_task.get(None, ()))
    latest = {
        step.value.watcher: step.value.phase
        for step in steps
        if step.at <= now.at and step.value.phase in ("start", "cancel", "lost")
    }
    return [name for name, phase in latest.items() if phase == "start"]
