"""Values as short text that is the same on every run. None of the user's code is called to get it."""

import datetime as dt
from dataclasses import fields, is_dataclass
from enum import Enum
from itertools import islice
from types import FunctionType, MethodType
from typing import Any

from deferlab.durations import duration_code

_MOST_ITEMS = 6
_MOST_CHARACTERS = 120
_BRACKETS: dict[type, str] = {list: "[]", tuple: "()", set: "{}", frozenset: "{}"}


def describe(value: Any) -> str:
    """A short `repr`-like text, with no memory address. Long values are cut with an ellipsis."""
    text = _describe(value, depth=3)
    return text if len(text) <= _MOST_CHARACTERS else text[: _MOST_CHARACTERS - 1] + "…"


def _describe(value: Any, depth: int) -> str:
    kind = type(value)
    if kind is float:
        return repr(round(value, 6))
    if kind is int and value.bit_length() > 4 * _MOST_CHARACTERS:
        return "int(…)"
    if kind in (int, bool, complex, range, type(None)):
        return repr(value)
    if kind in (str, bytes):
        return repr(value[:_MOST_CHARACTERS])
    if issubclass(kind, Enum):
        return _describe(value.value, depth)
    if issubclass(kind, dt.datetime):
        return dt.datetime.isoformat(value, " ", "seconds")
    if issubclass(kind, dt.date | dt.time):
        return str(value)
    if issubclass(kind, dt.timedelta):
        return f"timedelta({'-' * (value.total_seconds() < 0)}{duration_code(abs(value.total_seconds()))})"
    if issubclass(kind, type | FunctionType | MethodType):
        return f"<{'class' if issubclass(kind, type) else 'function'} {value.__name__}>"
    if depth:
        if kind is dict:
            pairs = islice(value.items(), _MOST_ITEMS)
            parts = [f"{_describe(key, depth - 1)}: {_describe(item, depth - 1)}" for key, item in pairs]
            return _joined("{}", parts, len(value))
        if kind in _BRACKETS and (value or kind in (list, tuple)):
            if kind in (set, frozenset):  # their order changes from one Python process to the next
                parts = sorted(_describe(item, depth - 1) for item in islice(value, 100))
            else:
                parts = [_describe(item, depth - 1) for item in value[:_MOST_ITEMS]]
            return _joined(_BRACKETS[kind], parts[:_MOST_ITEMS], len(value))
        if issubclass(kind, BaseException):
            return kind.__name__ + _joined("()", [_describe(a, depth - 1) for a in value.args[:1]], 0)
        if is_dataclass(kind):
            held = getattr(value, "__dict__", {})
            parts = [f"{f.name}={_describe(held[f.name], depth - 1)}" for f in fields(kind) if f.name in held]
            return kind.__name__ + _joined("()", parts, 0)
    if kind.__module__.startswith("pathlib"):
        return f"Path({str(value)!r})"
    return f"{kind.__name__}({'' if kind is set and not value else '…'})"


def _joined(brackets: str, parts: list[str], total: int) -> str:
    return brackets[0] + ", ".join([*parts, "…"] if total > len(parts) else parts) + brackets[1]
