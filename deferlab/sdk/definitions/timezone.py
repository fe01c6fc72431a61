"""``airflow.sdk.timezone``. The default zone is UTC."""

import datetime as dt
from typing import Any

import pendulum

utc = pendulum.UTC


def utcnow() -> dt.datetime:
    return dt.datetime.now(utc)


def datetime(*args: Any, **kwargs: Any) -> dt.datetime:
    return dt.datetime(*args, **{"tzinfo": utc, **kwargs})


def is_naive(value: dt.datetime) -> bool:
    return value.utcoffset() is None


def is_localized(value: dt.datetime) -> bool:
    return not is_naive(value)


def make_aware(value: dt.datetime, timezone: dt.tzinfo | None = None) -> dt.datetime:
    if is_localized(value):
        raise ValueError(f"make_aware expects a naive datetime, got {value}")
    value = value.replace(fold=1)  # of an hour that comes twice, Airflow takes the second
    convert = getattr(timezone, "localize", None) or getattr(timezone, "convert", None)  # pytz, pendulum
    return convert(value) if convert else value.replace(tzinfo=timezone or utc)


def make_naive(value: dt.datetime, timezone: dt.tzinfo | None = None) -> dt.datetime:
    if is_naive(value):
        raise ValueError("make_naive() cannot be applied to a naive datetime")
    return value.astimezone(timezone or utc).replace(tzinfo=None)


def coerce_datetime(value: dt.datetime, tz: dt.tzinfo | None = None) -> pendulum.DateTime:
    return pendulum.instance(make_aware(value, tz) if is_naive(value) else value)


def convert_to_utc(value: dt.datetime) -> pendulum.DateTime:
    return coerce_datetime(value).in_timezone(utc)


def parse(string: str, timezone: Any = None) -> Any:
    return pendulum.parse(string, tz=timezone or utc, strict=False)
