"""Patch Python for as long as one simulation lasts."""

import gc
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from deferlab.machine.patches.clocks import virtual_clocks
from deferlab.machine.patches.event_loops import virtual_event_loops
from deferlab.machine.patches.output import captured_output
from deferlab.machine.patches.process_calls import simulated_process_calls

_ALLOCATIONS_PER_COLLECTION = 100_000


@contextmanager
def patched_python(seed: int) -> Iterator[None]:
    """Virtual clocks and event loops, captured output and seeded randomness."""
    with ExitStack() as stack:
        for patch in (virtual_clocks, captured_output, virtual_event_loops, simulated_process_calls):
            stack.enter_context(patch())
        # Nearly all that a simulation allocates lives to its end, so frequent collections find nothing.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        stack.callback(random.setstate, random.getstate())
        random.seed(seed)
        yield
