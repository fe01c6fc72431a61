"""Find code that runs on without getting anywhere, and stop it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

from deferlab.machine import notes
from deferlab.machine.backend import watching
from deferlab.machine.clock import Clock
from deferlab.machine.limits import Overrun
from deferlab.machine.owner import Owner
from deferlab.machine.usercode import Location, innermost, is_importing_library

_SHARE_OF_IMPORTS = 0.1  # not 0, so that an import which never ends is still stopped


class StallTimer:
    """Measures, in real time, how long something has stayed the same."""

    def __init__(self, now: Callable[[], float] = perf_counter) -> None:
        self._now = now
        self._mark: object = None
        self._since = now()

    def seconds_at(self, mark: object) -> float:
        """How long `mark` has been given at every call. None means progress, and starts the count again."""
        now = self._now()
        if mark is None or mark != self._mark:
            self._mark = mark
            self._since = now
        return now - self._since


class ImportWatch:
    """Excuses most of the time that libraries take to import. A large one takes long on a busy machine."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._looked_at = perf_counter()

    def look(self, code: watching.Watched) -> None:
        """Call it at each poll."""
        now = perf_counter()
        if is_importing_library(code.frame()):
            self._clock.excused_seconds += (now - self._looked_at) * (1 - _SHARE_OF_IMPORTS)
        self._looked_at = now


class MemoryWatch:
    """Measures a simulation's memory, and blames each rise on the code that is running when it is seen."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._first_mb: float | None = None
        self._last_mb = 0.0
        self._rises: defaultdict[tuple[Owner | None, Location | None], float] = defaultdict(float)

    def check(self, code: watching.Watched) -> Overrun | None:
        """Call it at each poll."""
        process = self._clock.process
        line = innermost(code.frame())
        now_mb = watching.memory_mb()
        if self._first_mb is None:
            self._first_mb = now_mb
        elif process and line:
            self._rises[process.owner, line] += now_mb - self._last_mb
        self._last_mb = now_mb
        if now_mb - self._first_mb <= self._clock.limits.memory_mb:
            return None
        return Overrun("memory_mb", *max(self._rises, key=self._rises.__getitem__, default=(None, None)))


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
