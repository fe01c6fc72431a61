"""Look at running code at intervals of real time, and raise an exception in it. Here a signal does so.

Python asks Pyodide's interrupt buffer for signals wherever it would check for Ctrl-C: in every loop and call,
and in regular expressions. Ours is no buffer but an object that answers by the clock.
"""

import asyncio
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import Context, copy_context
from time import perf_counter
from types import CodeType, FrameType
from typing import Any

import pyodide_js
from pyodide.code import run_js
from pyodide.ffi import can_run_sync

from deferlab.machine.pyodide import parking
from deferlab.machine.usercode import is_user_file

POLL_SECONDS = 0.05
_TIMER = """(milliseconds, signal) => {
  let due = 0;
  return {
    get 0() {
      if (performance.now() < due) return 0;
      due = performance.now() + milliseconds;
      return signal;
    },
    set 0(_) {},
  };
}"""
_PAUSE = run_js("(milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds))")
_MONITOR = 4  # a number that Python has not set aside for another kind of tool
_monitoring: Any = vars(sys)["monitoring"]
_events: Any = asyncio.events


class PerThread:
    """Stands for ``threading.local``: the work of `run_apart` has attributes of its own."""

    instances: list["PerThread"] = []

    def __init__(self) -> None:
        self.instances.append(self)


class _Thread:
    """What would be a thread: the kernel's own code, or the work of a call of `run_apart`."""

    def __init__(self) -> None:
        self.frame: FrameType | None = None
        self.error: type[BaseException] | None = None  # for it to raise when it next runs
        self.attributes: dict[PerThread, dict[str, Any]] = {}
        self.on_interrupt: Callable[[], None] = lambda: None  # while it waits for another

    def enter(self) -> None:
        global _running
        for local in PerThread.instances:
            _running.attributes[local] = vars(local)
            local.__dict__ = self.attributes.get(local, {})
        _running = self

    def raise_error(self) -> None:
        if error := self.error:
            self.error = None
            raise error


_running = _Thread()


class Watched:
    """Code that is running."""

    def __init__(self, thread: _Thread) -> None:
        self._thread = thread
        self._has_thrown = False

    def frame(self) -> FrameType | None:
        """Where it is now."""
        return self._thread.frame

    def users_frames(self) -> list[FrameType]:
        """Those on its stack, innermost first."""
        frames = (getattr(frame, "frame", frame) for frame, _ in traceback.walk_stack(self._thread.frame))
        return [frame for frame in frames if is_user_file(frame.f_code.co_filename)]

    def is_waiting(self) -> bool:
        """Whether it is inside `run_apart`."""
        return self._thread.frame is not None and self._thread.frame.f_code is run_apart.__code__

    def throw(self, error: type[BaseException]) -> None:
        """Raise `error` where it is. From the second time on, no loop of the user's can go round again."""
        self._thread.error = error
        self._thread.on_interrupt()
        if (
            self._has_thrown
        ):  # a signal nearly always arrives inside the `try` of a loop that catches everything
            break_loops(self.users_frames(), error)
        self._has_thrown = True


_ending_loops: dict[FrameType, type[BaseException]] = {}


def break_loops(frames: Iterable[FrameType], error: type[BaseException]) -> None:
    """Raise `error` in each of these frames that is the user's, when a loop in it would go round again."""
    for frame in frames:
        if is_user_file(frame.f_code.co_filename):
            _ending_loops[frame] = error
            _monitoring.set_local_events(_MONITOR, frame.f_code, _monitoring.events.JUMP)


def release_loops() -> None:
    """Undo `break_loops`, once no such frame is running."""
    while _ending_loops:
        _monitoring.set_local_events(_MONITOR, _ending_loops.popitem()[0].f_code, 0)


def _on_jump(code: CodeType, source: int, destination: int) -> None:
    if destination < source and (error := _ending_loops.get(sys._getframe(1))):
        raise error


Poll = Callable[[Watched], bool]  # says whether to go on watching
_polls: list[Callable[[], None]] = []
_is_polling = False


@contextmanager
def _watched(thread: _Thread, poll: Poll, give_up: Callable[[], None]) -> Iterator[None]:
    """Each poll runs as the code that asked for it would: with its thread's attributes, and its context."""
    watcher = _running
    context = copy_context()
    watched = Watched(thread)

    def look() -> None:
        watcher.enter()
        if not context.run(poll, watched):
            _polls.remove(look)
            give_up()

    _polls.append(look)
    try:
        yield
    finally:
        if look in _polls:
            _polls.remove(look)


def _on_timer(number: int, frame: FrameType | None) -> None:
    global _is_polling
    if _is_polling or not _polls or frame is None or parking.is_switching(frame) or _is_ours(frame):
        return
    interrupted = _running
    interrupted.frame = frame
    _is_polling = True
    try:
        for look in list(_polls):
            look()
    finally:
        interrupted.enter()
        interrupted.frame = None
        _is_polling = False
    interrupted.raise_error()


def _is_ours(frame: FrameType) -> bool:
    return frame.f_globals is globals() and frame.f_code is not _sleep.__code__


class _NoEventLoop(_events._BaseDefaultEventLoopPolicy):  # type: ignore[misc]
    """A new thread has no event loop until it sets one. Pyodide's own policy would give it the browser's."""


def run_apart(work: Callable[[], None], poll: Poll, on_interrupt: Callable[[], None]) -> bool:
    """Run `work` where it cannot disturb the caller's event loop, and say whether it ended.

    If `poll` gives up first, the work is left parked. If an error is thrown at the caller, `on_interrupt` is
    called and the polling goes on, so that it can end the work; the error is raised afterwards.
    """
    caller = _running
    callers_stack = parking.current_stack()
    thread = _Thread()
    ended = []

    def main(_: None) -> None:
        thread.enter()
        Context().run(work)
        ended.append(True)

    def abandon() -> None:
        global _is_polling
        _is_polling = False
        callers_stack.switch()

    loop = asyncio._get_running_loop()
    hooks = sys.get_asyncgen_hooks()
    policy = _events._event_loop_policy
    with _watched(thread, poll, abandon):
        caller.frame = parking.still_frame(sys._getframe())
        caller.on_interrupt = on_interrupt
        _events._event_loop_policy = _NoEventLoop()
        try:
            parking.Stack(main).switch()
        finally:
            caller.enter()
            caller.frame = None
            caller.on_interrupt = lambda: None
            _events._event_loop_policy = policy
            asyncio._set_running_loop(loop)
            sys.set_asyncgen_hooks(*hooks)
    caller.raise_error()
    return bool(ended)


@contextmanager
def polled(poll: Poll) -> Iterator[None]:
    """Watch the body of the ``with`` block."""
    with _watched(_running, poll, lambda: None):
        yield


def memory_mb(pid: int | None = None) -> float:
    """The size of WebAssembly's memory, which never shrinks."""
    size: int = pyodide_js._module.HEAP8.length
    return size / 2**20


def _sleep(seconds: float) -> None:
    """``time.sleep`` in real time. No signal arrives while Python is suspended, so this polls by itself."""
    if seconds < 0:
        raise ValueError("sleep length must be non-negative")
    end = perf_counter() + seconds
    while (left := end - perf_counter()) > 0:
        if can_run_sync():
            parking.wait_for(_PAUSE, min(left, POLL_SECONDS) * 1000)
        _on_timer(signal.SIGVTALRM, sys._getframe())


time.sleep = _sleep  # type: ignore[assignment]
_monitoring.use_tool_id(_MONITOR, "deferlab")
_monitoring.register_callback(_MONITOR, _monitoring.events.JUMP, _on_jump)
signal.signal(signal.SIGVTALRM, _on_timer)
pyodide_js.setInterruptBuffer(run_js(_TIMER)(POLL_SECONDS * 1000, int(signal.SIGVTALRM)))
