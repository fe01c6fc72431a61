"""One line on standard error that says how far long work has got, in a terminal or a notebook only."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import perf_counter

_QUIET_SECONDS = 3  # work that ends sooner shows nothing
_SECONDS_BETWEEN = 0.5


class _Line:
    def __init__(self) -> None:
        self._stream = sys.stderr
        self._width = 0
        self.due = perf_counter() + _QUIET_SECONDS

    def write(self, text: str) -> None:
        """Replace the line; with no text, erase it."""
        if text or self._width:
            print(f"\r{' ' * self._width}\r{text}", end="", file=self._stream, flush=True)
        self._width = len(text) + sum(not letter.isascii() for letter in text)  # those may be twice as wide
        self.due = perf_counter() + _SECONDS_BETWEEN


_LINE: ContextVar[_Line | None] = ContextVar("progress", default=None)


@contextmanager
def progress_shown() -> Iterator[None]:
    """Inside the block `report_progress` writes, unless standard error is a file or a pipe."""
    is_watched = sys.stderr.isatty() or "ipykernel" in type(sys.stderr).__module__
    if _LINE.get() or not is_watched:
        yield
        return
    token = _LINE.set(line := _Line())
    try:
        yield
    finally:
        _LINE.reset(token)
        line.write("")


def is_progress_due() -> bool:
    """Whether `report_progress` would write now."""
    line = _LINE.get()
    return bool(line and perf_counter() > line.due)


def report_progress(text: object) -> None:
    """Say what is being done, if it is time to."""
    if (line := _LINE.get()) and is_progress_due():
        line.write(str(text))
