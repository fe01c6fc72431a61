"""Make waiting on a lock, a queue or ``select`` take virtual time."""

import math
import queue
import select
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from deferlab.machine.clock import TICKS, Process, current_process
from deferlab.machine.isolation.memory import Memory
from deferlab.machine.isolation.plaindata import LOCKS, REPLACEMENTS
from deferlab.machine.patches.guard import current_guard
from deferlab.machine.patches.tools import swapped
from deferlab.machine.usercode import is_user_file

_POLL_SECONDS = 1
_real_lock = threading.Lock
_real_simple_queue = queue.SimpleQueue
_with_threads: list[set[Memory]] = []  # the last is that of the running simulation


def _waiting_process() -> Process | None:
    """The running process, unless it has a real thread that might end its wait in real time."""
    process = current_process()
    return process if process and not (_with_threads and process.memory in _with_threads[-1]) else None


def _called_by_user() -> bool:
    return current_process() is not None and is_user_file(sys._getframe(2).f_code.co_filename)


class _VirtualLock:
    """A lock for which a simulated process waits by sleeping."""

    def __init__(self) -> None:
        self._lock = _real_lock()

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        process = _waiting_process()
        if process is None:
            return self._lock.acquire(blocking, timeout)
        left = 0 if not blocking else math.inf if timeout < 0 else timeout
        while not self._lock.acquire(blocking=False):
            if left <= 0:
                return False
            # At least a tick, or a caller that loops on a rounding error would never reach its deadline.
            process.sleep(max(1 / TICKS, min(left, _POLL_SECONDS)))
            left -= _POLL_SECONDS
        return True

    def release(self, *exception: object) -> None:
        self._lock.release()

    def locked(self) -> bool:
        return self._lock.locked()

    __enter__ = acquire
    __exit__ = release


class _Lock:
    """Stands for ``threading.Lock``. Libraries get the real one."""

    def __new__(cls) -> Any:
        return _VirtualLock() if _called_by_user() else _real_lock()


class _SimpleQueue(queue.SimpleQueue[Any]):
    """Stands for ``queue.SimpleQueue``, which waits in C. The user's code gets a ``Queue``."""

    def __new__(cls) -> Any:
        if cls is not _SimpleQueue:
            return super().__new__(cls)
        return queue.Queue() if _called_by_user() else _real_simple_queue()


LOCKS.update(dict.fromkeys((type(_real_lock()), _VirtualLock), _VirtualLock))
REPLACEMENTS.update({id(_real_lock): _Lock, id(_real_simple_queue): _SimpleQueue})


def _lock_for_condition() -> Any:
    """A `Condition` waits on a lock of its own, and so do an `Event`, a `Queue` and a `Semaphore`."""
    return (
        _VirtualLock() if _waiting_process() and sys._getframe(1).f_code.co_name == "wait" else _real_lock()
    )


@contextmanager
def virtual_waits(with_threads: set[Memory]) -> Iterator[None]:
    """`with_threads` holds the memories of the processes that go on waiting in real time."""
    real_select = select.select
    real_monotonic = vars(queue)["time"]

    def stopwatch() -> Any:
        return time.monotonic() if _waiting_process() else real_monotonic()

    def select_files(read: Any, write: Any, trouble: Any, timeout: float | None = None, /) -> Any:
        if timeout is None or not _waiting_process():
            return real_select(read, write, trouble, timeout)
        # With real I/O off, nothing outside can make a file ready.
        may_become_ready = (read or write or trouble) and not current_guard()
        ready = real_select(read, write, trouble, timeout if may_become_ready else 0)
        if timeout and not any(ready):
            time.sleep(timeout)
        return ready

    with ExitStack() as stack:
        _with_threads.append(with_threads)
        stack.callback(_with_threads.pop)
        for target, name, replacement in (
            (threading, "Lock", _Lock),
            (queue, "SimpleQueue", _SimpleQueue),
            (threading, "_allocate_lock", _lock_for_condition),
            (threading, "_time", stopwatch),  # both modules bound the real clock when imported
            (queue, "time", stopwatch),
            (select, "select", select_files),
        ):
            stack.enter_context(swapped(target, name, replacement))
        yield
