"""The timetable classes that a DAG may give as its schedule."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

import pendulum

from deferlab.engine.schedules.timetable import (
    Bounds,
    Delta,
    Partition,
    RunPlan,
    Schedule,
    plain_utc,
    scheduled_run,
)
from deferlab.messages import Message
from deferlab.sdk import runtime


class _Explicit(Schedule):
    def __init__(self, every: str | Delta, timezone: Any = UTC, **options: Any) -> None:
        zone = pendulum.timezone(timezone) if isinstance(timezone, str | int) else timezone
        super().__init__(every, zone, old_arithmetic=runtime.release().old_schedule_arithmetic, **options)


class CronDataIntervalTimetable(_Explicit):
    """A run at each tick of `cron`. It covers the time since the tick before, and is dated at that one."""

    def __init__(self, cron: str, timezone: Any) -> None:
        super().__init__(cron, timezone, intervals=True)


class DeltaDataIntervalTimetable(_Explicit):
    """A run every `delta`. It covers the `delta` that has just ended, and is dated at its start."""

    def __init__(self, delta: Delta) -> None:
        super().__init__(delta, intervals=True)


class CronTriggerTimetable(_Explicit):
    """A run at each tick of `cron`. Its data interval is the `interval` before the tick, by default empty."""

    def __init__(
        self,
        cron: str,
        *,
        timezone: Any,
        interval: Delta = timedelta(),
        run_immediately: bool | timedelta = False,
    ) -> None:
        super().__init__(cron, timezone, lag=interval, run_immediately=run_immediately)


class CronPartitionTimetable(CronTriggerTimetable):
    """A run at each tick of `cron`, with no logical date. Its partition is the tick `run_offset` ticks on."""

    def __init__(
        self,
        cron: str,
        *,
        timezone: Any,
        run_offset: int | None = None,
        run_immediately: bool | timedelta = False,
        key_format: str = "%Y-%m-%dT%H:%M:%S",
    ) -> None:
        super().__init__(cron, timezone=timezone, run_immediately=run_immediately)
        if not isinstance(run_offset, int | None):
            name = "run_offset"
            raise ValueError(
                Message("{name}={value!r} is not valid: {reason}.", name=name, value=run_offset, reason="int")
            )
        self._run_offset = run_offset or 0
        self._key_format = key_format

    def next_run(self, last: RunPlan | None, now: datetime, bounds: Bounds) -> RunPlan | None:
        """The run of the next tick, with its partition."""
        if not (plan := super().next_run(last, now, bounds)):
            return None
        date = plan.run_after
        for _ in range(abs(self._run_offset)):
            date = self.after(date) if self._run_offset > 0 else self.before(date)
        partition = Partition(date.astimezone(self.zone).strftime(self._key_format), date)
        return RunPlan(plan.run_type, None, plan.run_after, None, partition=partition)


class DeltaTriggerTimetable(_Explicit):
    """A run every `delta`. Its data interval is the `interval` before it, by default empty."""

    def __init__(self, delta: Delta, *, interval: Delta = timedelta()) -> None:
        super().__init__(delta, lag=interval)


class MultipleCronTriggerTimetable(CronTriggerTimetable):
    """A run at each tick of any of several cron expressions."""

    def __init__(self, cron: str, *more: str, **options: Any) -> None:
        super().__init__(cron, **options)
        self._each = [CronTriggerTimetable(each, **options) for each in (cron, *more)]

    def after(self, moment: datetime) -> datetime:
        """The first tick of any of the expressions after `moment`."""
        return min(each.after(moment) for each in self._each)

    def next_run(self, last: RunPlan | None, now: datetime, bounds: Bounds) -> RunPlan | None:
        """The earliest next run of any expression; without catchup, the latest that is already due."""
        plans = [plan for each in self._each if (plan := each.next_run(last, now, bounds))]
        due = [plan for plan in plans if plan.logical_date and plan.logical_date <= now]
        return max(due) if due and not bounds.catchup else min(plans, default=None)


class EventsTimetable(_Explicit):
    """A run at each of the `event_dates`. The other arguments are accepted, and not used."""

    def __init__(
        self,
        event_dates: Iterable[datetime],
        restrict_to_events: bool = False,
        presorted: bool = False,
        description: str | None = None,
    ) -> None:
        super().__init__("events")
        self._dates = sorted(map(plain_utc, event_dates))

    def after(self, moment: datetime) -> datetime:
        """The first date after `moment`; the last possible datetime if there is none."""
        return next((date for date in self._dates if date > moment), datetime.max.replace(tzinfo=UTC))

    def before(self, moment: datetime) -> datetime:
        """The last date before `moment`; `moment` itself if there is none."""
        return max((date for date in self._dates if date < moment), default=moment)

    def next_run(self, last: RunPlan | None, now: datetime, bounds: Bounds) -> RunPlan | None:
        """The run for the first date after `last` that `bounds` allow; None when they are used up."""
        floors = [floor for floor in (bounds.earliest, None if bounds.catchup else now) if floor]
        for date in self._dates:
            if all(date >= floor for floor in floors) and not (last and date <= last.run_after):
                return None if bounds.latest and date > bounds.latest else scheduled_run(date, date)
        return None

    def interval_at(self, when: datetime) -> tuple[datetime, datetime]:
        """The data interval of a manual run, which is empty."""
        return when, when
