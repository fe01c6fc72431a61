"""Calls that take simulated code for a real process: threads and waits on them, signals, exiting outright."""

import math
import os
import queue
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any

from deferlab.machine import notes
from deferlab.machine.clock import TICKS, Process, current_process
from deferlab.machine.isolation.memory import Memory
from deferlab.machine.owner import OWNER
from deferlab.machine.patches.tools import swapped
from deferlab.machine.usercode import is_user_file
from deferlab.messages import Message

_POLL_SECONDS = 1


class _Waiter:
    """The lock on which a `Condition` waits, and so an `Event`, a `Queue` or a `Semaphore`."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._lock = threading.Lock()
        self.release = self._lock.release

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        left = 0 if not blocking else math.inf if timeout < 0 else timeout
        while not self._lock.acquire(blocking=False):
            if left <= 0:
                return False
            # At least a tick, or a caller that loops on a rounding error would never reach its deadline.
            self._process.sleep(max(1 / TICKS, min(left, _POLL_SECONDS)))
            left -= _POLL_SECONDS
        return True


@contextmanager
def simulated_process_calls() -> Iterator[None]:
    """Waits become virtual, a real thread is noted, and what would end the real process is refused."""
    real_start = threading.Thread.start
    real_submit = ThreadPoolExecutor.submit
    real_select = select.select
    real_signal = signal.signal
    pid = os.getpid()
    real_monotonic = vars(queue)["time"]
    with_threads: set[Memory] = set()

    def note_thread() -> bool:
        if owner := OWNER.get():
            message = Message("This task starts a thread of its own. Time spent there is not simulated.")
            notes.note("assumed", "real-thread", message)
            if process := current_process():
                with_threads.add(process.memory)
        return owner is not None

    def waiting_virtually() -> Process | None:
        """Waiting is a sleep, unless the process has a real thread that might end it."""
        process = current_process()
        return process if process and process.memory not in with_threads else None

    def stopwatch() -> Any:
        return time.monotonic() if waiting_virtually() else real_monotonic()

    def start(thread: threading.Thread) -> None:
        """A real thread cannot wait on the virtual clock, but its output still belongs to its owner."""
        if note_thread():
            vars(thread)["run"] = partial(copy_context().run, thread.run)
        real_start(thread)

    def submit(pool: ThreadPoolExecutor, /, *args: Any, **options: Any) -> Any:
        note_thread()  # the pool may have its threads already
        return real_submit(pool, *args, **options)

    def new_lock() -> Any:
        process = waiting_virtually()
        return _Waiter(process) if process and sys._getframe(1).f_code.co_name == "wait" else threading.Lock()

    def select_files(read: Any, write: Any, trouble: Any, timeout: float | None = None, /) -> Any:
        if read or write or trouble or timeout is None or not current_process():
            return real_select(read, write, trouble, timeout)
        time.sleep(timeout)
        return [], [], []

    def handle_signal(*args: Any) -> Any:
        # A library gets Python's own error for a handler that is set off the main thread.
        if OWNER.get() and is_user_file(sys._getframe(1).f_code.co_filename):
            notes.refuse("signal.signal")
        return real_signal(*args)

    def refused(name: str, real: Callable[..., Any], *args: Any) -> Any:
        """Each of these would end the kernel or the command, with no message."""
        if OWNER.get() and os.getpid() == pid:
            notes.refuse(name)
        return real(*args)

    with ExitStack() as stack:
        for target, name, replacement in (
            (threading.Thread, "start", start),
            (ThreadPoolExecutor, "submit", submit),
            (threading, "_allocate_lock", new_lock),
            (threading, "_time", stopwatch),  # both modules bound the real clock when imported
            (queue, "time", stopwatch),
            (select, "select", select_files),
            (signal, "signal", handle_signal),
        ):
            stack.enter_context(swapped(target, name, replacement))
        for module, name in (os, "_exit"), (signal, "alarm"), (signal, "setitimer"):
            if real := getattr(module, name, None):  # Windows has no timers
                stack.enter_context(
                    swapped(module, name, partial(refused, f"{module.__name__}.{name}", real))
                )
        yield
