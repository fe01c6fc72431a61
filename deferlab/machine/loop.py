"""An asyncio event loop that waits on the virtual clock."""

import asyncio
import selectors
import sys
from collections.abc import Callable
from contextvars import Context
from functools import partial
from typing import Any

from deferlab.machine.clock import TICKS, Process, Shutdown, current_process, this_thread
from deferlab.machine.heartbeat import Heartbeat
from deferlab.machine.limits import Overrun
from deferlab.machine.owner import OWNER, Owner

_FREE_ROUNDS = 20  # a loop that spins without ever waiting is charged time after this many rounds
_SPIN_SECONDS = 0.02
_REAL_SOCKET_WAIT_SECONDS = 0.25


class _VirtualSelector(selectors.DefaultSelector):
    """Where the loop would block in the kernel, it parks its process."""

    def __init__(self, process: Process) -> None:
        super().__init__()
        self._process = process
        self._spins = 0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if self.get_map():  # real sockets, when I/O is allowed
            timeout = (
                _REAL_SOCKET_WAIT_SECONDS if timeout is None else min(timeout, _REAL_SOCKET_WAIT_SECONDS)
            )
            if ready := super().select(timeout):
                return ready
        if timeout == 0:
            self._spins += 1
            if self._spins < _FREE_ROUNDS:
                return []
            timeout = _SPIN_SECONDS
        self._spins = 0
        if timeout is not None:
            self._process.wake(round(timeout * TICKS) or 1)
        self._process.park()
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    """The loop of the simulated process that creates it."""

    def __init__(self) -> None:
        process = current_process()
        assert process
        self._process = process
        self._clock = process.clock
        self.blocked = False  # in time.sleep, so that nothing else on this loop may run
        super().__init__(_VirtualSelector(process))
        process.save_thread_state = self._save_thread_state
        self.set_exception_handler(_log_to_owner)

    def time(self) -> float:
        """The virtual ``time.monotonic()``."""
        return (self._clock.uptime + self._clock.ticks) / TICKS

    def call_soon(self, callback: Any, *args: Any, context: Context | None = None) -> asyncio.Handle:  # type: ignore[override]
        """Also counts a step for the callback's owner, and wakes the loop's process if it is parked."""
        clock = self._clock
        if context is not None and (owner := context.get(OWNER)):
            owner.steps += 1
            if owner.steps > clock.limits.task_steps:
                clock.stop(Overrun("task_steps", owner))
            if (
                clock.heartbeat
            ):  # one process runs many triggers, so the process does not tell whose turn it is
                args = (clock.heartbeat, owner, callback, args)
                callback = _call_as
        if clock.process is not self._process and not self.blocked:
            self._process.wake()
        return super().call_soon(callback, *args, context=context)

    def call_soon_threadsafe(self, callback: Any, *args: Any, context: Context | None = None) -> Any:  # type: ignore[override]
        """Another simulated process is on the same thread, so it needs no socket to wake the loop."""
        if this_thread.clock is self._clock:
            return self.call_soon(callback, *args, context=context)
        return super().call_soon_threadsafe(callback, *args, context=context)

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> "asyncio.Future[Any]":  # type: ignore[override]
        """Work sent to a thread becomes one more process, with the same memory."""
        future = self.create_future()

        def work() -> None:
            try:
                settle = partial(future.set_result, func(*args))
            except Shutdown:
                raise
            except BaseException as error:
                settle = partial(future.set_exception, error)
            if not future.done():
                settle()

        Process(self._clock, work, OWNER.get(), self._process.memory)
        return future

    def close(self) -> None:
        """The process can then park with nothing of asyncio's to save."""
        self._process.save_thread_state = None
        super().close()

    def add_signal_handler(self, sig: int, callback: Any, *args: Any) -> None:  # type: ignore[override]
        """A simulated process gets no signals."""
        raise NotImplementedError

    def _make_self_pipe(self) -> None:
        """asyncio wakes a loop through a pair of sockets. This one waits on the clock, and needs none."""
        self._csock = None

    def _close_self_pipe(self) -> None:
        pass

    def _save_thread_state(self) -> Callable[[], None]:
        """asyncio keeps one running loop and task per thread, and all processes share a thread."""
        # asyncio offers these four underscored functions to other event loops. A test holds their behaviour.
        running = asyncio._get_running_loop()
        hooks = sys.get_asyncgen_hooks()
        task = running and asyncio.current_task(running)
        self.blocked = task is not None
        if running and task:
            asyncio._leave_task(running, task)
        asyncio._set_running_loop(None)
        sys.set_asyncgen_hooks(None, None)

        def restore() -> None:
            sys.set_asyncgen_hooks(*hooks)
            asyncio._set_running_loop(running)
            if running and task:
                asyncio._enter_task(running, task)
            self.blocked = False

        return restore


def _call_as(heartbeat: Heartbeat, owner: Owner, callback: Callable[..., object], args: Any) -> None:
    heartbeat.show(owner)
    callback(*args)


def _log_to_owner(loop: asyncio.AbstractEventLoop, details: dict[str, Any]) -> None:
    if owner := OWNER.get():
        owner.log("ERROR", f"{details['message']}: {details.get('exception')!r}")
