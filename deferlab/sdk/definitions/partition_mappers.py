"""Mappers, which turn the partition key of an asset event into the keys of the runs that it counts for."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, ClassVar

import pendulum

from deferlab.messages import Message
from deferlab.sdk.definitions import partition_windows as windows
from deferlab.sdk.definitions.timezone import make_aware


class PartitionMapper(windows.PluginBase):
    """An event that maps to more than `max_downstream_keys` keys is dropped."""

    expected_decoded_type: ClassVar[type] = str

    def __init__(self, *, max_downstream_keys: int | None = None) -> None:
        most = max_downstream_keys
        if most is not None and not (isinstance(most, int) and most >= 1):
            name = "max_downstream_keys"
            raise ValueError(
                Message("{name}={value!r} is not valid: {reason}.", name=name, value=most, reason=">= 1")
            )
        self.max_downstream_keys = most

    def to_downstream(self, key: str) -> str | list[str]:
        """The run's key, or the keys of several runs. Raises if `key` does not suit this mapper."""
        return key

    def decode_downstream(self, downstream_key: str) -> Any:
        """A run's key, as a window takes it."""
        return downstream_key

    def encode_upstream(self, decoded: Any) -> Any:
        """A window's member, as the key of an event."""
        return decoded

    def format(self, decoded: Any) -> str:
        """A window's member, as the key of a run."""
        return decoded.isoformat() if isinstance(decoded, datetime) else str(decoded)

    def to_partition_date(self, downstream_key: str) -> datetime | None:
        """The moment that a run's key stands for, if it stands for one."""
        return None


def as_keys(mapped: str | list[str]) -> list[str]:
    """What `to_downstream` gave, as a list."""
    return [mapped] if isinstance(mapped, str) else mapped


def _one_key(mapper: PartitionMapper, key: str) -> str:
    if not isinstance(mapped := mapper.to_downstream(key), str):
        raise TypeError(Message("{name} gives several keys where one is needed.", name=type(mapper).__name__))
    return mapped


class IdentityMapper(PartitionMapper):
    """The run has the event's key, and the partition date of the run that sent it."""


class AllowedKeyMapper(PartitionMapper):
    """The run has the event's key, if that is one of `allowed_keys`."""

    def __init__(self, allowed_keys: Collection[str], **options: Any) -> None:
        super().__init__(**options)
        self.allowed_keys = allowed_keys

    def to_downstream(self, key: str) -> str:
        """`key` itself. Raises ValueError if it is not allowed."""
        if key not in self.allowed_keys:
            allowed = ", ".join(map(str, self.allowed_keys))
            raise ValueError(
                Message("{name}={value!r} is not valid: {reason}.", name="key", value=key, reason=allowed)
            )
        return key


class FixedKeyMapper(PartitionMapper):
    """Every event counts towards the run with `downstream_key`."""

    def __init__(self, downstream_key: str, **options: Any) -> None:
        super().__init__(**options)
        if not (downstream_key and isinstance(downstream_key, str)):
            raise ValueError(
                Message("{name} needs keys that are text, and not empty.", name="FixedKeyMapper")
            )
        self.downstream_key = downstream_key

    def to_downstream(self, key: str) -> str:
        """The fixed key."""
        return self.downstream_key


class _StartOfPeriod(PartitionMapper):
    """Reads the key as a time in `input_format`, and writes the start of its period in `output_format`."""

    expected_decoded_type = datetime
    default_output_format: ClassVar[str]

    def __init__(
        self,
        *,
        timezone: Any = "UTC",
        input_format: str = "%Y-%m-%dT%H:%M:%S",
        output_format: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.timezone = pendulum.timezone(timezone) if isinstance(timezone, str) else timezone
        self.input_format = input_format
        self.output_format = output_format or self.default_output_format

    def _start(self, moment: datetime) -> datetime:
        return moment.replace(hour=0, minute=0, second=0, microsecond=0)

    def _in_zone(self, moment: datetime) -> datetime:
        return moment.astimezone(self.timezone) if moment.tzinfo else make_aware(moment, self.timezone)

    def to_downstream(self, key: str) -> str:
        return self.format(self._start(self._in_zone(datetime.strptime(key, self.input_format))))

    def decode_downstream(self, downstream_key: str) -> datetime:
        return datetime.strptime(downstream_key, self.output_format)

    def encode_upstream(self, decoded: datetime) -> str:
        return self._in_zone(decoded).strftime(self.input_format)

    def format(self, decoded: datetime) -> str:
        return decoded.strftime(self.output_format)

    def to_partition_date(self, downstream_key: str) -> datetime:
        return self._in_zone(self._start(self.decode_downstream(downstream_key)))


class StartOfHourMapper(_StartOfPeriod):
    """A run for each hour."""

    default_output_format = "%Y-%m-%dT%H"

    def _start(self, moment: datetime) -> datetime:
        return moment.replace(minute=0, second=0, microsecond=0)


class StartOfDayMapper(_StartOfPeriod):
    """A run for each day."""

    default_output_format = "%Y-%m-%d"


class StartOfWeekMapper(_StartOfPeriod):
    """A run for each week, which begins on Monday."""

    default_output_format = "%Y-%m-%d (W%V)"

    def _start(self, moment: datetime) -> datetime:
        return super()._start(moment - timedelta(days=moment.weekday()))

    def decode_downstream(self, downstream_key: str) -> datetime:
        """The date in the key. Raises ValueError if it lacks the year, the month or the day."""
        if not all(part in self.output_format for part in ("%Y", "%m", "%d")):
            raise ValueError(self.output_format)
        # strptime takes no %V beside %Y. Read as a second, the week's number does no harm.
        return super()._start(datetime.strptime(downstream_key, self.output_format.replace("%V", "%S")))


class StartOfMonthMapper(_StartOfPeriod):
    """A run for each month."""

    default_output_format = "%Y-%m"

    def _start(self, moment: datetime) -> datetime:
        return super()._start(moment).replace(day=1)


class StartOfQuarterMapper(_StartOfPeriod):
    """A run for each quarter. Its number goes where `output_format` has ``{quarter}``."""

    default_output_format = "%Y-Q{quarter}"

    def _start(self, moment: datetime) -> datetime:
        return super()._start(moment).replace(month=moment.month - (moment.month - 1) % 3, day=1)

    def format(self, decoded: datetime) -> str:
        """The key of the quarter in which that moment lies."""
        return super().format(decoded).format(quarter=(decoded.month + 2) // 3)

    def decode_downstream(self, downstream_key: str) -> datetime:
        """The quarter's first day. Raises ValueError if the key lacks the year or the quarter."""
        if not all(part in self.output_format for part in ("%Y", "{quarter}")):
            raise ValueError(self.output_format)
        read = datetime.strptime(downstream_key, self.output_format.format(quarter="%S"))
        return datetime(read.year, 3 * read.second - 2, 1)


class StartOfYearMapper(_StartOfPeriod):
    """A run for each year."""

    default_output_format = "%Y"

    def _start(self, moment: datetime) -> datetime:
        return super()._start(moment).replace(month=1, day=1)


class ProductMapper(PartitionMapper):
    """For a key of several parts, such as ``us|2026-01-01``: one mapper for each part."""

    def __init__(
        self,
        first: PartitionMapper,
        second: PartitionMapper,
        /,
        *more: Any,
        delimiter: str = "|",
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.mappers = [first, second, *more]
        self.delimiter = delimiter

    def _parts(self, key: str) -> list[tuple[PartitionMapper, str]]:
        parts = key.split(self.delimiter)
        if len(parts) != len(self.mappers):
            shape = self.delimiter.join(type(mapper).__name__ for mapper in self.mappers)
            raise ValueError(
                Message("{name}={value!r} is not valid: {reason}.", name="key", value=key, reason=shape)
            )
        return list(zip(self.mappers, parts, strict=True))

    def to_downstream(self, key: str) -> str:
        """The mapped parts, joined again."""
        return self.delimiter.join(_one_key(mapper, part) for mapper, part in self._parts(key))

    def to_partition_date(self, downstream_key: str) -> datetime | None:
        """That of the one part which is a time."""
        dates = [date for each, part in self._parts(downstream_key) if (date := each.to_partition_date(part))]
        return dates[0] if len(dates) == 1 else None


class ChainMapper(PartitionMapper):
    """Several mappers, each given the keys of the one before."""

    def __init__(
        self, first: PartitionMapper, second: PartitionMapper, /, *more: Any, **options: Any
    ) -> None:
        super().__init__(**options)
        self.mappers: list[PartitionMapper] = [first, second, *more]

    def to_downstream(self, key: str) -> str | list[str]:
        """What comes out of the last."""
        keys = [key]
        for mapper in self.mappers:
            keys = [mapped for each in keys for mapped in as_keys(mapper.to_downstream(each))]
        return keys[0] if len(keys) == 1 else keys

    def to_partition_date(self, downstream_key: str) -> datetime | None:
        """That of the last."""
        return self.mappers[-1].to_partition_date(downstream_key)


class RollupMapper(PartitionMapper):
    """Many events, one run: it waits until the members of `window` have had theirs."""

    def __init__(
        self,
        *,
        upstream_mapper: PartitionMapper,
        window: windows.Window,
        wait_policy: windows.WaitPolicy | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if upstream_mapper.expected_decoded_type is not window.expected_decoded_type:
            raise TypeError(
                Message(
                    "{mapper} and {window} must both deal in times, or both in other keys.",
                    mapper=type(upstream_mapper).__name__,
                    window=type(window).__name__,
                )
            )
        self.upstream_mapper = upstream_mapper
        self.window = window
        self.wait_policy = wait_policy or windows.WaitForAll()

    def to_downstream(self, key: str) -> str | list[str]:
        """The key of the period that it is a member of."""
        return self.upstream_mapper.to_downstream(key)

    def to_upstream(self, downstream_key: str) -> frozenset[str]:
        """The keys of the period's members."""
        members = self.window.to_upstream(self.upstream_mapper.decode_downstream(downstream_key))
        return frozenset(map(self.upstream_mapper.encode_upstream, members))

    def to_partition_date(self, downstream_key: str) -> datetime | None:
        """The period's start."""
        return self.upstream_mapper.to_partition_date(downstream_key)


_MAPPER_OF_MEMBERS: dict[type, type[PartitionMapper]] = {
    windows.DayWindow: StartOfHourMapper,
    windows.WeekWindow: StartOfDayMapper,
    windows.MonthWindow: StartOfDayMapper,
    windows.QuarterWindow: StartOfMonthMapper,
    windows.YearWindow: StartOfMonthMapper,
}


class FanOutMapper(PartitionMapper):
    """One event, many runs: one for each member of `window`."""

    def __init__(
        self,
        *,
        upstream_mapper: PartitionMapper,
        window: windows.Window,
        downstream_mapper: PartitionMapper | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if not downstream_mapper and type(window) not in _MAPPER_OF_MEMBERS:
            raise ValueError(Message("{window} needs a downstream_mapper.", window=type(window).__name__))
        self.upstream_mapper = upstream_mapper
        self.window = window
        self.downstream_mapper = downstream_mapper or _MAPPER_OF_MEMBERS[type(window)]()

    def to_downstream(self, key: str) -> list[str]:
        """The key of each member."""
        period = self.upstream_mapper.decode_downstream(_one_key(self.upstream_mapper, key))
        return list(map(self.downstream_mapper.format, self.window.to_upstream(period)))

    def to_partition_date(self, downstream_key: str) -> datetime | None:
        """The member's start."""
        return self.downstream_mapper.to_partition_date(downstream_key)
