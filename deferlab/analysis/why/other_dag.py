"""What an ExternalTaskSensor is waiting for, and why that has not happened."""

from datetime import datetime

from deferlab.analysis import facts, sought_runs
from deferlab.analysis.sought_runs import DagCalendar, calendar_of, date_of
from deferlab.analysis.why.mapping import miscounts
from deferlab.analysis.why.moment import Moment, Reason, Reasons
from deferlab.engine.schedules.on_assets import asset_schedule_of
from deferlab.engine.schedules.task_dates import left_out_of
from deferlab.events import Sought
from deferlab.messages import Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.states import FINISHED
from deferlab.standard.workflow_trigger import lacks_group


def other_dag(now: Moment, sought: Sought) -> Reasons:
    """Say what is missing: the DAG, a task, a run with that date, or the right state."""
    dag = next((dag for dag in now.run.dags if dag.dag_id == sought.dag_id), None)
    if dag is None:
        message = Message(
            "It watches the DAG {dag}, which is not in this simulation. Give its file too.", dag=sought.dag_id
        )
        yield Reason("unknown-dag", message)
    elif unknown := [name for name in sought.task_ids if not dag.has_task(name)]:
        message = Message(
            "It watches {task}, but the tasks of {dag} are: {known}.",
            task=facts.listed(unknown),
            dag=dag.dag_id,
            known=facts.listed(dag.task_ids),
        )
        yield Reason("unknown-task", message)
    elif problem := lacks_group(dag, sought.task_group_id):
        yield Reason("unknown-task", problem)
    else:
        yield from list(_missing_runs(now, dag, sought)) or _states(now, dag, sought)
    yield from (
        Reason(note.code, note.message) for note in now.task.notes if note.code == "deferral-drops-options"
    )


def _missing_runs(now: Moment, dag: DAG, sought: Sought) -> Reasons:
    run = now.run
    dates = facts.logical_dates(run, dag.dag_id)
    missing = [date for date in sought.logical_dates if date not in dates]
    calendar = calendar_of(dag.dag_id, run.dags, run.settings)
    if calendar is None:
        if missing:
            yield _needs(dag, missing, facts.listed(dates) or "-")
            yield _no_schedule(dag)
    elif wrong := [date for date in missing if not (date.tzinfo and calendar.ticks.dated(date))]:
        yield from _off_the_schedule(now, calendar, wrong)
    elif outside := [date for date in missing if not calendar.runs.dated(date)]:
        yield _needs(dag, list(map(calendar.local, outside)), facts.listed(map(calendar.local, dates)) or "-")
        yield Reason("outside-dates", sought_runs.outside_dates(calendar, outside[0]))
    else:
        yield from _not_created(now, calendar, sought, missing)


def _needs(dag: DAG, missing: list[datetime], existing: str) -> Reason:
    message = Message(
        "It needs a run of {dag} whose logical date is exactly {sought}. The logical dates that exist:"
        " {dates}.",
        dag=dag.dag_id,
        sought=facts.listed(missing),
        dates=existing,
    )
    return Reason("logical-date", message)


def _no_schedule(dag: DAG) -> Reason:
    if asset_schedule_of(dag):
        message = Message(
            "{dag} runs on asset events, so no date of its runs is known in advance. Schedule this DAG on an"
            " asset that it updates.",
            dag=dag.dag_id,
        )
    else:
        message = Message(
            "{dag} has no repeating schedule, so such a run exists only if it is triggered with that very"
            " logical date.",
            dag=dag.dag_id,
        )
    return Reason("no-schedule", message)


def _off_the_schedule(now: Moment, other: DagCalendar, wrong: list[datetime]) -> Reasons:
    run = now.run
    nearest = [other.local(date_of(plan)) for plan in other.around(wrong[0])]
    yield _needs(other.dag, list(map(other.local, wrong)), f"{facts.listed(nearest)} …" if nearest else "-")
    own = calendar_of(now.task.dag_id, run.dags, run.settings)
    date = facts.dag_run_of(run, now.task).logical_date
    plan = own.ticks.dated(date) if own and date else None
    if own and plan and (fix := sought_runs.fix_for(now.operator, own, other, plan, wrong[0])):
        yield Reason(*fix)


def _not_created(now: Moment, other: DagCalendar, sought: Sought, missing: list[datetime]) -> Reasons:
    """All the dates are right. One of the runs may be yet to come, or the scheduler may have left it out."""
    settings = now.run.settings
    plans = sorted(filter(None, map(other.runs.dated, sought.logical_dates)))
    due = [(plan, (plan.run_after - settings.start).total_seconds()) for plan in plans]
    if due and due[-1][1] > now.at:
        message = Message(
            "It needs the run of {dag} with the logical date {date}, which is not due until {time}.",
            dag=other.dag.dag_id,
            date=other.local(date_of(due[-1][0])),
            time=now.task.format_time(due[-1][1]),
        )
        yield Reason("run-not-due", message)
    elif left_out := [
        other.local(date_of(plan))
        for plan, at in due
        if plan.logical_date in missing and (settings.backlog if at < 0 else settings.until)
    ]:
        message = Message(
            "The run of {dag} with the logical date {date} is on its schedule, but has not been created: see"
            " that DAG's max_active_runs and catchup.",
            dag=other.dag.dag_id,
            date=left_out[0],
        )
        yield Reason("run-not-created", message)


def _states(now: Moment, dag: DAG, sought: Sought) -> Reasons:
    sensor = now.operator
    watched = facts.sought_tasks(now.run, now.task)
    group = [task.task_id for task in dag.task_group_dict.get(sought.task_group_id or "", ())]
    absent = [
        name
        for date in sought.logical_dates
        for name in (*sought.task_ids, *group)
        if name in left_out_of(dag, date)
    ]
    if absent:
        message = Message(
            "It watches {task}, which start_date or end_date keeps out of that run.",
            task=facts.listed(absent),
        )
        yield Reason("left-out", message)
    if not watched:
        return
    yield Reason("watches", Message("It watches: {tasks}.", tasks=now.states_of(watched)))
    if reason := miscounts(now, watched):
        yield reason
    known = {
        state for kind in ("allowed", "failed", "skipped") for state in getattr(sensor, f"{kind}_states", ())
    }
    states = {task.state_at(now.at) for task in watched}
    if sought_runs.unaccepted_skips(now.run, now.task, now.at):
        yield Reason("allowed-states", sought_runs.accept_skips(sensor))
    elif states <= FINISHED and states - known:
        message = Message("It goes on waiting after a failure or skip unless failed_states names that state.")
        yield Reason("failed-states", message)
