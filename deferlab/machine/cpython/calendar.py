"""Replace the calendar beneath ``datetime.now()`` and its kin, which time-machine does in C."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import time_machine

READER_DEPTH = 1  # from `read_ns` to the frame that asked for the time


@contextmanager
def replaced(read_ns: Callable[[], int]) -> Iterator[None]:
    """Take every reading from `read_ns`, called straight from the reader's frame. Local time becomes UTC."""
    with time_machine.travel(datetime(2000, 1, 1, tzinfo=UTC), tick=False) as traveller:
        # time-machine has no public way to answer each thread differently. A test holds this assumption.
        traveller.time_ns = read_ns  # type: ignore[method-assign]
        yield


def real_ns() -> int:
    """The true time, while the calendar is replaced."""
    return time_machine.escape_hatch.time.time_ns()
