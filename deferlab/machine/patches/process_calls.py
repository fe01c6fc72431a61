"""Calls that take simulated code for a real process: its environment, signals, and exiting."""

import atexit
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from deferlab.machine import notes
from deferlab.machine.clock import own_copy
from deferlab.machine.owner import OWNER
from deferlab.machine.patches.tools import swapped
from deferlab.machine.usercode import is_user_file


def _called_by_user() -> bool:
    return OWNER.get() is not None and is_user_file(sys._getframe(2).f_code.co_filename)


@contextmanager
def simulated_process_calls() -> Iterator[None]:
    """A change to the environment ends with its process, and what would end the real process is refused."""
    real_signal = signal.signal
    real_register = atexit.register
    pid = os.getpid()
    changed_variables: set[str] = set()

    def change_environment(real: Callable[..., None], name: Any, *value: Any) -> None:
        """``os.environ`` calls this just before it changes its own table."""
        for environ in os.environ, getattr(os, "environb", None):
            if hasattr(environ, "_data"):
                own_copy(environ, "_data")
        real(name, *value)
        changed_variables.add(os.fsdecode(name))

    def restore_environment() -> None:
        """C has one environment for all the simulated processes."""
        for name in changed_variables:
            if name in os.environ:
                os.putenv(name, os.environ[name])
            else:
                os.unsetenv(name)

    def handle_signal(*args: Any) -> Any:
        # A library gets Python's own error for a handler that is set off the main thread.
        if _called_by_user():
            notes.refuse("signal.signal")
        return real_signal(*args)

    def register_at_exit(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        """The user's function would run after the simulation, on the real disk."""
        return function if _called_by_user() else real_register(function, *args, **options)

    def refused(name: str, real: Callable[..., Any], *args: Any) -> Any:
        """Each of these would end the kernel or the command with no message."""
        if OWNER.get() and os.getpid() == pid:
            notes.refuse(name)
        return real(*args)

    with ExitStack() as stack:
        stack.callback(restore_environment)
        for name in "putenv", "unsetenv":
            stack.enter_context(swapped(os, name, partial(change_environment, getattr(os, name))))
        stack.enter_context(swapped(signal, "signal", handle_signal))
        stack.enter_context(swapped(atexit, "register", register_at_exit))
        for module, name in (os, "_exit"), (os, "abort"), (signal, "alarm"), (signal, "setitimer"):
            if real := getattr(module, name, None):  # Windows has no timers
                stack.enter_context(
                    swapped(module, name, partial(refused, f"{module.__name__}.{name}", real))
                )
        yield
