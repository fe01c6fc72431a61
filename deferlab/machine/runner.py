"""Run a clock with Python patched for it, and stop it at the limits on real time."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from deferlab.machine import landlock
from deferlab.machine.backend import watching
from deferlab.machine.clock import Clock, Shutdown, this_thread
from deferlab.machine.disk import Disk
from deferlab.machine.http.exchange import Server
from deferlab.machine.limits import Overrun
from deferlab.machine.owner import OWNER
from deferlab.machine.patches.guard import Guard, guard_this_thread
from deferlab.machine.patches.threads import RealThreads
from deferlab.machine.patches.tools import trace_calls
from deferlab.machine.patching import patched_python
from deferlab.machine.process_settings import ProcessSettings, settings_restored
from deferlab.machine.usercode import innermost
from deferlab.machine.watchdog import ImportWatch, MemoryWatch, StallTimer
from deferlab.messages import DeferlabError, Message

Result = TypeVar("Result")

# Once a limit is passed: how long one process may go on running before it is halted, and then abandoned.
_HALT_AFTER_SECONDS = 0.12
_ABANDON_AFTER_SECONDS = 1.5
_one_at_a_time = threading.Lock()  # the patches are global


class Outcome(NamedTuple, Generic[Result]):
    """What `run_watched` gives."""

    report: Result
    changed_settings: ProcessSettings  # by the simulated code; they have been undone


def run_watched(
    clock: Clock,
    disk: Disk,
    run: Callable[[], object],
    report: Callable[[], Result],
    *,
    poll: Callable[[], object] = lambda: None,
    seed: int,
    allow_io: bool,
    http: Server | None = None,
) -> Outcome[Result]:
    """Call `run`, then `report`, then unwind the processes that are left. The real process ends up as it was.

    :param poll: called about 20 times in a real second meanwhile, from outside the simulation.
    :param http: what answers HTTP clients.
    """
    if this_thread.clock:
        raise DeferlabError(Message("A simulation cannot start inside another one."))
    guard = None if allow_io else Guard(disk.folders, is_confined=landlock.version() > 0)

    def poll_outside() -> None:
        if guard:
            guard.do_errands()
        poll()

    def work() -> None:
        this_thread.clock = clock
        if guard:
            guard_this_thread(guard)
            if guard.is_confined:
                landlock.confine(disk.folders, links_in=disk.temporary)
        run()

    with _one_at_a_time, patched_python(disk, guard, seed, http) as threads, settings_restored() as changes:
        result = _Job(clock, report, poll_outside, threads).run_apart(work)
    return Outcome(result, changes)


class _Halt(Shutdown):
    """Thrown into code that never waits. Making it parks the process, so no ``except`` can catch it."""

    def __init__(self) -> None:
        clock = this_thread.clock
        if clock and clock.process and clock.overrun:
            clock.overrun = clock.overrun._replace(owner=clock.overrun.owner or OWNER.get())
            clock.process.park()


class _Job(Generic[Result]):
    """One call of `run_watched`. `_work` runs inside the simulation, and `_poll` outside it."""

    def __init__(
        self, clock: Clock, report: Callable[[], Result], poll: Callable[[], object], threads: RealThreads
    ) -> None:
        self._clock = clock
        self._report = report
        self._threads = threads
        self._callers_poll = poll
        self._began = clock.counted_time()
        self._timer = StallTimer(clock.counted_time)
        self._imports = ImportWatch(clock)
        self._memory = MemoryWatch(clock)
        self._reporting = False
        self._results: list[Result] = []
        self._error: BaseException | None = None

    def run_apart(self, run: Callable[[], object]) -> Result:
        heartbeat = self._clock.heartbeat
        if heartbeat:
            heartbeat.tick()
        try:
            watching.run_apart(partial(self._work, run), self._poll, self._interrupt)
        finally:
            if heartbeat:
                heartbeat.rest()
        if self._error:
            raise self._error
        return self._results[0] if self._results else self._report()  # the work may have been abandoned

    def _interrupt(self) -> None:
        self._clock.stop(Overrun("interrupted"))

    def _work(self, run: Callable[[], object]) -> None:
        try:
            with suppress(_Halt):  # it may arrive just after the process has parked
                run()
            self._reporting = True
            self._results.append(self._report())
        except BaseException as error:
            self._error = error
        finally:
            trace_calls(None)
            self._reporting = False
            with suppress(BaseException):  # whatever the user's code raises as it is unwound
                self._clock.close()

    def _poll(self, code: watching.Watched) -> bool:
        clock = self._clock
        if clock.heartbeat:
            clock.heartbeat.tick()
        if clock.overrun:
            stuck_for = self._timer.seconds_at(clock.process)
            if stuck_for > _HALT_AFTER_SECONDS:
                code.throw(_Halt)
                self._threads.end()  # it may be blocked in waiting for one of them
            if stuck_for > _ABANDON_AFTER_SECONDS:
                clock.overrun = clock.overrun._replace(abandoned=True)
            return not clock.overrun.abandoned
        self._imports.look(code)
        # Every wait takes a new ticket.
        if self._timer.seconds_at(clock.tickets if clock.process else None) > clock.limits.stall_seconds:
            clock.stop(Overrun("stall_seconds", None, innermost(code.frame())))
        elif clock.counted_time() - self._began > clock.limits.real_seconds and not self._reporting:
            clock.stop(Overrun("real_seconds"))
        elif overrun := self._memory.check(code):
            clock.stop(overrun)
        self._callers_poll()
        return True
