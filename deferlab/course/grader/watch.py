"""Keep each step of the examiner's process within its time and memory."""

import faulthandler
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from time import monotonic
from typing import NoReturn

_MOST_GROWTH = 1024**3  # bytes
_GRACE_SECONDS = 2
_POLL_SECONDS = 0.05


def cap_memory() -> None:
    """Refuse a huge allocation, which a `Watch` would see too late."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (2 * _MOST_GROWTH, 2 * _MOST_GROWTH))


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Watch:
    """Interrupts a slow step. Ends the process if that does not help, or if memory runs out.

    `report` is told first: whether memory was the cause, and the cell and line that were running.
    """

    def __init__(
        self, cell_of_file: Mapping[str, int], report: Callable[[bool, tuple[int, int] | None], None]
    ) -> None:
        self._cell_of_file = cell_of_file
        self._report = report
        self._most_bytes = _peak_bytes() + _MOST_GROWTH
        self.has_interrupted = False

    @contextmanager
    def limit(self, seconds: float, *, interrupt: bool = True) -> Iterator[None]:
        """Watch one step. Without `interrupt`, a slow one ends the process."""
        deadline = monotonic() + seconds
        done = threading.Event()
        self.has_interrupted = False

        def poll() -> None:
            while not done.wait(_POLL_SECONDS):
                if _peak_bytes() > self._most_bytes:
                    self.end_for_memory()
                if monotonic() > deadline and not self.has_interrupted:
                    self.has_interrupted = True
                    self._report(False, self._place())
                    if not interrupt:
                        os._exit(1)
                    _interrupt()

        # This needs no Python to run, so it ends code that is stuck in C as well.
        faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True)
        thread = threading.Thread(target=poll, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            faulthandler.cancel_dump_traceback_later()

    def end_for_memory(self) -> NoReturn:
        """The notebook's variables still hold that memory, so later steps would fail through no fault."""
        self._report(True, self._place())
        os._exit(1)

    def _place(self) -> tuple[int, int] | None:
        """The innermost line of a cell. A simulation runs on a thread of its own, so the main one is last."""
        frames = sys._current_frames()
        for thread in sorted(frames, key=lambda thread: thread == threading.main_thread().ident):
            for frame, line in traceback.walk_stack(frames[thread]):
                if cell := self._cell_of_file.get(frame.f_code.co_filename):
                    return cell, line
        return None


def _interrupt() -> None:
    """A real signal, which also ends a `time.sleep`."""
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
