"""Let simulated code call ``asyncio.run`` and AnyIO's ``to_thread.run_sync``, on virtual time."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from anyio import to_thread

from deferlab.machine.clock import current_process
from deferlab.machine.isolation.plaindata import REPLACEMENTS
from deferlab.machine.loop import VirtualLoop
from deferlab.machine.patches.tools import swapped

_real_run_sync = to_thread.run_sync


async def _run_sync(func: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """AnyIO keeps threads of its own, which would sleep in real time."""
    if not current_process():
        return await _real_run_sync(func, *args, **options)
    return await asyncio.get_running_loop().run_in_executor(None, copy_context().run, func, *args)


REPLACEMENTS[id(_real_run_sync)] = _run_sync


@contextmanager
def virtual_event_loops() -> Iterator[None]:
    """A loop that a simulated process makes is a `VirtualLoop`."""
    real = asyncio.new_event_loop

    def new_event_loop() -> asyncio.AbstractEventLoop:
        return VirtualLoop() if current_process() else real()

    with (
        swapped(asyncio, "new_event_loop", new_event_loop),
        swapped(asyncio.events, "new_event_loop", new_event_loop),
        swapped(to_thread, "run_sync", _run_sync),
    ):
        yield
