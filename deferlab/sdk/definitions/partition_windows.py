"""Windows, which list the small partitions in a large one, and how many of those a run waits for."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, ClassVar

from dateutil.relativedelta import relativedelta

from deferlab.machine import notes
from deferlab.messages import Message


class PluginBase:
    """Airflow runs a user's subclass of these in its scheduler, and only if a plugin registers it."""

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith(f"{__package__}."):
            notes.refuse(f"{cls.__name__}({cls.__bases__[0].__name__})")


class Window(PluginBase):
    """The members of a period. With `direction` backward, they end at the period's start."""

    class Direction(StrEnum):
        """Which way from the period's start the members lie."""

        BACKWARD = "backward"
        FORWARD = "forward"

    expected_decoded_type: ClassVar[type] = datetime
    _period: ClassVar[relativedelta]
    _step: ClassVar[relativedelta]

    def __init__(self, *, direction: str = Direction.FORWARD) -> None:
        self.direction = self.Direction(direction)

    def to_upstream(self, start: Any) -> list[Any]:
        """The start of each member. Raises ValueError if a period of months does not begin on a first."""
        if (self._period.months or self._period.years) and start.day != 1:
            raise ValueError(Message("{name} needs the first day of a month.", name=type(self).__name__))
        if self.direction is self.Direction.FORWARD:
            member = start
            end = start + self._period
        else:
            member = start - self._period + self._step
            end = start + self._step
        members = []
        while member < end:
            members.append(member)
            member += self._step
        return members


class HourWindow(Window):
    """The minutes of an hour."""

    _period = relativedelta(hours=1)
    _step = relativedelta(minutes=1)


class DayWindow(Window):
    """The hours of a day."""

    _period = relativedelta(days=1)
    _step = relativedelta(hours=1)


class WeekWindow(Window):
    """The days of a week."""

    _period = relativedelta(weeks=1)
    _step = relativedelta(days=1)


class MonthWindow(Window):
    """The days of a month."""

    _period = relativedelta(months=1)
    _step = relativedelta(days=1)


class QuarterWindow(Window):
    """The months of a quarter."""

    _period = relativedelta(months=3)
    _step = relativedelta(months=1)


class YearWindow(Window):
    """The months of a year."""

    _period = relativedelta(years=1)
    _step = relativedelta(months=1)


class SegmentWindow(Window):
    """A fixed set of keys, such as regions."""

    expected_decoded_type = str

    def __init__(self, segments: Iterable[str]) -> None:
        self.segments = list(dict.fromkeys(segments))
        if not self.segments or not all(each and isinstance(each, str) for each in self.segments):
            raise ValueError(Message("{name} needs keys that are text, and not empty.", name="SegmentWindow"))

    def to_upstream(self, start: Any) -> list[Any]:
        """The segments, whatever the period."""
        return self.segments


class WaitPolicy(PluginBase):
    """How many members of a window must have had an event."""

    def needed(self, members: int) -> int:
        """That number, for a window of this size."""
        return members


@dataclass(frozen=True)
class WaitForAll(WaitPolicy):
    """Every one."""


@dataclass(frozen=True)
class MinimumCount(WaitPolicy):
    """At least `n`, or if that is negative, all but so many."""

    n: int

    def __post_init__(self) -> None:
        if not self.n:
            raise ValueError(
                Message("{name}={value!r} is not valid: {reason}.", name="n", value=0, reason="!= 0")
            )

    def needed(self, members: int) -> int:
        """That number, for a window of this size."""
        return self.n if self.n > 0 else members + self.n
