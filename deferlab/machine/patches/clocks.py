"""Make every clock that Python code can read virtual, for simulated code and nobody else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from datetime import datetime
from functools import partial, update_wrapper
from threading import Event
from typing import Any

from deferlab.machine.backend import calendar
from deferlab.machine.clock import TICKS, this_thread
from deferlab.machine.isolation.plaindata import REPLACEMENTS
from deferlab.machine.patches.tools import swapped
from deferlab.machine.usercode import is_user_file

_REAL = {
    name: getattr(time, name)
    for name in ("sleep", "time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns")
}
# What each open `calendar_at` was given: the instant in nanoseconds, and the packages that also read it.
_frozen_instants: list[tuple[int, tuple[str, ...]]] = []


# For a real thread of simulated code: the end of its simulation, which ends the thread too.
ENDS_SLEEP: ContextVar[Event | None] = ContextVar("ends_sleep", default=None)


def _sleep(seconds: float) -> None:
    clock = this_thread.clock
    if clock and clock.process:
        clock.process.sleep(seconds)
    elif ended := ENDS_SLEEP.get():
        if ended.wait(seconds):
            raise SystemExit
    else:
        _REAL["sleep"](seconds)


def _reader(name: str) -> Callable[[], float]:
    real = _REAL[name]
    in_nanoseconds = name.endswith("_ns")
    wall = name.startswith("time")

    def read() -> Any:
        clock = this_thread.clock
        if clock is None:
            return real()
        ticks = clock.ticks + (clock.epoch if wall else clock.uptime)
        return ticks * 1000 if in_nanoseconds else ticks / TICKS

    return read


_VIRTUAL = {
    name: update_wrapper(_sleep if name == "sleep" else _reader(name), real) for name, real in _REAL.items()
}
# `from time import sleep` may have run long before the simulation.
REPLACEMENTS.update({id(_REAL[name]): virtual for name, virtual in _VIRTUAL.items()})


def _clock_gettime(name: str, real: Callable[[int], Any], clock_id: int) -> Any:
    if this_thread.clock and clock_id != time.CLOCK_REALTIME:  # that one reads the calendar
        return _VIRTUAL[name.replace("clock_gettime", "monotonic")]()
    return real(clock_id)


def _calendar_ns() -> int:
    """What ``datetime.now()`` and its kin are built from."""
    if clock := this_thread.clock:
        return (clock.epoch + clock.ticks) * 1000
    if _frozen_instants:
        instant, packages = _frozen_instants[-1]
        caller = sys._getframe(calendar.READER_DEPTH)
        module = caller.f_globals.get("__name__", "")
        if is_user_file(caller.f_code.co_filename) or module.startswith(packages):
            return instant
    return calendar.real_ns()


@contextmanager
def virtual_clocks() -> Iterator[None]:
    """Route each reading by the thread that takes it. Local time becomes UTC, as on Airflow's workers."""
    with ExitStack() as stack:
        stack.enter_context(calendar.replaced(_calendar_ns))
        for name, virtual in _VIRTUAL.items():
            stack.enter_context(swapped(time, name, virtual))
        ctime = time.ctime  # these two read the real calendar by themselves
        asctime = time.asctime
        stack.enter_context(swapped(time, "ctime", lambda at=None: ctime(time.time() if at is None else at)))
        stack.enter_context(swapped(time, "asctime", lambda at=None: asctime(at or time.localtime())))
        for name in vars(time).keys() & {"clock_gettime", "clock_gettime_ns"}:  # not on Windows
            stack.enter_context(swapped(time, name, partial(_clock_gettime, name, getattr(time, name))))
        yield


@contextmanager
def calendar_at(instant: datetime, also_for: tuple[str, ...]) -> Iterator[None]:
    """Make ``datetime.now()`` give `instant` to the user's code, and to the packages named in `also_for`.

    Other libraries, and stopwatches, keep real time.
    """
    with virtual_clocks():
        _frozen_instants.append((round(instant.timestamp() * TICKS) * 1000, also_for))
        try:
            yield
        finally:
            _frozen_instants.pop()
