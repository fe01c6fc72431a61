"""The few ways in which Python is patched."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType
from typing import Any


@contextmanager
def swapped(target: object, name: str, value: object) -> Iterator[None]:
    """Give an attribute of a module or class another value, inside the block."""
    original = vars(target)[name]
    setattr(target, name, value)
    try:
        yield
    finally:
        setattr(target, name, original)


@contextmanager
def import_hook(finder: Any, *, last: bool = False) -> Iterator[None]:
    """Inside the block, ask `finder` about every import: before Python's own finders, or else `last`."""
    sys.meta_path.insert(len(sys.meta_path) if last else 0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


@contextmanager
def hidden_module(name: str) -> Iterator[None]:
    """Inside the block, importing a module of that name fails, unless it is already loaded."""
    sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules[name] is None:
            del sys.modules[name]


def without_bytecode() -> AbstractContextManager[None]:
    """Imports inside the block write no ``.pyc`` files."""
    return swapped(sys, "dont_write_bytecode", True)


def trace_calls(on_call: Callable[[FrameType, str, Any], Any] | None) -> None:
    """Trace the simulation that this is called in, as ``sys.settrace`` does, until it ends or gets None."""
    sys.settrace(on_call)
