"""Start the thread pools of known libraries outside a simulation's confinement.

A thread that confined code starts stays confined for good. Were it one of a library's own, the user's next
real write with that library would fail, long after the simulation.
"""

import io
from functools import cache
from importlib import import_module
from types import ModuleType

from deferlab.machine.patches.guard import Guard


def _hold_pyarrows(guard: Guard, pyarrow: ModuleType) -> None:
    """Its pools grow on the thread that gives them work, so they are kept at one thread each."""
    read_csv = import_module("pyarrow.csv").read_csv
    guard.cleanup.callback(pyarrow.set_cpu_count, pyarrow.cpu_count())
    guard.cleanup.callback(pyarrow.set_io_thread_count, pyarrow.io_thread_count())
    pyarrow.set_cpu_count(1)
    pyarrow.set_io_thread_count(1)
    guard.call_unconfined(lambda: read_csv(pyarrow.BufferReader(b"x\n1\n")))


def _start_polars(guard: Guard, polars: ModuleType) -> None:
    """Each of its pools starts all its threads when it is first used."""
    guard.call_unconfined(lambda: _use_polars(polars))


@cache
def _use_polars(polars: ModuleType) -> None:
    frame = polars.DataFrame({"x": [1]})
    frame.write_parquet(io.BytesIO())
    frame.lazy().sort("x").sink_csv(io.BytesIO())


STARTERS = {"pyarrow": _hold_pyarrows, "polars": _start_polars}
