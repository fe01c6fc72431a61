"""The virtual clock, and the processes that take turns on it."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from datetime import datetime
from heapq import heappop, heappush
from time import perf_counter
from types import FrameType
from typing import Any

from deferlab.machine import heartbeat
from deferlab.machine.backend import parking, watching
from deferlab.machine.isolation.memory import Memory
from deferlab.machine.limits import Limits, Overrun
from deferlab.machine.owner import OWNER, Owner

TICKS = 1_000_000  # per second; whole microseconds keep sums exact
_WAITS_DURING_SHUTDOWN = 3  # a process that goes on catching Shutdown and waiting is then left parked


class Shutdown(BaseException):
    """Unwinds the processes that are still alive when a simulation ends."""


class _ThisThread(watching.PerThread):
    clock: "Clock | None" = None


this_thread = _ThisThread()


class Clock:
    """A heap of things to do, ordered by time and then by a ticket, so that ties never vary."""

    def __init__(self, start: datetime, limits: Limits, uptime: float) -> None:
        self.epoch = round(start.timestamp() * TICKS)
        self.uptime = round(uptime * TICKS)  # what time.monotonic() reads at the start
        self.limits = limits
        self.ticks = 0
        self.tickets = 0  # each entry of the heap takes the next number
        self.process: Process | None = None  # the one that is running
        self.overrun: Overrun | None = None
        self.excused_seconds = 0.0  # real time that the limits do not count
        self.closing = False
        self.heartbeat = heartbeat.current
        self.main_stack = parking.current_stack()
        self.heap: list[tuple[int, int, Callable[[], object] | Process]] = []
        self.alive: dict[Process, None] = {}
        self.idle_stacks: list[parking.Stack] = []

    @property
    def now(self) -> float:
        """Virtual seconds since the start."""
        return self.ticks / TICKS

    def begin_at(self, seconds: float) -> None:
        """Before `run`: set the clock back to a negative time, for what was under way at the start."""
        self.ticks = round(seconds * TICKS)
        self.uptime -= self.ticks

    def call_at(self, seconds: float, action: Callable[[], object]) -> None:
        """Call `action` that long after the start, or now if that is past. It must not wait."""
        self.tickets += 1
        heappush(self.heap, (max(self.ticks, round(seconds * TICKS)), self.tickets, action))

    def call_later(self, seconds: float, action: Callable[[], object]) -> None:
        """Call `action` that long from now."""
        self.call_at(self.ticks / TICKS + seconds, action)

    def counted_time(self) -> float:
        """Real seconds from an arbitrary start, as the limits count them."""
        return perf_counter() - self.excused_seconds

    def stop(self, overrun: Overrun) -> None:
        """End `run` after the present entry. The first reason given is kept."""
        self.overrun = self.overrun or overrun

    def run(self, until: float) -> None:
        """Jump from each entry to the next until none is left, time is up or a limit is passed."""
        self.main_stack = parking.current_stack()
        heap = self.heap
        end = until * TICKS
        while heap and heap[0][0] <= end and not self.overrun:
            self.ticks, ticket, entry = heappop(heap)
            if not isinstance(entry, Process):
                entry()
            elif entry.ticket == ticket:  # otherwise it has been woken since, or killed
                entry.resume()

    def run_at_once(self, process: "Process") -> None:
        """Before `run`: let one process go until it ends or first waits, and no further."""
        self.main_stack = parking.current_stack()
        process.resume()
        process.kill()

    def close(self) -> None:
        """Raise `Shutdown` in every process that is still parked."""
        self.closing = True
        for process in list(self.alive):
            if process.stack:
                process.resume()
        while self.idle_stacks:
            parking.discard(self.idle_stacks.pop())
        self.heap.clear()


class Process:
    """Synchronous code on a stack of its own, so that it can stop in mid-call while the clock moves on."""

    ticket = 0
    stack: parking.Stack | None = None
    # Saves state that Python keeps per thread, and returns the call that puts it back.
    save_thread_state: Callable[[], Callable[[], None]] | None = None
    _interruption: BaseException | None = None
    _killed = False
    _waits_left = _WAITS_DURING_SHUTDOWN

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
            clock.tickets += 1
            self.ticket = clock.tickets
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
        if clock.closing and self._waits_left:
            self._waits_left -= 1
            raise Shutdown
        restore = self.save_thread_state and self.save_thread_state()
        clock.main_stack.switch()
        if restore:
            restore()
        if clock.closing:
            raise Shutdown
        if self._interruption:
            error = self._interruption
            self._interruption = None
            raise error

    def interrupt(self, error: BaseException) -> None:
        """Raise `error` where the process is waiting, as a signal handler would."""
        self._interruption = error
        self.wake()

    def kill(self) -> None:
        """Never run it again, as SIGKILL would: no ``finally`` block gets its turn."""
        self._killed = True
        self.ticket = 0

    def parked_frame(self) -> FrameType | None:
        """Where it is waiting; None if it has not started, is running or has ended."""
        return parking.parked_frame(self.stack) if self.stack else None

    def resume(self) -> None:
        """Run it, with its own memory swapped in, until it parks or ends. Only the clock calls this."""
        clock = self.clock
        memory = self.memory
        if self.stack is None:
            self.stack = clock.idle_stacks.pop() if clock.idle_stacks else parking.Stack(_serve)
        clock.process = self
        if clock.heartbeat and self.owner:
            clock.heartbeat.show(self.owner)
        if memory.places:
            memory.swap()
        try:
            self.stack.switch(self)
        finally:
            if memory.places:
                memory.swap()
            clock.process = None

    def _run_main(self) -> None:
        OWNER.set(self.owner)
        with suppress(Shutdown):
            self.main()


def _serve(process: Any) -> None:
    """Run one process after another: using a stack again is far cheaper than making one."""
    clock = process.clock
    while True:
        Context().run(process._run_main)
        del clock.alive[process]
        process.kill()
        clock.idle_stacks.append(parking.current_stack())
        process.stack = None
        process.main = None
        process = clock.main_stack.switch()


def own_copy(holder: object, name: str) -> None:
    """Before running code changes a container that all processes share, give its process another."""
    process = current_process()
    owner = OWNER.get()
    if process and owner and owner.isolated and (id(holder), name) not in process.memory.places:
        process.memory.add((id(holder), name), (holder, name), shared := getattr(holder, name))
        setattr(holder, name, shared.copy())


def current_process() -> Process | None:
    """The simulated process that is running this code, if any."""
    clock = this_thread.clock
    return clock.process if clock else None
