"""Replace the calendar beneath ``datetime.now()`` and its kin, by replacing each function that reads it.

They are replaced for good when this is imported, so that a name that is bound later, as in
``default_factory=datetime.now``, follows too. Local time is always UTC: the site's worker sees to that.
"""

import ctypes
import gc
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, tzinfo
from functools import wraps
from typing import Any

READER_DEPTH = 2  # from `read_ns` to the frame that asked for the time

real_ns = time.time_ns
_readers: list[Callable[[], int]] = [real_ns]  # the last is in force


@contextmanager
def replaced(read_ns: Callable[[], int]) -> Iterator[None]:
    """Take every reading from `read_ns`."""
    _readers.append(read_ns)
    try:
        yield
    finally:
        _readers.pop()


def _instant(kind: type[datetime], nanoseconds: int, zone: tzinfo | None) -> datetime:
    """Only the class's constructor is called, as in C: a subclass may define the other methods by ``now``."""
    seconds, rest = divmod(nanoseconds, 10**9)
    instant = kind(*_gmtime(seconds)[:6], rest // 1000, zone)
    return instant if zone is None else zone.fromutc(instant)


def now(cls: type[datetime], tz: tzinfo | None = None) -> datetime:
    """The date and time in the zone `tz`, or else the local one."""
    return _instant(cls, _readers[-1](), tz)


def utcnow(cls: type[datetime]) -> datetime:
    """The date and time in UTC, with no zone."""
    warnings.warn("datetime.datetime.utcnow() is deprecated.", DeprecationWarning, stacklevel=2)
    return _instant(cls, _readers[-1](), None)


def today(cls: type[date]) -> date:
    """The local date, with the time if the class has one."""
    instant = _instant(datetime, _readers[-1](), UTC)
    return cls.fromtimestamp(instant.timestamp())


def _set_class_method(kind: type, method: Callable[..., Any]) -> None:
    """A class of C's refuses ``setattr``, so this goes to the dictionary behind its ``__dict__``."""
    gc.get_referents(vars(kind))[0][method.__name__] = classmethod(method)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))


_gmtime = time.gmtime
_strftime = time.strftime
_clock_gettime = time.clock_gettime
_clock_gettime_ns = time.clock_gettime_ns
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "time": lambda: _readers[-1]() / 1e9,
    "time_ns": lambda: _readers[-1](),
    "gmtime": lambda at=None: _gmtime(_readers[-1]() // 10**9 if at is None else at),
    "localtime": lambda at=None: _gmtime(_readers[-1]() // 10**9 if at is None else at),
    "strftime": lambda form, at=None: _strftime(form, at or _gmtime(_readers[-1]() // 10**9)),
    "clock_gettime": lambda kind: _clock_gettime(kind) if kind else _readers[-1]() / 1e9,
    "clock_gettime_ns": lambda kind: _clock_gettime_ns(kind) if kind else _readers[-1](),
}

_set_class_method(datetime, now)
_set_class_method(datetime, utcnow)
_set_class_method(date, today)
for _name, _function in _FUNCTIONS.items():
    # Like a function of C's, and unlike one of Python's, it must not become a method when a class holds it.
    setattr(time, _name, staticmethod(wraps(getattr(time, _name))(_function)))
