"""Which values count as the user's plain data, and how to copy them."""

import io
import os
import pickle
import sys
from argparse import Namespace
from array import array
from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, time, timedelta, tzinfo
from enum import Enum
from functools import lru_cache, partial
from queue import Queue, SimpleQueue
from random import Random, seed
from threading import Condition, Event, Lock, RLock, Semaphore, local
from types import BuiltinMethodType, FunctionType, MethodType, MethodWrapperType, ModuleType, SimpleNamespace
from typing import Any

from deferlab.machine.usercode import is_user_file

REPLACEMENTS: dict[int, object] = {}  # by id: what simulated code gets in place of a real object

ATOMS = {str, int, float, bool, bytes, type(None), timedelta}
CONSTANTS = (Enum, date, time, timedelta, tzinfo, type, FunctionType, ModuleType)
# For each type of lock, what makes the one that a process gets in its place.
LOCKS: dict[type, Callable[[], object]] = {type(Lock()): Lock, type(RLock()): RLock}
_CONTAINERS = {list, dict, set, tuple}
_PLAIN = (
    *(list, dict, set, tuple, deque, bytearray, array, ChainMap, UserDict, UserList, SimpleNamespace),
    *(Iterator, partial, Random, Queue, SimpleQueue, Event, local),
    *(Namespace, Condition, Semaphore),
)
# What their objects keep between calls is only a cache, so sharing one changes no result.
_STATELESS_PACKAGES = ("deferlab.", "jinja2.", "dateutil.")
_SHARED_RANDOM = seed.__self__  # type: ignore[attr-defined]
_CACHED_FUNCTION = type(lru_cache(len))


@contextmanager
def replaced_for_users(real: object, replacement: object) -> Iterator[None]:
    """Inside the block, simulated code that holds `real` under a name of its own gets `replacement`."""
    REPLACEMENTS[id(real)] = replacement
    try:
        yield
    finally:
        REPLACEMENTS.pop(id(real), None)


class Shared:
    """Objects of such a class belong to the simulation, and are never copied."""


def is_users(thing: type | ModuleType) -> bool:
    """Whether a class or module was written by the user, in a file or a cell."""
    module = thing if isinstance(thing, ModuleType) else sys.modules.get(thing.__module__)
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None)
    return is_user_file(file) if file else module.__spec__ is None and not hasattr(module, "__path__")


def is_mock(value: object) -> bool:
    """Whether ``unittest.mock`` made it. A mock stands for the outside world, so all processes share it."""
    if isinstance(value, FunctionType):  # as autospec makes them
        value = vars(value).get("mock")
    return "unittest.mock" in sys.modules and issubclass(
        type(value), sys.modules["unittest.mock"].NonCallableMock
    )


def is_plain(value: object) -> bool:
    """Whether it is changeable data of which each process can get a working copy."""
    if type(value) in _CONTAINERS:
        return True
    if type(value) in ATOMS or is_mock(value) or isinstance(value, (*CONSTANTS, Shared, io.IOBase)):
        return False
    if isinstance(value, MethodType | BuiltinMethodType | MethodWrapperType):
        return value.__self__ is not _SHARED_RANDOM and is_plain(value.__self__)
    return isinstance(value, (*_PLAIN, _CACHED_FUNCTION)) or type(value) in LOCKS or is_users(type(value))


def is_foreign(value: object) -> bool:
    """An object of a library. A copy might not work, so all processes share it."""
    if type(value) in ATOMS or isinstance(value, (*CONSTANTS, Shared, BuiltinMethodType, MethodType)):
        return False
    if is_plain(value) or is_mock(value):
        return False
    return value is not os.environ and keeps_state(type(value).__module__)


def keeps_state(module: str) -> bool:
    """Whether what the library of that name keeps between calls could change a result."""
    return not module.startswith(_STATELESS_PACKAGES)


def _empty_cache(function: Any, options: dict[str, Any]) -> Any:
    return lru_cache(**options)(function)


class _Freezer(pickle.Pickler):
    """Pickles plain data, and keeps everything else by reference."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.references: list[Any] = []
        self.copied: dict[int, Any] = {}

    def persistent_id(self, value: Any) -> int | None:
        if type(value) in ATOMS and type(value) is not timedelta:
            return None
        if is_plain(value) and can_be_rebuilt(value):
            if type(value) is not tuple:
                self.copied[id(value)] = value
            return None
        self.references.append(REPLACEMENTS.get(id(value), value))
        return len(self.references) - 1

    def reducer_override(self, value: Any) -> Any:
        if type(value) in LOCKS:
            return LOCKS[type(value)], ()
        if isinstance(value, _CACHED_FUNCTION):
            return _empty_cache, (value.__wrapped__, value.cache_parameters())
        if type(value).__name__ == "count" and type(value).__module__ == "itertools":  # no pickling in 3.14
            return type(value), tuple(map(_number, repr(value)[len("count(") : -1].split(",")))
        if hasattr(type(value), "__getattr__") and not hasattr(type(value), "__setstate__"):
            # pickle would ask the empty copy for __setstate__, and so call __getattr__ too early.
            return *(*value.__reduce_ex__(pickle.HIGHEST_PROTOCOL), None, None, None)[:5], _fill
        return NotImplemented


def _fill(empty: object, state: dict[str, Any]) -> None:
    vars(empty).update(state)


def _number(text: str) -> float:
    return float(text) if "." in text else int(text)


def can_be_rebuilt(value: Any) -> bool:
    """Whether pickle knows how to copy the object itself, whatever it holds."""
    if type(value) in _CONTAINERS or type(value) in LOCKS or type(value).__name__ == "count":
        return True
    try:
        value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    except Exception:  # a generator, or a class that forbids copying
        return False
    return True


class _Thawer(pickle.Unpickler):
    persistent_load: Any


class Frozen:
    """A copy of some values as they are now. What is not plain data is kept by reference, in `references`."""

    def __init__(self, values: object) -> None:
        file = io.BytesIO()
        freezer = _Freezer(file)
        freezer.dump(values)
        self.references = freezer.references
        self.copied = freezer.copied  # by id: the changeable objects of which it holds a copy
        self._bytes = file.getvalue()

    def thaw(self) -> Any:
        """A new copy of the values."""
        thawer = _Thawer(io.BytesIO(self._bytes))
        thawer.persistent_load = self.references.__getitem__
        return thawer.load()


def try_freezing(value: object) -> Frozen | None:
    """None if no copy can be made of it."""
    try:
        frozen = Frozen(value)
        if any(isinstance(each, type) for each in frozen.references):  # rebuilding may call their code
            frozen.thaw()
    except Exception:
        return None
    return frozen
