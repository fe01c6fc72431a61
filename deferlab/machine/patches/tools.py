"""The few ways in which Python is patched."""

import builtins
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from importlib.machinery import ModuleSpec
from types import FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from deferlab.machine.usercode import is_user_file


@contextmanager
def swapped(target: object, name: str, value: object) -> Iterator[None]:
    """Give an attribute of a module or class another value, inside the block."""
    is_inherited = isinstance(target, type) and name not in vars(target)
    original = vars(target)[name] if name in vars(target) else getattr(target, name)
    setattr(target, name, value)
    try:
        yield
    finally:
        if is_inherited:
            delattr(target, name)
        else:
            setattr(target, name, original)


def is_mocked(function: object) -> bool:
    """Whether the user has put their own stand-in where a library's function was. That is left in place."""
    code = getattr(function, "__code__", None) if isinstance(function, FunctionType | MethodType) else None
    return is_user_file(code.co_filename) if code else hasattr(type(function), "assert_called")


@contextmanager
def import_hook(finder: Any, *, last: bool = False) -> Iterator[None]:
    """Inside the block, ask `finder` about every import: before Python's own finders, or else `last`."""
    sys.meta_path.insert(len(sys.meta_path) if last else 0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


def import_statements(handle: Callable[..., Any]) -> AbstractContextManager[None]:
    """Inside the block, each ``import`` calls `handle` with the real ``__import__`` and its arguments."""
    return swapped(builtins, "__import__", partial(handle, builtins.__import__))


@contextmanager
def hidden_module(name: str) -> Iterator[None]:
    """Inside the block, importing a module of that name fails, unless it is already loaded."""
    sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules[name] is None:
            del sys.modules[name]


class _AfterImport:
    """A finder that lets the others find a module, and gets it once it has run."""

    def __init__(self, actions: Mapping[str, Callable[[ModuleType], None]]) -> None:
        self._actions = actions

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._actions:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec and spec.loader and not isinstance(spec.loader, type):
            loader = spec.loader

            def exec_module(module: ModuleType) -> None:
                del vars(loader)["exec_module"]
                loader.exec_module(module)
                self._actions[name](module)

            vars(loader)["exec_module"] = exec_module
        return spec


def after_import(actions: Mapping[str, Callable[[ModuleType], None]]) -> AbstractContextManager[None]:
    """Inside the block, hand each module with one of these names to its action as it is imported."""
    return import_hook(_AfterImport(actions))


def without_bytecode() -> AbstractContextManager[None]:
    """Imports inside the block write no ``.pyc`` files."""
    return swapped(sys, "dont_write_bytecode", True)


def trace_calls(on_call: Callable[[FrameType, str, Any], Any] | None) -> None:
    """Trace the simulation that this is called in, as ``sys.settrace`` does, until it ends or gets None."""
    sys.settrace(on_call)
