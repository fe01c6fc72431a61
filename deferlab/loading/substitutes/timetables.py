"""A timetable of the user's own. Its `next_dagrun_info` runs as the file is parsed, to list the runs."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from typing import Any, NamedTuple, Self

import pendulum

from deferlab.engine.schedules.timetable import (
    Bounds,
    RunPlan,
    Schedule,
    first_useful_date,
    plain_utc,
)
from deferlab.machine.isolation.plaindata import is_users
from deferlab.messages import Unsupported
from deferlab.sdk.dag import DAG
from deferlab.sdk.states import DagRunType

_MOST_RUNS = 3000
_AHEAD = timedelta(days=800)


class DataInterval(NamedTuple):
    """The time that a run covers."""

    start: datetime
    end: datetime

    @classmethod
    def exact(cls, at: datetime) -> Self:
        """An empty interval."""
        return cls(at, at)


class TimeRestriction(NamedTuple):
    """A DAG's `start_date`, `end_date` and `catchup`."""

    earliest: datetime | None
    latest: datetime | None
    catchup: bool


class DagRunInfo(NamedTuple):
    """When a run may start, and what it covers. The partition is accepted, and not used."""

    run_after: datetime
    data_interval: DataInterval
    partition_date: datetime | None = None
    partition_key: str | None = None

    @classmethod
    def exact(cls, at: datetime) -> Self:
        """A run at that moment, with an empty interval."""
        return cls(at, DataInterval.exact(at))

    @classmethod
    def interval(cls, start: datetime, end: datetime) -> Self:
        """A run at the end of that interval."""
        return cls(end, DataInterval(start, end))

    @property
    def logical_date(self) -> datetime:
        """The start of the interval."""
        return self.data_interval.start


class Timetable:
    """The base class. A subclass defines `next_dagrun_info`."""

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        """The run that follows the one with that interval; None if there is none."""
        raise Unsupported.at(type(self).__name__, "next_dagrun_info_v2")


class ListedRuns(Schedule):
    """A schedule whose runs were worked out beforehand. Its ticks are their logical dates."""

    def __init__(self, name: str, plans: list[RunPlan]) -> None:
        super().__init__(name, intervals=True)
        self._plans = plans
        self._dates = [plan.logical_date or plan.run_after for plan in plans]
        self._due = [plan.run_after for plan in plans]

    def after(self, moment: datetime) -> datetime:
        """When the first run after `moment` is due; the last possible datetime if there is none."""
        later = self._due[bisect_right(self._due, moment) :]
        return later[0] if later else datetime.max.replace(tzinfo=UTC)

    def before(self, moment: datetime) -> datetime:
        """The logical date of the last run that is due before `moment`, or else of the first."""
        dates = self._dates[max(0, bisect_left(self._due, moment) - 1) :]
        return min([moment, *dates[:1]])

    def next_run(self, last: RunPlan | None, now: datetime, bounds: Bounds) -> RunPlan | None:
        """The run after `last`. Without catchup, it is no earlier than the latest that is due."""
        index = max(
            bisect_right(self._due, last.run_after) if last else 0,
            bisect_left(self._dates, bounds.earliest) if bounds.earliest else 0,
            0 if bounds.catchup else bisect_right(self._due, now) - 1,
        )
        return self._plans[index] if index < len(self._plans) else None

    def interval_at(self, when: datetime) -> tuple[datetime, datetime]:
        """For a manual run: the interval of the latest run that is due."""
        for plan in self._plans[: bisect_right(self._due, when)][-1:]:
            return plan.logical_date or when, plan.data_interval_end or when
        return when, when


def list_runs(dag: DAG) -> None:
    """If the DAG has a timetable of the user's, replace that with its runs. Call it as the file is parsed.

    :raises Unsupported: for one that changes the runs of a stock timetable.
    """
    timetable: Any = dag.schedule
    name = type(timetable).__name__
    if isinstance(timetable, Timetable):
        now = datetime.now(UTC)
        for catchup in (True, False):  # a frequent schedule that began long ago is listed from the present
            ahead = takewhile(lambda plan: plan.run_after < now + _AHEAD, _runs(timetable, dag, catchup))
            plans = list(islice(ahead, _MOST_RUNS))
            if len(plans) < _MOST_RUNS or plans[_MOST_RUNS // 2].run_after > now:
                break
        dag.schedule = ListedRuns(name, plans)
    elif is_users(type(timetable)) and hasattr(timetable, "next_dagrun_info"):
        raise Unsupported.at(dag.defined_at, f"schedule={name}")


def _runs(timetable: Timetable, dag: DAG, catchup: bool) -> Iterator[RunPlan]:
    earliest, latest = (
        pendulum.instance(date).in_timezone("UTC") if date else None
        for date in (first_useful_date(dag), dag.end_date)
    )
    last = None
    while info := timetable.next_dagrun_info(
        last_automated_data_interval=last, restriction=TimeRestriction(earliest, latest, catchup)
    ):
        if last and info.data_interval.start <= last.start:  # Airflow has one run for each logical date
            return
        last = DataInterval(*(pendulum.instance(date).in_timezone("UTC") for date in info.data_interval))
        yield RunPlan(
            DagRunType.SCHEDULED, plain_utc(last.start), plain_utc(info.run_after), plain_utc(last.end)
        )
