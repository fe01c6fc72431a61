"""Durations as people write them: 90, "1h30m", a timedelta."""

import math
import re
from datetime import timedelta
from unicodedata import normalize

from deferlab.messages import DeferlabError, Message

Duration = float | str | timedelta

_NAMES = {604_800: "w", 86_400: "d 日 일", 3600: "h 時間 시간", 60: "min m 分 분", 1: "s 秒 초"}
_UNITS = {name: length for length, names in _NAMES.items() for name in names.split()}
_PART = rf"(\d+(?:\.\d+)?)\s*({'|'.join(_UNITS)})\s*"
_TEMPLATES = {
    "d": Message("{amount}d"),
    "h": Message("{amount}h"),
    "m": Message("{amount}m"),
    "s": Message("{amount}s"),
    "both": Message("{larger} {smaller}"),
}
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


def unit_templates() -> dict[str, str]:
    """How the current language writes each unit, and two of them together."""
    return {name: Message.translate(message.template) for name, message in _TEMPLATES.items()}


def _parts(duration: float) -> list[tuple[str, str]]:
    """The amounts of the two largest units, each with its unit."""
    if round(duration, 1) < 60:
        return [(f"{round(duration, 1 if duration >= 0.095 else 2):g}", "s")]
    rest = round(duration)
    parts: list[tuple[str, str]] = []
    for unit in "dhms":
        amount, rest = divmod(rest, _UNITS[unit])
        if amount or parts:
            parts.append((str(amount), unit))
    return [part for part in parts[:2] if part[0] != "0"]


def duration_code(duration: float) -> str:
    """A duration inside code or a command, the same in every language: ``26m 35s``."""
    return " ".join(amount + unit for amount, unit in _parts(duration))


class _Written(str):
    """A duration as text. Inside a `Message`, it follows the language in which that is shown."""

    duration: float
    suffix: str

    def __format__(self, spec: str) -> str:
        return format(_in_words(self.duration) + self.suffix, spec)


def _in_words(duration: float) -> str:
    if duration <= -0.005:  # a time before the start
        return f"-{_in_words(-duration)}"
    templates = unit_templates()
    larger, *smaller = (templates[unit].format(amount=amount) for amount, unit in _parts(duration))
    return templates["both"].format(larger=larger, smaller=smaller[0]) if smaller else larger


def format_duration(duration: float, suffix: str = "") -> str:
    """The two largest units, as the current language writes them. `seconds` reads it back."""
    written = _Written(_in_words(duration) + suffix)
    written.suffix = suffix
    written.duration = duration
    return written
