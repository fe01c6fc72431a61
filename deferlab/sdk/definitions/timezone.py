"""``airflow.sdk.timezone``. The default zone is UTC, unless the deployment's settings name another."""

import datetime as dt
from typing import Any

import pendulum

from deferlab.sdk import runtime

utc = pendulum.UTC


def _default() -> Any:
    return runtime.config().default_timezone or utc


def utcnow() -> dt.datetime:
    """The present moment in UTC. In a simulation this is the virtual time."""
    return dt.datetime.now(utc)


def datetime(*args: Any, **kwargs: Any) -> dt.datetime:
    """A `datetime.datetime` in the default zone, unless `tzinfo` is given."""
    return dt.datetime(*args, **{"tzinfo": _default(), **kwargs})


def is_naive(value: dt.datetime) -> bool:
    """Whether `value` lacks a time zone."""
    return value.utcoffset() is None


def is_localized(value: dt.datetime) -> bool:
    """Whether `value` has a time zone."""
    return not is_naive(value)


def make_aware(value: dt.datetime, timezone: dt.tzinfo | None = None) -> dt.datetime:
    """Read a naive `value` as the local time in `timezone`. Raises ValueError if it has a zone."""
    if is_localized(value):
        raise ValueError(f"make_aware expects a naive datetime, got {value}")
    timezone = timezone or _default()
    value = value.replace(fold=1)  # of an hour that comes twice, Airflow takes the second
    convert = getattr(timezone, "localize", None) or getattr(timezone, "convert", None)  # pytz, pendulum
    return convert(value) if convert else value.replace(tzinfo=timezone)


def make_naive(value: dt.datetime, timezone: dt.tzinfo | None = None) -> dt.datetime:
    """The local time in `timezone`, with no zone attached. Raises ValueError if `value` is naive."""
    if is_naive(value):
        raise ValueError("make_naive() cannot be applied to a naive datetime")
    return value.astimezone(timezone or _default()).replace(tzinfo=None)


def coerce_datetime(value: dt.datetime, tz: dt.tzinfo | None = None) -> pendulum.DateTime:
    """`value` as a pendulum datetime. A naive one is taken to be in `tz`."""
    return pendulum.instance(make_aware(value, tz) if is_naive(value) else value)


def convert_to_utc(value: dt.datetime) -> pendulum.DateTime:
    """The same instant in UTC. A naive `value` is taken to be in the default zone."""
    return coerce_datetime(value).in_timezone(utc)


def parse(string: str, timezone: Any = None) -> Any:
    """Read a date and time from text. If the text names no zone, it is in `timezone`."""
    return pendulum.parse(string, tz=timezone or _default(), strict=False)
