"""An ExternalTaskSensor that seeks a run which never exists, or does not accept how that run ends."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cache, partial

from deferlab import events
from deferlab.analysis import facts, sought_runs
from deferlab.analysis.checker.bounded import STEPS
from deferlab.analysis.checker.findings import Finding, Results, Rule, Unexercised
from deferlab.analysis.checker.project import Project
from deferlab.analysis.checker.rules.deferrable_switch import NOT_A_DROP_IN
from deferlab.analysis.sought_runs import DagCalendar, date_of
from deferlab.engine.schedules.lookahead import sought_by
from deferlab.engine.schedules.task_dates import left_out_of
from deferlab.engine.schedules.timetable import RunPlan
from deferlab.machine.limits import Overrun
from deferlab.messages import Message
from deferlab.results.record import TaskRun
from deferlab.sdk.dag import DAG
from deferlab.sdk.states import SUCCESS
from deferlab.standard.branching import SkipMixin
from deferlab.standard.external import ExternalTaskSensor, options_lost_by_deferring
from deferlab.standard.other_dags import guess_behind, meant_dag
from deferlab.standard.workflow_trigger import lacks_group
from deferlab.world.deployment import WorldDeployment

WRONG_UPSTREAM = Rule(
    "wrong-upstream-run",
    "operators",
    Message("The sensor waits until its timeout, although the other DAG is green."),
    Message(
        "Align the schedules, or correct execution_delta or execution_date_fn. Set failed_states and a"
        " timeout too."
    ),
)
SKIPPED_UPSTREAM = Rule(
    "skipped-upstream",
    "operators",
    WRONG_UPSTREAM.consequence,
    Message("Name the state skipped in allowed_states or skipped_states."),
)


Dates = dict[RunPlan, list[datetime]]  # the logical dates that a sensor seeks in each of its own runs


def check(project: Project) -> Results:
    """Hold the dates that each sensor seeks in a year against the other DAG's schedule."""
    dags = {dag.dag_id: dag for dag in project.dags}
    calendar_of = cache(partial(sought_runs.calendar_of, dags=project.dags, settings=project.settings))
    sample_of = cache(DagCalendar.sample)
    scheduled: dict[ExternalTaskSensor, tuple[DagCalendar, DagCalendar]] = {}
    alone: list[ExternalTaskSensor] = []
    for sensor in (task for task in project.sensors if isinstance(task, ExternalTaskSensor)):
        lost = options_lost_by_deferring(sensor, project.release)
        if lost and type(sensor).execute is ExternalTaskSensor.execute:
            finding = NOT_A_DROP_IN.error(sensor.defined_at, lost, sensor.task_id)
            yield finding._replace(fix=Message('Use mode="reschedule" in place of deferrable=True.'))
        other = dags.get(str(sensor.external_dag_id))
        if other is None:
            alone.append(sensor)
            yield from _misspelt_dag(sensor, dags.keys() - {sensor.dag_id})
        elif guess_behind(sensor, other):  # the notes on loading name the guess
            continue
        elif problem := _unknown_name(sensor, other):
            yield WRONG_UPSTREAM.error(sensor.defined_at, problem, sensor.task_id)
        elif (own := calendar_of(sensor.dag_id)) and (theirs := calendar_of(other.dag_id)):
            scheduled[sensor] = (own, theirs)
    if alone:
        yield Unexercised(
            Message(
                "{task}: the dates were not compared, since these DAGs were not given: {dags}.",
                task=facts.listed(sensor.task_id for sensor in alone),
                dags=facts.listed(sensor.external_dag_id for sensor in alone),
            )
        )
    foresight = _Foresight({sensor: sample_of(*pair) for sensor, pair in scheduled.items()})
    if scheduled:
        project.simulator.simulate(
            project.dags, replace(project.settings, until=None), None, STEPS, foresight
        )
    for sensor, dates in foresight.dates.items():
        yield from _over_a_year(sensor, *scheduled[sensor], dates)
    foreseen = {(sensor.dag_id, sensor.task_id) for sensor in foresight.dates}
    for task in project.run.tasks:
        sought = facts.last_value(task, events.SEEKS)
        if sought and sought.dag_id in dags and task.state is not SUCCESS:
            yield from _skips(project, task)
            if (task.dag_id, task.task_id) not in foreseen:
                yield from _in_one_run(project, task, sought, calendar_of(sought.dag_id))


def _misspelt_dag(sensor: ExternalTaskSensor, known: set[str]) -> Iterator[Finding]:
    if name := meant_dag(str(sensor.external_dag_id), known):
        problem = Message(
            "There is no DAG {dag} here, but there is {near}.", dag=sensor.external_dag_id, near=name
        )
        finding = WRONG_UPSTREAM.warning(sensor.defined_at, problem, sensor.task_id)
        yield finding._replace(fix=Message("Correct external_dag_id, or give that DAG's file too."))


def _unknown_name(sensor: ExternalTaskSensor, other: DAG) -> Message | None:
    for name in sensor.external_task_ids:
        if "{{" not in name and not other.has_task(name):
            return Message("DAG {dag} has no task {task!r}.", dag=other.dag_id, task=name)
    group = sensor.external_task_group_id
    return None if "{{" in str(group) else lacks_group(other, group)


class _Foresight:
    """A plugin that asks each sensor which dates it would seek in some runs, and lets no task start."""

    def __init__(self, plans: Mapping[ExternalTaskSensor, list[RunPlan]]) -> None:
        self._plans = plans
        self.dates: dict[ExternalTaskSensor, Dates] = {}  # of those for which that can be known

    def install(self, deployment: WorldDeployment) -> None:
        """Ask them all."""
        for sensor, plans in self._plans.items():
            kind = type(sensor)
            if kind.poke is not ExternalTaskSensor.poke or kind.execute is not ExternalTaskSensor.execute:
                continue  # it may seek something else
            dates = {}
            for plan in plans:
                answer = None if deployment.clock.overrun else sought_by(deployment, sensor, plan)
                if answer is None or not all(isinstance(date, datetime) for date in answer[1]):
                    break
                dates[plan] = answer[1]
            else:
                self.dates[sensor] = dates
        deployment.clock.stop(Overrun("budget"))


def _over_a_year(
    sensor: ExternalTaskSensor, own: DagCalendar, other: DagCalendar, dates: Dates
) -> Iterator[Finding]:
    if sensor.start_date or sensor.end_date:
        dates = {
            plan: each
            for plan, each in dates.items()
            if sensor.task_id not in left_out_of(own.dag, date_of(plan))
        }
    misses = [
        (plan, wrong[0])
        for plan, sought in dates.items()
        if (wrong := [date for date in sought if not (date.tzinfo and other.ticks.dated(date))])
    ]
    if not misses:
        yield from _retired(sensor, other, next(iter(dates.values()), []))
        return
    always = len(misses) == len(dates)
    branches = (task for task in sensor.get_flat_relatives(upstream=True) if isinstance(task, SkipMixin))
    if not always and (sensor.soft_fail or any(branches)):
        return  # it may be meant to wait only in the runs that do match
    plan, date = misses[0]
    problem = _needs(other.dag.dag_id, other.local(date), _nearest(other, date))
    if not always:
        problem = Message(
            "Some of its runs find theirs, but not the one that is due at {time}. {problem}",
            time=own.local(plan.run_after),
            problem=problem,
        )
    # Airflow 2's timedelta schedules may meet after all, if they were deployed on their start_date.
    may_meet = any(each.runs.depends_on_deployment and each.runs.schedule.intervals for each in (own, other))
    finding = WRONG_UPSTREAM.finding(always and not may_meet, sensor.defined_at, problem, sensor.task_id)
    fix = sought_runs.fix_for(sensor, own, other, plan, date)
    yield finding._replace(fix=fix.message) if fix else finding


def _retired(sensor: ExternalTaskSensor, other: DagCalendar, dates: list[datetime]) -> Iterator[Finding]:
    """The dates of the sensor's first run are on the schedule. But the DAG or a task may have ended."""
    tasks = [other.dag.task_dict[name] for name in sensor.external_task_ids if other.dag.has_task(name)]
    for date in dates[:1]:
        ended = [task.task_id for task in tasks if date > (other.dag.aware(task.end_date) or date)]
        if other.has_ended_by(date):
            problem = sought_runs.outside_dates(other, date)
        elif ended:
            problem = Message(
                "It watches {task}, which start_date or end_date keeps out of that run.",
                task=facts.listed(ended),
            )
        else:
            continue
        finding = WRONG_UPSTREAM.error(sensor.defined_at, problem, sensor.task_id)
        yield finding._replace(fix=Message("Remove the sensor, or give it an end_date too."))


def _in_one_run(
    project: Project, task: TaskRun, sought: events.Sought, other: DagCalendar | None
) -> Iterator[Finding]:
    """For a sensor whose dates could not be foreseen: judge those that it did seek."""
    existing = facts.logical_dates(project.run, sought.dag_id)
    for date in sought.logical_dates:
        if date not in existing and not (other and date.tzinfo and other.ticks.dated(date)):
            problem = _needs(sought.dag_id, date, _nearest(other, date) if other else existing[:2])
            yield WRONG_UPSTREAM.warning(task.location, problem, task.task_id)
            return


def _skips(project: Project, task: TaskRun) -> Iterator[Finding]:
    at = project.run.duration if task.ended_at is None else task.ended_at
    if skipped := sought_runs.unaccepted_skips(project.run, task, at):
        problem = Message(
            "All that it watches had ended, but {tasks} was skipped at {time}.",
            tasks=facts.listed(f"{other.dag_id}.{other.name}" for other in skipped),
            time=skipped[0].format_time(skipped[0].ended_at or 0),
        )
        finding = SKIPPED_UPSTREAM.warning(task.location, problem, task.task_id)
        yield finding._replace(fix=sought_runs.accept_skips(facts.operator_of(project.run, task)))


def _nearest(other: DagCalendar, date: datetime) -> list[datetime]:
    return sorted(other.local(date_of(plan)) for plan in other.around(date))


def _needs(dag_id: str, date: datetime, nearest: list[datetime]) -> Message:
    return Message(
        "It needs a run of {dag} whose logical date is exactly {sought}. The nearest are: {dates}.",
        dag=dag_id,
        sought=date,
        dates=facts.listed(nearest) or "-",
    )
