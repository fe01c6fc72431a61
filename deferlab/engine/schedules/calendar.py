"""The runs that a DAG has in a deployment that was running long before the simulation starts.

`Timetable` answers the scheduler's question: which run follows the last one? `RunCalendar` answers those of
other DAGs: is there a run with this logical date, and when is it due?
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from dateutil.relativedelta import relativedelta

from deferlab.engine.schedules.timetable import Bounds, RunPlan, Schedule, Timetable, plain_utc

_INSTANT = timedelta(microseconds=1)


class RunCalendar:
    """Every run of one repeating schedule, past and future.

    :param start: when the simulation starts. Some timedelta schedules count from the present.
    :param bounded: whether `start_date` and `end_date` count.
    """

    def __init__(self, timetable: Timetable, start: datetime, *, bounded: bool = True) -> None:
        assert timetable.schedule
        self.schedule: Schedule = timetable.schedule
        self.bounds = timetable.bounds if bounded else Bounds(None, None, catchup=True)
        self._by_date: dict[datetime, RunPlan | None] = {}
        self._anchor: datetime | None = None  # one tick of a timedelta schedule, which fixes all the others
        # Whether its dates depend on when the DAG was deployed, which no file says.
        self.depends_on_deployment = False
        if not isinstance(self.schedule.every, str):
            endless = timetable.bounds._replace(latest=None)
            first = self.schedule.next_run(None, start + timetable.first_seen_after, endless)
            assert first
            self._anchor = first.logical_date if self.schedule.intervals else first.run_after
            earliest = endless.earliest
            self.depends_on_deployment = not earliest or self._tick_from(earliest) != earliest

    def first_due_from(self, moment: datetime) -> RunPlan | None:
        """The first run that is due at or after `moment`; None if the schedule has ended."""
        plan = self._first_ticking_from(self.schedule.before(moment) if self.schedule.intervals else moment)
        while plan and plan.run_after < moment:
            plan = self._following(plan)
        return plan

    def due_from(self, moment: datetime) -> Iterator[RunPlan]:
        """The runs that are due at or after `moment`, in order."""
        plan = self.first_due_from(moment)
        while plan:
            yield plan
            plan = self._following(plan)

    def last_due_before(self, moment: datetime) -> RunPlan | None:
        """The latest run that was due before `moment`; None if there is none."""
        moment = min(moment, self._after_last_run() or moment)
        last = None
        for plan in self.due_from(self.schedule.before(moment)):
            if plan.run_after >= moment:
                break
            last = plan
        return last

    def dated(self, date: datetime) -> RunPlan | None:
        """The run with exactly that logical date; None if the schedule gives none."""
        date = plain_utc(date)
        if date not in self._by_date:
            plan = self.first_dated_from(date)
            self._by_date[date] = plan if plan and plan.logical_date == date else None
        return self._by_date[date]

    def first_dated_from(self, date: datetime) -> RunPlan | None:
        """The first run whose logical date is `date` or later."""
        return self._first_ticking_from(plain_utc(date) + self.schedule.lag)

    def _after_last_run(self) -> datetime | None:
        latest = self.bounds.latest
        return latest and (self.schedule.after(latest) if self.schedule.intervals else latest) + _INSTANT

    def _following(self, plan: RunPlan) -> RunPlan | None:
        return self.schedule.next_run(plan, plan.run_after, self.bounds._replace(catchup=True))

    def _first_ticking_from(self, moment: datetime) -> RunPlan | None:
        moment = self._tick_from(max(moment, self.bounds.earliest or moment))
        return self.schedule.next_run(None, moment, Bounds(moment, self.bounds.latest, catchup=True))

    def _tick_from(self, moment: datetime) -> datetime:
        """For a timedelta schedule, its first tick at or after `moment`. A cron schedule finds its own."""
        every = self.schedule.every
        tick = self._anchor
        if tick is None or isinstance(every, str):
            return moment
        if isinstance(every, relativedelta) and (every.years or every.months):
            while tick > moment:
                tick = self.schedule.before(tick)
            while tick < moment:
                tick = self.schedule.after(tick)
            return tick
        return moment + (tick - moment) % (tick + every - tick)
