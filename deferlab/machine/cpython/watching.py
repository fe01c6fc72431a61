"""Look at running code at intervals of real time, and raise an exception in it. Here a thread does so."""

import ctypes
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

import psutil

POLL_SECONDS = 0.05
PerThread = threading.local  # the work of `run_apart` has attributes of its own


class Watched:
    """Code that is running."""

    def __init__(self, thread: threading.Thread) -> None:
        self._thread = thread

    def frame(self) -> FrameType | None:
        """Where it is now."""
        return sys._current_frames().get(self._thread.ident or 0)

    def throw(self, error: type[BaseException]) -> None:
        """Raise `error` at its next Python instruction. Code that is inside C gets it only on returning."""
        thread_id = ctypes.c_ulong(self._thread.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, ctypes.py_object(error))


Poll = Callable[[Watched], bool]  # says whether to go on watching


def run_apart(work: Callable[[], None], poll: Poll, on_interrupt: Callable[[], None]) -> bool:
    """Run `work` where it cannot disturb the caller's event loop, and say whether it ended.

    If `poll` gives up first, the work is left running. On Ctrl-C, `on_interrupt` is called and the polling
    goes on, so that it can end the work; KeyboardInterrupt is raised afterwards.
    """
    # An interrupted Thread.join can report a live thread as ended, so the thread says so itself.
    ended = threading.Event()

    def main() -> None:
        try:
            work()
        finally:
            ended.set()

    thread = threading.Thread(target=main, name="deferlab", daemon=True)
    try:
        thread.start()
        _poll_until(ended, thread, poll)
    except BaseException:
        on_interrupt()
        if thread.ident:
            _poll_until(ended, thread, poll)
        raise
    finally:
        if ended.is_set():
            thread.join()
    return ended.is_set()


@contextmanager
def polled(poll: Poll) -> Iterator[None]:
    """Watch the body of the ``with`` block, which runs on the caller's own thread."""
    ended = threading.Event()
    arguments = (ended, threading.current_thread(), poll)
    watcher = threading.Thread(target=_poll_until, args=arguments, name="deferlab-watcher", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def _poll_until(ended: threading.Event, thread: threading.Thread, poll: Poll) -> None:
    watched = Watched(thread)
    while not ended.wait(POLL_SECONDS) and poll(watched):
        pass


def memory_mb(pid: int | None = None) -> float:
    """The resident memory of this process, or of another; 0 if that has gone."""
    try:
        resident = psutil.Process(pid).memory_info().rss
    except psutil.Error:
        return 0
    return resident / 2**20
