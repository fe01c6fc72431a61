"""Run a command in a child process, and kill that if it is stuck in C or takes too much memory.

Code that is stuck in C, such as a regular expression that backtracks, holds the interpreter's lock. No
thread can then stop it, or even notice Ctrl-C. Another process can.
"""

import ctypes
import faulthandler
import os
import re
import select
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from deferlab.machine import heartbeat
from deferlab.machine.backend import watching
from deferlab.machine.disk import clean_up_after
from deferlab.machine.limits import Limits
from deferlab.machine.usercode import Location, is_user_file

_POLL_SECONDS = 0.02
# The child's own watchdog gets the first chance, since it can still give the unfinished run.
_EXTRA_SECONDS = 1.5
_EXTRA_MB = 350
_SET_PARENT_DEATH_SIGNAL = 1
_SECONDS_TO_EXIT = 1  # after Ctrl-C


class Killed(NamedTuple):
    """Why the child was killed, and where it was."""

    limit: str
    owner: str
    location: str


def supervise(limits: Limits) -> int | Killed | None:
    """Fork. The child gets None, and does the work. The parent waits, and gets how the child ended.

    Where a process cannot fork, or should not, the caller gets None and goes on unsupervised.
    """
    if not hasattr(os, "fork") or threading.active_count() > 1:
        return None
    shared = heartbeat.Heartbeat()
    reader, writer = os.pipe()
    sys.stdout.flush()
    if child := os.fork():
        os.close(writer)
        try:
            return _watch(child, reader, shared, limits)
        finally:
            clean_up_after(child)
    os.close(reader)
    if sys.platform == "linux":  # if the parent is killed, nothing else could end the child
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
    heartbeat.current = shared
    faulthandler.register(signal.SIGUSR1, writer)  # in C, so it needs no lock
    return None


def _watch(child: int, stacks: int, shared: heartbeat.Heartbeat, limits: Limits) -> int | Killed:
    signals: list[int] = []
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda number, _: signals.append(number))
    last_beat = heartbeat.IDLE
    # Polls are counted, and not seconds, so that a suspended laptop is not taken for a stall.
    silent_polls = 0
    while True:
        select.select([stacks], [], [], _POLL_SECONDS)  # the pipe closes when the child exits
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        if signals:
            _end(child, signal.SIGINT)
            return 128 + signals[0]
        silent_polls = silent_polls + 1 if shared.beat == last_beat != heartbeat.IDLE else 0
        last_beat = shared.beat
        if silent_polls * _POLL_SECONDS > limits.stall_seconds + _EXTRA_SECONDS:
            return _kill(child, stacks, "stall_seconds", shared)
        if last_beat != heartbeat.IDLE and watching.memory_mb(child) > limits.memory_mb + _EXTRA_MB:
            return _kill(child, stacks, "memory_mb", shared)


def _end(child: int, number: int) -> None:
    os.kill(child, number)
    for _ in range(round(_SECONDS_TO_EXIT / _POLL_SECONDS)):
        if os.waitpid(child, os.WNOHANG)[0]:
            return
        time.sleep(_POLL_SECONDS)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)


def _kill(child: int, stacks: int, limit: str, shared: heartbeat.Heartbeat) -> Killed:
    owner, owners_location = shared.running
    os.kill(child, signal.SIGUSR1)
    if select.select([stacks], [], [], _SECONDS_TO_EXIT)[0]:
        time.sleep(_POLL_SECONDS)  # for the rest of the dump
    _end(child, signal.SIGKILL)
    dump = ""
    with suppress(OSError):
        os.set_blocking(stacks, False)
        dump = os.read(stacks, 1 << 16).decode("unicode_escape", errors="replace")
    lines = (Location(file, int(line)) for file, line in re.findall(r'File "(.*)", line (\d+)', dump))
    return Killed(
        limit, owner, next((str(line) for line in lines if is_user_file(line.file)), owners_location)
    )


def exit_soon(code: int) -> None:
    """Threads that a task left blocked would keep Python from exiting, so give them only a moment."""
    if heartbeat.current and threading.active_count() > 1:
        sys.stdout.flush()
        timer = threading.Timer(_SECONDS_TO_EXIT, os._exit, [code])
        timer.daemon = True
        timer.start()
