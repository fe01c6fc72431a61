"""Sensors and branches that go by the day of the week or the time of day."""

import datetime as dt
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from deferlab.messages import Message
from deferlab.sdk.definitions import timezone
from deferlab.sdk.exceptions import AirflowException
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.standard.branching import BaseBranchOperator, SkipsInAirflow2

Bound = dt.datetime | dt.time | None

WeekDay = IntEnum("WeekDay", "MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY")


def _week_days(days: Any) -> set[int]:
    listed = days if isinstance(days, Iterable) and not isinstance(days, str) else [days]
    return {WeekDay[day.upper()] if isinstance(day, str) else WeekDay(day) for day in listed}


def _date_of_run(context: Context) -> dt.datetime:
    date: dt.datetime = context.get("logical_date") or context["dag_run"].run_after
    return date


def _old_flag(task: BaseOperator, name: str, value: bool | None) -> bool:
    """Read an argument that is an Airflow 2 name for `use_task_logical_date`, and note it if it was given."""
    if value is not None and task.has_dag():
        task.dag.note_old_spelling(f"{name}=...")
    return bool(value)


class DayOfWeekSensor(BaseSensorOperator, SkipsInAirflow2):
    """Wait for a `week_day`, or for one of several: today's in UTC, or that of the run's logical date."""

    def __init__(
        self,
        *,
        week_day: Any,
        use_task_logical_date: bool = False,
        use_task_execution_day: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.week_day = week_day
        self._week_day_num = _week_days(week_day)
        self.use_task_logical_date = (
            _old_flag(self, "use_task_execution_day", use_task_execution_day) or use_task_logical_date
        )

    def poke(self, context: Context) -> bool:
        """Whether the day is one of those wanted."""
        today = _date_of_run(context) if self.use_task_logical_date else timezone.utcnow()
        self.log.info(
            "Poking until weekday is in %s, Today is %s", sorted(map(int, self._week_day_num)), f"{today:%A}"
        )
        return today.isoweekday() in self._week_day_num


class _BranchOnDate(BaseBranchOperator):
    def __init__(
        self,
        *,
        follow_task_ids_if_true: str | Iterable[str],
        follow_task_ids_if_false: str | Iterable[str],
        use_task_logical_date: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.follow_task_ids_if_true = follow_task_ids_if_true
        self.follow_task_ids_if_false = follow_task_ids_if_false
        self.use_task_logical_date = use_task_logical_date

    def _branches_to_true_at(self, now: dt.datetime) -> bool:
        raise NotImplementedError

    def choose_branch(self, context: Context) -> str | Iterable[str]:
        now = _date_of_run(context) if self.use_task_logical_date else timezone.utcnow()
        return (
            self.follow_task_ids_if_true if self._branches_to_true_at(now) else self.follow_task_ids_if_false
        )


class BranchDayOfWeekOperator(_BranchOnDate):
    """Follow one branch on the days in `week_day`, and the other on the rest."""

    def __init__(self, *, week_day: Any, use_task_execution_day: bool | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.week_day = week_day
        self._week_day_num = _week_days(week_day)
        if _old_flag(self, "use_task_execution_day", use_task_execution_day):
            self.use_task_logical_date = True

    def _branches_to_true_at(self, now: dt.datetime) -> bool:
        today = now if self.use_task_logical_date else now.astimezone(self.dag.timezone)
        return today.isoweekday() in self._week_day_num


class BranchDateTimeOperator(_BranchOnDate):
    """Follow one branch from `target_lower` to `target_upper` inclusive, and the other at any other time.

    A bound is a datetime, a time of day, or None for no bound.
    """

    def __init__(
        self,
        *,
        target_lower: Bound,
        target_upper: Bound,
        use_task_execution_date: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if _old_flag(self, "use_task_execution_date", use_task_execution_date):
            self.use_task_logical_date = True
        if target_lower is None and target_upper is None:
            raise AirflowException(Message("Give target_lower, target_upper or both."))
        self.target_lower = target_lower
        self.target_upper = target_upper

    def _branches_to_true_at(self, now: dt.datetime) -> bool:
        bounds = (self.target_lower, self.target_upper)
        lower, upper = (
            self.dag.aware(dt.datetime.combine(now, bound) if isinstance(bound, dt.time) else bound)
            for bound in bounds
        )
        if lower and upper and upper < lower and any(isinstance(bound, dt.time) for bound in bounds):
            upper += dt.timedelta(days=1)
        return (lower or now) <= now <= (upper or now)
