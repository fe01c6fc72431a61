"""Keep the garbage collector out of work that makes no garbage."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_PER_COLLECTION = 100_000
_IN_A_COMMAND = 1_000_000  # about 100 MB of garbage at worst, and more than most commands ever allocate


def collect_rarely_until_exit() -> None:
    """`rarely_collected`, for the whole life of a command."""
    gc.set_threshold(_IN_A_COMMAND)
    atexit.register(gc.freeze)  # as it exits, Python would search the whole heap for cycles several times


@contextmanager
def rarely_collected() -> Iterator[None]:
    """For imports, parsing and simulations: nearly all that they allocate lives to their end."""
    thresholds = gc.get_threshold()
    gc.set_threshold(max(thresholds[0], _ALLOCATIONS_PER_COLLECTION))
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextmanager
def uncollected() -> Iterator[None]:
    """For code that makes many small tuples and no cycles: scanning the heap would double its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
