"""Run a clock with Python patched for it, and stop it at the limits on real time."""

import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from time import perf_counter
from typing import Generic, TypeVar

from deferlab.machine.backend import watching
from deferlab.machine.clock import Clock, Shutdown, this_thread
from deferlab.machine.limits import Overrun
from deferlab.machine.owner import OWNER
from deferlab.machine.patches.guard import guarded
from deferlab.machine.patches.install import patched_python
from deferlab.machine.patches.tools import trace_calls
from deferlab.machine.usercode import innermost
from deferlab.machine.watchdog import StallTimer
from deferlab.messages import DeferlabError, Message

Result = TypeVar("Result")

# Once a limit is passed: how long one process may go on running before it is halted, and then abandoned.
_HALT_AFTER_SECONDS = 0.12
_ABANDON_AFTER_SECONDS = 2
_one_at_a_time = threading.Lock()  # the patches are global


def run_watched(
    clock: Clock,
    run: Callable[[], object],
    report: Callable[[], Result],
    *,
    poll: Callable[[], object] = lambda: None,
    seed: int,
    allow_io: bool,
    keep_files: bool = True,
) -> Result:
    """Call `run`, then `report`, then unwind the processes that are left, and return the report.

    :param poll: called about 20 times in a real second meanwhile, from outside the simulation.
    """
    if this_thread.clock:
        raise DeferlabError(Message("A simulation cannot start inside another one."))
    job = _Job(clock, run, report, poll)

    def work() -> None:
        this_thread.clock = clock
        with nullcontext() if allow_io else guarded(undo=not keep_files):
            job.work()

    with _one_at_a_time, patched_python(seed):
        watching.run_apart(work, job.poll, lambda: clock.stop(Overrun("interrupted")))
        return job.result()


class _Halt(Shutdown):
    """Thrown into code that never waits. Making it parks the process, so no ``except`` can catch it."""

    def __init__(self) -> None:
        clock = this_thread.clock
        if clock and clock.process and clock.overrun:
            clock.overrun = clock.overrun._replace(owner=clock.overrun.owner or OWNER.get())
            clock.process.park()


class _Job(Generic[Result]):
    """One call of `run_watched`. `work` runs inside the simulation, and `poll` outside it."""

    def __init__(
        self,
        clock: Clock,
        run: Callable[[], object],
        report: Callable[[], Result],
        poll: Callable[[], object],
    ) -> None:
        self._clock = clock
        self._run = run
        self._report = report
        self._callers_poll = poll
        self._began = perf_counter()
        self._timer = StallTimer()
        self._reporting = False
        self._results: list[Result] = []
        self._error: BaseException | None = None

    def work(self) -> None:
        try:
            with suppress(_Halt):  # it may arrive just after the process has parked
                self._run()
            self._reporting = True
            self._results.append(self._report())
        except BaseException as error:
            self._error = error
        finally:
            trace_calls(None)
            self._reporting = False
            with suppress(BaseException):  # whatever the user's code raises as it is unwound
                self._clock.close()

    def result(self) -> Result:
        if self._error:
            raise self._error
        return self._results[0] if self._results else self._report()  # the work may have been abandoned

    def poll(self, code: watching.Watched) -> bool:
        clock = self._clock
        if clock.overrun:
            stuck_for = self._timer.seconds_at(clock.process)
            if stuck_for > _HALT_AFTER_SECONDS:
                code.throw(_Halt)
            return stuck_for < _ABANDON_AFTER_SECONDS
        # Every wait takes a new ticket.
        if self._timer.seconds_at(clock.tickets if clock.process else None) > clock.limits.stall_seconds:
            clock.stop(Overrun("stall_seconds", None, innermost(code.frame())))
        elif perf_counter() - self._began > clock.limits.real_seconds and not self._reporting:
            clock.stop(Overrun("real_seconds"))
        self._callers_poll()
        return True
