"""Find code that runs on without getting anywhere, and stop it."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from deferlab.machine import notes
from deferlab.machine.backend import watching
from deferlab.machine.usercode import innermost


class StallTimer:
    """Measures, in real time, how long something has stayed the same."""

    def __init__(self) -> None:
        self._mark: object = None
        self._since = perf_counter()

    def seconds_at(self, mark: object) -> float:
        """How long `mark` has been given at every call. None means progress, and starts the count again."""
        now = perf_counter()
        if mark is None or mark != self._mark:
            self._mark = mark
            self._since = now
        return now - self._since


class Endless(BaseException):
    """Raised in user's code that `time_limit` stops."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise `Endless` in user's code that the block calls, once it has run that long without returning.

    This is for code that runs outside a simulation, such as a constructor.
    """
    caller = notes.here()
    timer = StallTimer()

    def poll(code: watching.Watched) -> bool:
        in_callee = innermost(code.frame()) != caller
        if timer.seconds_at(in_callee or None) > seconds:
            code.throw(Endless)
        return True

    with watching.polled(poll):
        yield
