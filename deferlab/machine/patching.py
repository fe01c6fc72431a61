"""Patch Python for as long as one simulation lasts."""

import py_compile
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from os.path import exists

from deferlab.machine.disk import Disk
from deferlab.machine.garbage import rarely_collected
from deferlab.machine.http.clients import answered_by
from deferlab.machine.http.exchange import Server
from deferlab.machine.libraries.entry_points import libraries_guarded
from deferlab.machine.patches.clocks import virtual_clocks
from deferlab.machine.patches.event_loops import virtual_event_loops
from deferlab.machine.patches.files import simulated_files
from deferlab.machine.patches.guard import Guard, unaudited_calls_guarded
from deferlab.machine.patches.late_imports import private_imports
from deferlab.machine.patches.output import captured_output
from deferlab.machine.patches.process_calls import simulated_process_calls
from deferlab.machine.patches.threads import RealThreads
from deferlab.machine.patches.tools import without_bytecode
from deferlab.machine.patches.waits import virtual_waits
from deferlab.machine.usercode import is_user_file


@contextmanager
def patched_python(disk: Disk, guard: Guard | None, seed: int, http: Server | None) -> Iterator[RealThreads]:
    """Virtual clocks, waits and files, captured output and seeded randomness. A `guard` stops real I/O."""
    threads = RealThreads()
    with ExitStack() as stack:
        for patch in (
            _bytecode_written_afterwards(),
            virtual_clocks(),
            captured_output(),
            virtual_event_loops(),
            virtual_waits(threads.memories),
            simulated_process_calls(),
            simulated_files(disk),
            private_imports(),
        ):
            stack.enter_context(patch)
        if http:
            stack.enter_context(answered_by(http))
        if guard:
            stack.enter_context(guard.cleanup)
            stack.enter_context(unaudited_calls_guarded())
            stack.enter_context(libraries_guarded(guard))
        stack.enter_context(threads.tracked())
        stack.enter_context(rarely_collected())
        stack.callback(random.setstate, random.getstate())
        random.seed(seed)
        yield threads


@contextmanager
def _bytecode_written_afterwards() -> Iterator[None]:
    """A simulation writes no real file, but a library that it imports should still load quickly next time."""
    before = set(sys.modules)
    with without_bytecode():
        yield
    for name in () if sys.dont_write_bytecode else sys.modules.keys() - before:
        spec = getattr(sys.modules[name], "__dict__", {}).get("__spec__")
        if spec and spec.origin and spec.cached and not is_user_file(spec.origin) and not exists(spec.cached):
            with suppress(OSError):
                py_compile.compile(spec.origin, spec.cached, quiet=2)
