"""Stop the learner's code when it does not end or is interrupted. A simulation has its own limits."""

import asyncio
from collections.abc import Callable, Iterator
from time import perf_counter
from types import FrameType
from typing import Any

import deferlab_worker

from deferlab.locales import _
from deferlab.machine.pyodide import watching
from deferlab.machine.usercode import is_importing_library

_CONTACT_SECONDS = 0.3  # between two looks at the page
_GRACE_SECONDS = 0.5  # for a loop to come round, before the code is stopped wherever it is
_MOST_MEGABYTES = 2000  # a tab that takes much more is closed by the browser


class TooLong(Exception):
    """Raised in code that has run for longer than the shell's ``time_limit``."""

    def __str__(self) -> str:
        return _(
            "This code went on and on, so it was stopped here. Look for a loop that never ends."
            " If it only needs more time, such as 60 seconds, first run: {command}",
            command="%config Shell.time_limit = 60",
        )


class Watch:
    """`limit` gives the seconds allowed. `on_contact` is called a few times a second while code runs."""

    def __init__(self, limit: Callable[[], float], on_contact: Callable[[], None]) -> None:
        self._limit = limit
        self._on_contact = on_contact
        self._megabytes = 0.0
        self._loop = asyncio.get_event_loop()
        self.is_reading_input = False
        self.begin()

    def begin(self) -> None:
        """Call it at the start of each request."""
        self._older_tasks = asyncio.all_tasks(self._loop)
        self.restart()

    def restart(self) -> None:
        """Count from now."""
        self._began = self._looked_at = self._contacted_at = perf_counter()
        self._ages: dict[FrameType, float] = {}
        self._unbroken = 0.0  # seconds in the learner's code since the last simulation

    def poll(self, code: watching.Watched) -> bool:
        """For `watching.polled`."""
        now = perf_counter()
        step = 0 if is_importing_library(code.frame()) else now - self._looked_at
        self._looked_at = now
        users = code.users_frames()
        is_same_code = bool(users) and users[-1] in self._ages
        self._ages = {frame: self._ages.get(frame, -step) + step for frame in users}
        self._unbroken = self._unbroken + step if is_same_code and not code.is_waiting() else 0
        # One long call, such as `check`, may end. A loop of the learner's does not go round again.
        watching.break_loops([frame for frame, age in self._ages.items() if age > self._limit()], TooLong)
        if self._unbroken > self._limit() + _GRACE_SECONDS:
            self._unbroken = self._limit()
            code.throw(TooLong)
        has_grown = self._megabytes < (megabytes := watching.memory_mb())
        self._megabytes = megabytes
        if users and has_grown and megabytes > _MOST_MEGABYTES and not code.is_waiting():
            code.throw(MemoryError)
        if now - self._contacted_at > _CONTACT_SECONDS and self._is_interrupted(can_stop=bool(users)):
            code.throw(KeyboardInterrupt)
        return True

    def _is_interrupted(self, *, can_stop: bool) -> bool:
        self._contacted_at = perf_counter()
        self._on_contact()
        deferlab_worker.report_in()
        return can_stop and bool(deferlab_worker.was_interrupted())

    def poll_waiting(self) -> None:
        """Call it while a cell is suspended. No `poll` sees code that awaits, so this cancels its tasks."""
        if self.is_reading_input or not (tasks := asyncio.all_tasks(self._loop) - self._older_tasks):
            return
        if self._is_interrupted(can_stop=True):
            for task in tasks:
                task.cancel()
        elif perf_counter() - self._began > self._limit():
            for task in tasks:
                watching.break_loops(_waiting_frames(task.get_coro()), TooLong)
                task.cancel(str(TooLong()))


def _waiting_frames(waiter: Any) -> Iterator[FrameType]:
    while frame := getattr(waiter, "cr_frame", None):
        yield frame
        waiter = waiter.cr_await
