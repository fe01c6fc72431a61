"""Why the run that an ExternalTaskSensor seeks does not exist, and what would mend that on every tick."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, tzinfo
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, NamedTuple

from deferlab.analysis import facts
from deferlab.engine.schedules.calendar import RunCalendar
from deferlab.engine.schedules.lookahead import has_fixed_offset
from deferlab.engine.schedules.timetable import RunPlan, Timetable, plain_utc
from deferlab.engine.settings import Settings
from deferlab.messages import Message
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.dag import DAG
from deferlab.sdk.states import FINISHED, SKIPPED

_DAY = timedelta(days=1)
_DAYS_AHEAD = 370  # every weekday, month's end and change of the clocks comes in that time
_RUNS_IN_A_ROW = 40
_RUNS_IN_A_ROW_FOR_A_FIX = 750
_RUNS_AT_A_CLOCK_CHANGE = 75
_UNITS = (("hours", 3600), ("minutes", 60))


class Fix(NamedTuple):
    """Advice, with a name for it that is the same in every language."""

    code: str
    message: Message


class DagCalendar:
    """A DAG with a repeating schedule, and the questions that are asked about its dates."""

    def __init__(self, dag: DAG, timetable: Timetable, start: datetime) -> None:
        self.dag = dag
        self.runs = RunCalendar(timetable, start)
        self.ticks = RunCalendar(timetable, start, bounded=False)  # as if it had no start_date or end_date
        self._start = max(start, timetable.bounds.earliest or start)

    def local(self, date: datetime) -> datetime:
        """The date on the clock of the DAG's zone."""
        return plain_utc(date).astimezone(self.dag.timezone) if date.tzinfo else date

    def around(self, date: datetime) -> list[RunPlan]:
        """The ticks on either side of a logical date that is not on the schedule, the nearer first."""
        later = self.ticks.first_dated_from(date)
        earlier = later and self.ticks.last_due_before(later.run_after)
        return sorted(filter(None, (earlier, later)), key=lambda plan: abs(date_of(plan) - plain_utc(date)))

    def has_ended_by(self, date: datetime) -> bool:
        """Whether its `end_date` lies before that logical date."""
        latest = self.runs.bounds.latest
        return bool(latest and date > latest)

    @cached_property
    def _clock_changes(self) -> list[datetime]:
        return list(_clock_changes(self.runs.schedule.zone, self._start))

    def sample(self, other: "DagCalendar", in_a_row: int = _RUNS_IN_A_ROW) -> list[RunPlan]:
        """Its runs of the coming year that could differ from each other in how they meet those of `other`.

        They are the first ones, one at each hour of the day and on each day of a month, one in each month,
        and those around a change of either DAG's clocks.
        """
        start = self._start
        end = start + _DAYS_AHEAD * _DAY
        plans = list(islice(self.runs.due_from(start), in_a_row))
        covered = plans[-1].run_after if len(plans) == in_a_row else end
        moments = [start + timedelta(hours=25 * n) for n in range(32)]
        moments += [start + 29 * n * _DAY for n in range(13)]
        plans += filter(None, (self.runs.first_due_from(each) for each in moments if each > covered))
        for change in {*self._clock_changes, *other._clock_changes}:
            near = islice(self.runs.due_from(change - _DAY), _RUNS_AT_A_CLOCK_CHANGE)
            for plan in near if change + 3 * _DAY > covered else ():
                plans.append(plan)
                if plan.run_after > change + 3 * _DAY:
                    break
        return sorted(set(plans))


def date_of(plan: RunPlan) -> datetime:
    """The logical date of a scheduled run."""
    return plan.logical_date or plan.run_after


def _clock_changes(zone: tzinfo, start: datetime) -> Iterator[datetime]:
    """For each change of the zone's offset in the coming year, a moment less than a day before it."""
    days = (start + n * _DAY for n in range(_DAYS_AHEAD))
    for today, tomorrow in pairwise(days):
        if today.astimezone(zone).utcoffset() != tomorrow.astimezone(zone).utcoffset():
            yield today


def calendar_of(dag_id: str, dags: Sequence[DAG], settings: Settings) -> DagCalendar | None:
    """That of one of the DAGs, as a simulation of them all has it; None if it has no repeating schedule."""
    for position, dag in enumerate(dags):
        if dag.dag_id == dag_id and (timetable := Timetable(dag, settings.release, position)).schedule:
            return DagCalendar(dag, timetable, settings.start)
    return None


def fix_for(sensor: Any, own: DagCalendar, other: DagCalendar, plan: RunPlan, sought: datetime) -> Fix | None:
    """What to change, if in the run `plan` the sensor seeks a date that is not on the other schedule.

    An `execution_delta` is proposed only if it names a run on every tick. None if there is no sure advice.
    """
    if unsure := [each for each in (own, other) if each.runs.depends_on_deployment]:
        if all(each.runs.schedule.intervals for each in unsure):
            return None
        message = Message(
            "Airflow 3 dates a timedelta schedule from the moment it first meets the DAG, so no other"
            " DAG shares its dates. Give both DAGs a cron schedule."
        )
        return Fix("timedelta-schedule", message)
    if not has_fixed_offset(sensor):
        return None
    for candidate in other.around(sought):
        date = date_of(candidate)
        delta = date_of(plan) - date
        is_next_day = delta < timedelta() and other.local(date).date() > other.local(sought).date()
        is_too_late = (candidate.run_after - plan.run_after).total_seconds() >= max(sensor.timeout, 1)
        is_itself = other.dag is own.dag and delta <= timedelta()
        if is_next_day or is_too_late or is_itself:
            continue
        if all(
            other.ticks.dated(date_of(each) - delta) for each in own.sample(other, _RUNS_IN_A_ROW_FOR_A_FIX)
        ):
            seconds = delta.total_seconds()
            unit, size = next((pair for pair in _UNITS if seconds % pair[1] == 0), ("seconds", 1))
            message = Message(
                "execution_delta=timedelta({amount}) would match the run of {date}, and a run on every"
                " other tick too.",
                amount=f"{unit}={seconds / size:.15g}",
                date=other.local(date),
            )
            return Fix("execution-delta", message)
    return None


def outside_dates(calendar: DagCalendar, date: datetime) -> Message:
    """Why a date that lies on the DAG's schedule has no run."""
    dag = calendar.dag
    earliest, latest, _ = calendar.runs.bounds
    if latest and date > latest:
        return Message("{dag} has no run after its end_date, {date}.", dag=dag.dag_id, date=latest)
    return Message(
        "{dag} has no run before its start_date, {date}. To see a later run, give --start"
        " (start= in Python).",
        dag=dag.dag_id,
        date=earliest and earliest.astimezone(dag.timezone),
    )


def unaccepted_skips(run: Run, task: TaskRun, at: float) -> list[TaskRun]:
    """The skipped tasks that alone keep a sensor waiting, when all that it watches has ended."""
    sensor = facts.operator_of(run, task)
    allowed, failed, skipped = (
        getattr(sensor, f"{kind}_states", ()) for kind in ("allowed", "failed", "skipped")
    )
    watches_tasks = getattr(sensor, "external_task_ids", None) or getattr(
        sensor, "external_task_group_id", None
    )
    if not watches_tasks or SKIPPED in (*failed, *skipped):
        return []
    states = [(other, other.state_at(at)) for other in facts.sought_tasks(run, task)]
    unaccepted = [(other, state) for other, state in states if state not in allowed]
    only_skips = all(state is SKIPPED for _, state in unaccepted) and all(
        state in FINISHED for _, state in states
    )
    return [other for other, _ in unaccepted] if only_skips else []


def accept_skips(sensor: Any) -> Message:
    """The advice for `unaccepted_skips`."""
    return Message(
        "A skipped task does not count as done. To go on after a skip, give allowed_states={states}.",
        states="[" + ", ".join(f'"{state}"' for state in (*sensor.allowed_states, SKIPPED)) + "]",
    )
