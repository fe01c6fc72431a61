"""Turn a setting's text into its value, by Airflow's rules. Each function raises ValueError if it cannot."""

import math
from datetime import timedelta, tzinfo

import pendulum


def boolean(text: str) -> bool:
    """True or false. Only a boolean may have a comment after it."""
    word = text.partition("#")[0].strip().lower()
    if word not in ("true", "t", "1", "false", "f", "0"):
        raise ValueError(text)
    return word in ("true", "t", "1")


def number(text: str) -> float:
    """A finite number."""
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def whole(text: str) -> int:
    """A whole number, which may be written as 3.0."""
    if not number(text).is_integer():
        raise ValueError(text)
    return int(number(text))


def duration(text: str) -> timedelta | None:
    """Whole seconds; None for no text."""
    return timedelta(seconds=int(text)) if text else None


def zone(text: str) -> tzinfo | None:
    """A time zone; None for UTC, which is also the zone of the simulated system."""
    return None if text.lower() in ("utc", "system") else pendulum.timezone(text)
