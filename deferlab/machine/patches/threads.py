"""The real threads that simulated code starts or borrows. They run in real time, for its owner."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from typing import Any

from deferlab.machine import notes
from deferlab.machine.backend import watching
from deferlab.machine.clock import current_process
from deferlab.machine.isolation.memory import Memory
from deferlab.machine.owner import OWNER
from deferlab.machine.patches.clocks import ENDS_SLEEP
from deferlab.machine.patches.guard import THREAD_GUARD, current_guard
from deferlab.machine.patches.tools import swapped
from deferlab.machine.usercode import innermost
from deferlab.messages import Message

_POLLS_FOR_THREADS_TO_END = 10


def _run_until_exit(run: Callable[[], object]) -> None:
    with suppress(SystemExit):  # a test runner would report it as an error
        run()


class RealThreads:
    """Those of one simulation."""

    def __init__(self) -> None:
        self.memories: set[Memory] = set()  # of the processes that have any
        self._working: set[threading.Thread] = set()
        self._ended = threading.Event()

    @contextmanager
    def tracked(self) -> Iterator[None]:
        """Inside the block, their output, files and guard are their owner's. They end with the block."""
        real_start = threading.Thread.start
        real_submit = ThreadPoolExecutor.submit

        def start(thread: threading.Thread) -> None:
            if OWNER.get():
                vars(thread)["run"] = partial(_run_until_exit, self._for_owner(thread.run))
            real_start(thread)

        def submit(pool: ThreadPoolExecutor, work: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
            if not OWNER.get():
                return real_submit(pool, work, *args, **options)
            work = self._for_owner(work)
            token = OWNER.set(None)  # a thread that the pool starts now may work for anyone later
            try:
                return real_submit(pool, work, *args, **options)
            finally:
                OWNER.reset(token)

        with swapped(threading.Thread, "start", start), swapped(ThreadPoolExecutor, "submit", submit):
            try:
                yield
            finally:
                self.end()

    def _for_owner(self, work: Callable[..., Any]) -> Callable[..., Any]:
        message = Message("This task starts a thread of its own. Time spent there is not simulated.")
        notes.note("assumed", "real-thread", message)
        if process := current_process():
            self.memories.add(process.memory)
        context = copy_context()
        context.run(THREAD_GUARD.set, current_guard())
        context.run(ENDS_SLEEP.set, self._ended)

        def run(*args: Any, **options: Any) -> Any:
            if self._ended.is_set():  # it was still in its pool's queue
                raise SystemExit
            self._working.add(thread := threading.current_thread())
            try:
                return context.run(work, *args, **options)
            finally:
                self._working.discard(thread)

        return run

    def end(self) -> None:
        """End the threads that are in the user's code, as the end of a real process would."""
        self._ended.set()
        for _ in range(_POLLS_FOR_THREADS_TO_END):
            running = [watching.Watched(thread) for thread in list(self._working)]
            in_users_code = [code for code in running if innermost(code.frame())]
            if not in_users_code:
                return
            for code in in_users_code:
                code.throw(SystemExit)
            time.sleep(watching.POLL_SECONDS)
