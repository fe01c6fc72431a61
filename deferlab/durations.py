"""Durations as people write them: 90, "1h30m", a timedelta."""

import math
import re
from datetime import timedelta
from unicodedata import normalize

from deferlab.messages import DeferlabError, Message

Duration = float | str | timedelta

_UNITS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "min": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?)\s*(min|[wdhms])\s*"
_LONGEST = 100 * 365 * 86_400


def seconds(value: Duration) -> float:
    """A duration in seconds. A bare number, even as text, is in seconds already.

    :raises DeferlabError: if it cannot be read, is negative, or is longer than 100 years.
    """
    number = math.nan
    if isinstance(value, timedelta):
        number = value.total_seconds()
    elif isinstance(value, int | float):
        number = float(value)
    elif isinstance(value, str):
        text = normalize("NFKC", value).strip().lower()  # a Japanese keyboard gives full-width digits
        if re.fullmatch(r"\d+(\.\d+)?", text):
            number = float(text)
        elif re.fullmatch(f"({_PART})+", text):
            number = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_PART, text))
    if not 0 <= number <= _LONGEST:
        raise DeferlabError(
            Message(
                "{value!r} is not a duration of up to 100 years. Write 90, 45m, 1h30m or 2d.", value=value
            )
        )
    return number


def format_duration(duration: float) -> str:
    """The two largest units, in the form that `seconds` reads."""
    if round(duration, 1) < 60:
        return f"{round(duration, 1 if duration >= 0.095 else 2):g}s"
    rest = round(duration)
    parts: list[str] = []
    for unit in "dhms":
        amount, rest = divmod(rest, _UNITS[unit])
        if amount or parts:
            parts.append(f"{amount}{unit}" if amount else "")
    return " ".join(filter(None, parts[:2]))
