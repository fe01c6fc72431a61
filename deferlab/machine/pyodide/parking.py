"""Stacks that can be left in the middle of a call. Here JavaScript Promise Integration suspends them.

The interface is that of ``cpython.parking``. A stack that is left awaits a promise, and a switch resolves
the promise of its target.
"""

import asyncio
import sys
import traceback
from collections.abc import Callable
from itertools import count
from types import FrameType, SimpleNamespace
from typing import Any, cast

from pyodide.code import run_js
from pyodide.ffi import create_proxy, run_sync

_SWITCHBOARD = """(start) => {
  const parked = new Map();
  let leaving, target;
  const enter = (number) => {
    const resume = parked.get(number);
    parked.delete(number);
    resume ? resume() : start.callPromising();
  };
  return {
    enter,
    aim(from, to) { leaving = from; target = to },
    gate: { then(resume) { parked.set(leaving, resume); enter(target) } },
  };
}"""
_numbers = count()
_asyncio: Any = asyncio
_real_ensure_future = asyncio.ensure_future


class _Discarded(BaseException):
    """Unwinds a stack for `discard`."""


class Stack:
    """A call of `function`. If that ends, the stack that made this one goes on, and gets its error."""

    def __init__(self, function: Callable[[Any], object] | None) -> None:
        self.function = function
        self.number = next(_numbers)
        self.parent = _current if function else self
        self.is_parked = False
        self.asked_by: Stack | None = None  # for its frames
        self.value: Any = None
        self.error: BaseException | None = None

    def switch(self, value: Any = None) -> Any:
        """Leave the current stack and run this one."""
        global _current
        leaving = _current
        leaving.is_parked = True
        self.value = value
        _current = self
        _aim(leaving.number, self.number)
        _asyncio.ensure_future = _unwrapped
        run_sync(_GATE)
        while asker := leaving.asked_by:
            leaving.asked_by = None
            asker.value = still_frame(sys._getframe(1))
            _current = asker
            _aim(leaving.number, asker.number)
            _asyncio.ensure_future = _unwrapped
            run_sync(_GATE)
        leaving.is_parked = False
        value = leaving.value
        leaving.value = None
        if error := leaving.error:
            leaving.error = None
            raise error
        return value


def _unwrapped(promise: Any, **options: Any) -> Any:
    """Stands for ``ensure_future`` in one call of ``run_sync``.

    The future that it would make takes three rounds of the event loop: 90 µs a switch, in place of 1 µs.
    """
    asyncio.ensure_future = _real_ensure_future
    return promise


def _start() -> None:
    global _current
    stack = _current
    assert stack.function
    asyncio._set_running_loop(None)
    sys.set_asyncgen_hooks(None, None)
    try:
        stack.function(stack.value)
    except _Discarded:
        pass
    except BaseException as error:
        stack.parent.error = error
    _current = stack.parent
    _switchboard.enter(_current.number)


_current: Stack = Stack(None)
_switchboard = run_js(_SWITCHBOARD)(create_proxy(_start))
_aim = _switchboard.aim
_GATE = _switchboard.gate


def current_stack() -> Stack:
    """The one that is running."""
    return _current


def parked_frame(stack: Stack) -> FrameType | None:
    """The innermost frame of a stack that is not running."""
    if not stack.is_parked:
        return None
    stack.asked_by = _current
    frame: FrameType = stack.switch()
    return frame


def still_frame(frame: FrameType) -> FrameType:
    """A copy of where a running frame and its callers are. Each holds its original as ``frame``.

    Pyodide moves a parked stack's memory away, so following ``f_back`` there would crash Python.
    """
    copy: Any = None
    for one, line in reversed(list(traceback.walk_stack(frame))):
        copy = SimpleNamespace(frame=one, f_code=one.f_code, f_lineno=line, f_back=copy)
    return cast(FrameType, copy)


def discard(stack: Stack) -> None:
    """Unwind a stack that will not be needed again."""
    stack.error = _Discarded()
    stack.parent = _current
    stack.switch()


def is_switching(frame: FrameType) -> bool:
    """Whether the frame is half way through a switch, where nothing may interrupt it."""
    return frame.f_globals is globals()


def wait_for(function: Any, *args: Any) -> Any:
    """Call an async function of JavaScript's, and give its result. The browser goes on meanwhile.

    Unlike ``run_sync`` this needs no event loop, so it also works inside a simulation.
    """
    loop = asyncio._get_running_loop()
    hooks = sys.get_asyncgen_hooks()
    promise = _call(function, *args).promise
    _asyncio.ensure_future = _unwrapped
    try:
        return run_sync(promise)
    finally:  # a callback of the browser's loop makes that the running one
        asyncio._set_running_loop(loop)
        sys.set_asyncgen_hooks(*hooks)


# Pyodide would turn a promise that is returned bare into a future.
_call = run_js("(call, ...args) => ({ promise: call(...args) })")
