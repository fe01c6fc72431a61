"""Stacks that can be left in the middle of a call, and continued later. Here each is a greenlet.

``Stack(function)`` makes one. ``stack.switch(value)`` leaves the current stack and runs that one: it calls
its function with `value` the first time, and later returns `value` from the `switch` in which it was left.
"""

from types import FrameType

from greenlet import enable_optional_cleanup, getcurrent, greenlet  # type: ignore[attr-defined]

Stack = greenlet
current_stack = getcurrent

# When a thread ends, greenlet scans the heap for references to its main greenlet, and drops one if it finds
# none. During a garbage collection that scan misses the clock's reference, and Python then crashes.
enable_optional_cleanup(False)


def parked_frame(stack: Stack) -> FrameType | None:
    """The innermost frame of a stack that is not running."""
    return stack.gr_frame


def discard(stack: Stack) -> None:
    """Unwind a stack that will not be needed again."""
    stack.throw()
