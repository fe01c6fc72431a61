"""The virtual clock, and the processes that take turns on it."""

import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from datetime import datetime
from heapq import heappop, heappush
from typing import Any

from greenlet import enable_optional_cleanup, getcurrent, greenlet  # type: ignore[attr-defined]

from deferlab.machine.isolation.memory import Memory
from deferlab.machine.limits import OWNER, Limits, Overrun, Owner

TICKS = 1_000_000  # per second; whole microseconds keep sums exact
_LAST_WORDS = 3  # waits that a process may still attempt while it is shut down

# When a thread ends, greenlet scans the whole heap for references to its main greenlet, and drops one if it
# finds none. In the middle of a garbage collection it misses `Clock.hub`, and Python then crashes.
enable_optional_cleanup(False)


class Shutdown(BaseException):
    """Unwinds the processes that are still alive when a simulation ends."""


class _ThisThread(threading.local):
    clock: "Clock | None" = None


this_thread = _ThisThread()


class Clock:
    """A heap of things to do, ordered by time and then by a ticket, so that ties never vary."""

    def __init__(self, start: datetime, limits: Limits, uptime: float) -> None:
        self.epoch = round(start.timestamp() * TICKS)
        self.uptime = round(uptime * TICKS)  # what time.monotonic() reads at the start
        self.limits = limits
        self.ticks = 0
        self.tickets = 0
        self.process: Process | None = None
        self.overrun: Overrun | None = None
        self.closing = False
        self.hub = getcurrent()
        self.heap: list[tuple[int, int, Callable[[], object] | Process]] = []
        self.alive: dict[Process, None] = {}
        self.idle_greenlets: list[greenlet] = []

    @property
    def now(self) -> float:
        """Virtual seconds since the start."""
        return self.ticks / TICKS

    def call_at(self, seconds: float, action: Callable[[], object]) -> None:
        self.tickets += 1
        heappush(self.heap, (max(self.ticks, round(seconds * TICKS)), self.tickets, action))

    def call_later(self, seconds: float, action: Callable[[], object]) -> None:
        self.call_at(self.ticks / TICKS + seconds, action)

    def stop(self, overrun: Overrun) -> None:
        self.overrun = self.overrun or overrun

    def run(self, until: float) -> None:
        """Jump from each entry to the next until none is left, time is up or a limit is passed."""
        self.hub = getcurrent()
        heap, end = self.heap, until * TICKS
        while heap and heap[0][0] <= end and not self.overrun:
            self.ticks, ticket, entry = heappop(heap)
            if not isinstance(entry, Process):
                entry()
            elif entry.ticket == ticket:  # otherwise it has been woken since, or killed
                entry.resume()

    def close(self) -> None:
        self.closing = True
        for process in list(self.alive):
            if process.greenlet:
                process.resume()
        while self.idle_greenlets:
            self.idle_greenlets.pop().throw()
        self.heap.clear()


class Process:
    """Synchronous code in a greenlet, so that it can stop in mid-call while the clock moves on."""

    ticket = 0
    greenlet: "greenlet | None" = None
    # Sets aside state that Python keeps per thread, and returns the call that puts it back.
    step_aside: Callable[[], Callable[[], None]] | None = None
    _interruption: BaseException | None = None
    _killed = False
    _last_words = _LAST_WORDS

    def __init__(
        self, clock: Clock, main: Callable[[], object], owner: Owner | None, memory: Memory, delay: float = 0
    ) -> None:
        self.clock = clock
        self.main = main
        self.owner = owner
        self.memory = memory
        clock.alive[self] = None
        self.wake(round(delay * TICKS))

    def wake(self, ticks: int = 0) -> None:
        """Have the clock resume this process after `ticks`, in place of any earlier request."""
        if not self._killed:
            clock = self.clock
            self.ticket = clock.tickets = clock.tickets + 1
            heappush(clock.heap, (clock.ticks + ticks, self.ticket, self))

    def sleep(self, seconds: float) -> None:
        """What ``time.sleep`` does inside a simulation."""
        if seconds < 0:
            raise ValueError("sleep length must be non-negative")
        if owner := self.owner:
            owner.steps += 1
            if owner.steps > self.clock.limits.task_steps:
                self.clock.stop(Overrun("task_steps", owner))
        self.wake(round(seconds * TICKS))
        self.park()

    def park(self) -> None:
        """Give way until woken."""
        clock = self.clock
        if clock.closing and self._last_words:
            self._last_words -= 1
            raise Shutdown
        come_back = self.step_aside and self.step_aside()
        clock.hub.switch()
        if come_back:
            come_back()
        if clock.closing:
            raise Shutdown
        if self._interruption:
            error, self._interruption = self._interruption, None
            raise error

    def interrupt(self, error: BaseException) -> None:
        """Raise `error` where the process is waiting, as a signal handler would."""
        self._interruption = error
        self.wake()

    def kill(self) -> None:
        """Never run it again, as SIGKILL would: no ``finally`` block gets its turn."""
        self._killed, self.ticket = True, 0

    def resume(self) -> None:
        clock, memory = self.clock, self.memory
        if self.greenlet is None:
            self.greenlet = clock.idle_greenlets.pop() if clock.idle_greenlets else greenlet(_serve)
        clock.process = self
        if memory.places:
            memory.swap()
        try:
            self.greenlet.switch(self)
        finally:
            if memory.places:
                memory.swap()
            clock.process = None

    def _live(self) -> None:
        OWNER.set(self.owner)
        with suppress(Shutdown):
            self.main()


def _serve(process: Any) -> None:
    """Run one process after another: using a greenlet again is far cheaper than making one."""
    clock = process.clock
    while True:
        Context().run(process._live)
        del clock.alive[process]
        process.kill()
        clock.idle_greenlets.append(getcurrent())
        process.greenlet = process.main = None
        process = clock.hub.switch()


def own_copy(holder: object, name: str) -> None:
    """Before running code changes a container that all processes share, give its process another."""
    process, owner = current_process(), OWNER.get()
    if process and owner and owner.isolated and (id(holder), name) not in process.memory.places:
        process.memory.add((id(holder), name), (holder, name), shared := getattr(holder, name))
        setattr(holder, name, shared.copy())


def current_process() -> Process | None:
    clock = this_thread.clock
    return clock.process if clock else None
