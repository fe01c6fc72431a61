"""When a DAG's runs fall due, and the logical date of each."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Any, NamedTuple

from dateutil.relativedelta import relativedelta

from deferlab.engine.schedules.on_assets import asset_schedule_of
from deferlab.messages import DeferlabError, Message, Unsupported
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions import timezone
from deferlab.sdk.releases import Release
from deferlab.sdk.states import DagRunType

Delta = timedelta | relativedelta

_PRESETS = {"@quarterly": "0 0 1 */3 *"}  # croniter knows the others
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Partition(NamedTuple):
    """The part of an asset that a run or an event deals with. A key that stands for a time has a date."""

    key: str
    date: datetime | None = None


class RunPlan(NamedTuple):
    """The dates of a run that is yet to be created. It may start at `run_after`."""

    run_type: DagRunType
    logical_date: datetime | None
    run_after: datetime
    data_interval_end: datetime | None
    interval_start: datetime | None = None  # None: the logical date
    partition: Partition | None = None


def manual_run(when: datetime) -> RunPlan:
    """The plan of a run that is started by hand at `when`. All its dates are that moment."""
    return RunPlan(DagRunType.MANUAL, when, when, when)


def scheduled_run(start: datetime, end: datetime) -> RunPlan:
    """The plan of a run that is dated `start`, and may begin at `end`."""
    return RunPlan(DagRunType.SCHEDULED, start, end, end)


def plain_utc(moment: datetime) -> datetime:
    """The same instant as a standard datetime, whose arithmetic is quicker than pendulum's."""
    return datetime.fromtimestamp(moment.timestamp(), UTC)


def _croniter(cron: str, moment: datetime) -> Any:
    from croniter import croniter  # slow to import, and most DAGs here have no schedule

    return croniter(_PRESETS.get(cron, cron), moment)


@lru_cache(maxsize=20_000)  # the DAGs of a repository share a few schedules
def _cron_step(cron: str, moment: datetime, sign: int) -> datetime:
    ticks = _croniter(cron, moment)
    tick: datetime = ticks.get_next(datetime) if sign > 0 else ticks.get_prev(datetime)
    return tick


@lru_cache(maxsize=1000)
def _has_fixed_hours(cron: str) -> bool:
    return bool(_croniter(cron, _EPOCH).expanded[1] != ["*"])


class Bounds(NamedTuple):
    """A DAG's `start_date`, `end_date` and `catchup`."""

    earliest: datetime | None
    latest: datetime | None
    catchup: bool


@dataclass(frozen=True)
class Schedule:
    """A series of ticks. With `intervals` a run is dated at the tick before its own, as in Airflow 2."""

    every: str | Delta
    zone: tzinfo = UTC
    intervals: bool = False
    lag: Delta = timedelta()  # without `intervals`: how far the logical date lies before the tick
    run_immediately: bool | timedelta = False
    old_arithmetic: bool = False  # Airflow 2's, which differs where clocks change, and for months

    def after(self, moment: datetime) -> datetime:
        """The first tick after `moment`, in UTC. For a timedelta schedule, one period later."""
        return self._step(plain_utc(moment), 1)

    def before(self, moment: datetime) -> datetime:
        """The last tick before `moment`, in UTC. For a timedelta schedule, one period earlier."""
        return self._step(plain_utc(moment), -1)

    def _step(self, moment: datetime, sign: int) -> datetime:
        if not isinstance(self.every, str):
            return moment + self.every * sign
        local_time = moment.astimezone(self.zone).replace(tzinfo=None, fold=0)
        local_tick = _cron_step(self.every, local_time, sign)
        if _has_fixed_hours(self.every):  # these run once a day, whatever the clocks do
            tick = plain_utc(timezone.make_aware(local_tick, self.zone))
            while sign < 0 and tick >= moment and not self.old_arithmetic:
                local_tick = _cron_step(self.every, local_tick, sign)
                tick = plain_utc(timezone.make_aware(local_tick, self.zone))
            return tick
        if self.old_arithmetic or self.zone.utcoffset(None) is not None:  # or the zone has one offset
            return moment + (local_tick - local_time)
        return plain_utc(_cron_step.__wrapped__(self.every, moment.astimezone(self.zone), sign))

    def _align(self, moment: datetime, sign: int) -> datetime:
        """`moment` if it is a tick, or else the nearest tick in that direction."""
        if not isinstance(self.every, str):
            return moment
        tick = self._step(moment, sign)
        return moment if self._step(tick, -sign) == moment else tick

    def next_run(self, last: RunPlan | None, now: datetime, bounds: Bounds) -> RunPlan | None:
        """The run that follows `last`, or the first if that is None. None if it would pass the end date."""
        earliest, latest, catchup = bounds
        ticks = [self._align(earliest, 1)] if earliest and not (last and catchup) else []
        if last:
            ticks.append(self._align(last.run_after, -1) if self.intervals else self.after(last.run_after))
        if not ticks and not self.intervals:
            ticks.append(self._first_tick(now))
        if not catchup:
            ticks.append(self._latest_interval(now, earliest) if self.intervals else self._align(now, -1))
        tick = max(ticks)
        while self.intervals and last and last.logical_date and tick <= last.logical_date:
            tick = self.after(tick)
        if latest and tick > latest:
            return None
        return (
            scheduled_run(tick, self.after(tick)) if self.intervals else scheduled_run(tick - self.lag, tick)
        )

    def _first_tick(self, now: datetime) -> datetime:
        """A new DAG with no start date runs a past tick only if that has just gone by."""
        past = self._align(now, -1)
        upcoming = self._align(now, 1)
        grace = self.run_immediately or max((upcoming - past) / 10, timedelta(minutes=5))
        return past if grace is True or now - past <= grace else upcoming

    def _latest_interval(self, now: datetime, earliest: datetime | None) -> datetime:
        """The start of the last interval that is complete."""
        every = self.every
        if isinstance(every, str):
            return self.before(self._align(now, -1))
        if isinstance(every, relativedelta):
            if (every.years or every.months) and not self.old_arithmetic:
                end = earliest or now
                while self.after(end) <= now:
                    end = self.after(end)
                return self.before(end)
            days = 365 * every.years + 30 * every.months + every.days
            every = timedelta(days, every.seconds, hours=every.hours, minutes=every.minutes)
        return self.before(now - (now - _EPOCH) % every)

    def interval_at(self, when: datetime) -> tuple[datetime, datetime]:
        """The data interval of a run that is triggered then."""
        end = self._align(when, -1) if self.intervals else when
        return self.before(end) if self.intervals else end - self.lag, end


class Timetable:
    """One DAG's schedule, within its start and end dates."""

    def __init__(self, dag: DAG, release: Release, position: int) -> None:
        self._once = dag.schedule == "@once"
        on_assets = asset_schedule_of(dag)
        self.waits_only_for_assets = bool(on_assets and not on_assets.timetable)
        given = on_assets.timetable if on_assets else dag.schedule
        where = dag.defined_at or dag.dag_id
        self.schedule = None if self._once else _schedule_of(given, dag, release)
        catchup = release.catchup_by_default if dag.catchup is None else dag.catchup
        earliest = dag.start_date or min(start_dates(dag), default=None)
        latest = dag.end_date or dag.aware(dag.default_args.get("end_date"))
        self.bounds = Bounds(earliest and plain_utc(earliest), latest, catchup)
        useful = first_useful_date(dag)
        self._first_useful_date = useful and plain_utc(useful)
        # Airflow 3 dates a timedelta schedule from when it first sees the DAG, which no two DAGs share.
        drifts = self.schedule and not (self.schedule.intervals or isinstance(self.schedule.every, str))
        self.first_seen_after = timedelta(milliseconds=position + 1 if drifts else 0)
        if given and not earliest and (catchup or release.schedule_needs_start_date):
            raise DeferlabError(Message("{where}: this schedule needs a start_date.", where=where))

    def after(self, moment: datetime) -> datetime:
        """`Schedule.after`; `moment` itself if the DAG has no repeating schedule."""
        return self.schedule.after(moment) if self.schedule else moment

    def before(self, moment: datetime) -> datetime:
        """`Schedule.before`; `moment` itself if the DAG has no repeating schedule."""
        return self.schedule.before(moment) if self.schedule else moment

    def next_run(self, last: RunPlan | None, now: datetime) -> RunPlan | None:
        """The run that follows `last`, or None. A DAG with no schedule gets one manual run."""
        if self.schedule:
            return self.schedule.next_run(last, now if last else now + self.first_seen_after, self.bounds)
        if not self._once:
            return None if last else manual_run(max(now, self._first_useful_date or now))
        date = self.bounds.earliest or now
        latest = self.bounds.latest
        return None if last or (latest and date > latest) else scheduled_run(date, date)


def _schedule_of(given: Any, dag: DAG, release: Release) -> Schedule | None:
    where = dag.defined_at or dag.dag_id
    if given is None:
        return None
    if given == "@continuous" or not isinstance(given, str | Delta | Schedule):
        feature = f"schedule={given if isinstance(given, str) else type(given).__name__}"
        raise Unsupported.at(where, feature)
    if not isinstance(given, Schedule):
        given = Schedule(
            given,
            dag.timezone,
            intervals=release.schedules_have_intervals
            or (release.delta_schedules_always_have_intervals and not isinstance(given, str)),
            old_arithmetic=release.old_schedule_arithmetic,
        )
    try:
        if given.after(_EPOCH) <= _EPOCH:
            raise ValueError(Message("it does not move forward"))
    except ValueError as error:
        raise DeferlabError(
            Message(
                "{where}: the schedule {schedule!r} is not valid: {reason}",
                where=where,
                schedule=given.every,
                reason=error,
            )
        ) from None
    schedule: Schedule = given
    return schedule


def start_dates(dag: DAG) -> list[datetime]:
    """Each `start_date` that the DAG or one of its tasks has, in no particular order."""
    given = {task.start_date for task in dag.task_dict.values()} | {dag.start_date}
    return [date for date in map(dag.aware, given) if date]


def first_useful_date(dag: DAG) -> datetime | None:
    """The date before which the DAG has no run, or only runs with no task; None if there is none."""
    if dag.start_date or (dag.schedule is None and not all(task.start_date for task in dag.tasks)):
        return dag.start_date
    return min(start_dates(dag), default=None)


def only_triggered(dags: Mapping[str, DAG]) -> set[str]:
    """The DAGs with no schedule that another one triggers. The triggered run is the one they get."""
    triggers = {
        dag_id: {str(getattr(task, "trigger_dag_id", "")) for task in dag.tasks} & dags.keys() - {dag_id}
        for dag_id, dag in dags.items()
    }
    targets = set().union(*triggers.values())
    reached: set[str] = set()
    started: set[str] = set()
    # In a ring of DAGs that trigger each other, the first one begins.
    for dag_id in sorted(dags, key=lambda dag_id: dags[dag_id].schedule is None and dag_id in targets):
        if dag_id not in reached or dags[dag_id].schedule is not None:
            started.add(dag_id)
            todo = {dag_id}
            while todo:
                reached |= todo
                todo = set().union(*(triggers[name] for name in todo)) - reached
    return dags.keys() - started
