"""Make every clock that Python code can read virtual, for simulated code and nobody else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial, update_wrapper
from typing import Any

import time_machine

from deferlab.machine.clock import TICKS, this_thread
from deferlab.machine.isolation.plaindata import REPLACEMENTS
from deferlab.machine.usercode import is_user_file

_REAL = {
    name: getattr(time, name)
    for name in ("sleep", "time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns")
}
_READ_FOR_THE_USER = (
    "pendulum",
    "deferlab.sdk",
    "deferlab.standard",
    "deferlab.loading",
)


_standstills: list[int] = []  # the instants given to calendar_at, in nanoseconds


@contextmanager
def swapped(target: object, name: str, value: object) -> Iterator[None]:
    original = vars(target)[name]
    setattr(target, name, value)
    try:
        yield
    finally:
        setattr(target, name, original)


def _sleep(seconds: float) -> None:
    clock = this_thread.clock
    if clock and clock.process:
        clock.process.sleep(seconds)
    else:
        _REAL["sleep"](seconds)


def _reader(name: str) -> Callable[[], float]:
    real, in_nanoseconds, wall = _REAL[name], name.endswith("_ns"), name.startswith("time")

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


def _by_id(name: str, real: Callable[[int], Any], clock_id: int) -> Any:
    if this_thread.clock and clock_id != time.CLOCK_REALTIME:  # time-machine answers for that one
        return _VIRTUAL[name.replace("clock_gettime", "monotonic")]()
    return real(clock_id)


def _calendar_ns() -> int:
    """What ``datetime.now()`` and its kin are built from."""
    if clock := this_thread.clock:
        return (clock.epoch + clock.ticks) * 1000
    if _standstills:
        caller = sys._getframe(1)
        module = caller.f_globals.get("__name__", "")
        if is_user_file(caller.f_code.co_filename) or module.startswith(_READ_FOR_THE_USER):
            return _standstills[-1]
    return time_machine.escape_hatch.time.time_ns()


@contextmanager
def virtual_clocks() -> Iterator[None]:
    """Route each reading by the thread that takes it. Local time becomes UTC, as on Airflow's workers."""
    with ExitStack() as stack:
        traveller = stack.enter_context(time_machine.travel(datetime(2000, 1, 1, tzinfo=UTC), tick=False))
        traveller.time_ns = _calendar_ns  # type: ignore[method-assign]
        for name, virtual in _VIRTUAL.items():
            stack.enter_context(swapped(time, name, virtual))
        ctime, asctime = time.ctime, time.asctime  # which time-machine leaves real
        stack.enter_context(swapped(time, "ctime", lambda at=None: ctime(time.time() if at is None else at)))
        stack.enter_context(swapped(time, "asctime", lambda at=None: asctime(at or time.localtime())))
        for name in vars(time).keys() & {"clock_gettime", "clock_gettime_ns"}:  # not on Windows
            stack.enter_context(swapped(time, name, partial(_by_id, name, getattr(time, name))))
        yield


@contextmanager
def calendar_at(instant: datetime) -> Iterator[None]:
    """Make ``datetime.now()`` give `instant` to the user's code. Libraries and stopwatches keep real time."""
    with virtual_clocks():
        _standstills.append(round(instant.timestamp() * TICKS) * 1000)
        try:
            yield
        finally:
            _standstills.pop()
