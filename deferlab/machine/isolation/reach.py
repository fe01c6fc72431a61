"""Find every place that the user's code could change: globals, class attributes, cells, defaults."""

import os
import sys
from enum import Enum
from functools import cached_property, partialmethod
from inspect import getattr_static
from types import (
    BuiltinFunctionType,
    FunctionType,
    MethodType,
    ModuleType,
)
from typing import Any

from deferlab.machine.isolation.bytecode import Uses, uses_of
from deferlab.machine.isolation.plaindata import (
    ATOMS,
    REPLACEMENTS,
    Shared,
    can_be_rebuilt,
    is_foreign,
    is_mock,
    is_plain,
    is_users,
    keeps_state,
    try_freezing,
)
from deferlab.machine.isolation.tables import Tables
from deferlab.machine.usercode import is_user_file

ABSENT = object()
_OF_FUNCTIONS = ("__defaults__", "__kwdefaults__", "__dict__")
Place = tuple[Any, str]  # an object, and the name of its attribute


class Entries:
    """Attribute access to a dict, such as a function's globals, which need not belong to a module."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.__dict__ = namespace


class _Folder:
    """The working directory, as an attribute."""

    path = property(lambda _: os.getcwd(), lambda _, path: os.chdir(path))


_FOLDER = _Folder()


def read_place(place: Place) -> Any:
    """The value that is there now, or `ABSENT`."""
    holder, name = place
    if isinstance(holder, type):
        return vars(holder).get(name, ABSENT)
    try:
        return getattr(holder, name)
    except (AttributeError, ValueError):  # ValueError: an empty cell
        return ABSENT


def write_place(place: Place, value: object) -> None:
    """Put a value there, or delete the attribute if that is `ABSENT`."""
    # This bypasses a metaclass's __setattr__, which may forbid assignment.
    kind: Any = type if isinstance(place[0], type) else type(place[0])
    if value is ABSENT:
        kind.__delattr__(*place)
    else:
        kind.__setattr__(*place, value)


def _key_of(holder: Any, name: str) -> tuple[int, str]:
    return id(vars(holder) if isinstance(holder, Entries | ModuleType) else holder), name


class _Step:
    """What one object leads to. It is the same whichever code gets at the object."""

    library: str | None = None  # the top-level package that it comes from
    uses: Uses | None = None  # of a function of the user's
    is_holder = False  # a class, module or function of the user's: its attributes are found by name
    is_unisolated = False
    is_foreign = False

    def __init__(self, value: Any, tables: Tables | None) -> None:
        self.value = value  # keeps its id in use
        self.is_shared = isinstance(value, Shared)
        self.places: list[tuple[tuple[int, str], Place]] = []
        self.objects: list[Any] = []
        if isinstance(value, FunctionType | BuiltinFunctionType):
            module: object = value.__module__
        elif isinstance(value, ModuleType):
            module = value.__name__
        else:
            module = getattr_static(value, "__module__", None)
        if isinstance(module, str):
            self.library = module.partition(".")[0].lstrip("_")
        self._follow(value, tables)
        self.objects = [each for each in self.objects if type(each) not in ATOMS]

    def _add(self, holder: Any, name: str, label: str | None = None) -> None:
        if name in _OF_FUNCTIONS or name[:2] != "__":
            self.places.append((_key_of(holder, label or name), (holder, name)))

    def _follow(self, value: Any, tables: Tables | None) -> None:
        if isinstance(value, FunctionType):
            self._follow_function(value)
        elif isinstance(value, staticmethod | classmethod):
            self.objects.append(value.__func__)
        elif isinstance(value, MethodType):
            self.objects += [value.__func__, value.__self__]
        elif isinstance(value, cached_property | partialmethod):
            self.objects.append(value.func)
        elif isinstance(value, Enum):
            self.objects.append(type(value))
        elif isinstance(value, property):
            self.objects += [value.fget, value.fset]
        elif isinstance(value, type | ModuleType):
            if is_users(value):
                self.is_holder = not (
                    isinstance(value, type) and issubclass(value, Enum)
                )  # members are fixed
                if isinstance(value, type):
                    self.objects += value.__bases__
                    self.objects += [member for name, member in vars(value).items() if name != "__init__"]
                    self.objects += [] if issubclass(value, Shared) else [vars(value).get("__init__")]
        elif table := tables and tables.of(value):
            self.objects += table.references
        elif is_plain(value):
            if can_be_rebuilt(value) and (frozen := try_freezing(value)):
                self.objects += frozen.references
            else:
                self.is_unisolated = True
        else:
            self.is_foreign = is_foreign(value)
            if callable(value) and (wrapped := getattr_static(value, "__wrapped__", None)):
                self.objects.append(wrapped)  # a decorator's object, such as a @task
                for name in vars(value) if self.is_foreign else ():  # it may hold a cache
                    self._add(value, name)

    def _follow_function(self, function: FunctionType) -> None:
        code = function.__code__
        if not is_user_file(code.co_filename):
            self.objects.append(getattr(function, "__wrapped__", None))
            if function.__globals__.get("__name__") == "functools":  # singledispatch
                self.objects += vars(function).get("registry", {}).values()
            elif "__wrapped__" in vars(function) and keeps_state(function.__globals__.get("__name__", "")):
                self._add_cells(function)  # a library's decorator may hold a cache there
            return
        self.uses = uses = uses_of(code)
        self.is_holder = True
        namespace = Entries(function.__globals__)
        for name in sorted(uses.names):
            if name in function.__globals__ or name in uses.variables:
                self._add(namespace, name)
        for owner, name in sorted(uses.by_owner):
            first, *path = owner.split(".")
            holder = function.__globals__.get(first, sys.modules.get(first))
            for step in path:
                holder = getattr_static(holder, step, None)
            if isinstance(holder, type | ModuleType) and not is_users(holder):
                self._add(holder, name)
        self._add_cells(function)
        self._add(function, "__defaults__")
        self._add(function, "__kwdefaults__")

    def _add_cells(self, function: FunctionType) -> None:
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            self._add(cell, "cell_contents", label=name)


class Survey:
    """What has been learnt of the user's objects, for as long as they do not change: tasks share most."""

    def __init__(self) -> None:
        self.tables = Tables()
        self.steps: dict[int, _Step] = {}


class Reach:
    """Everything of the user's that some code can get at."""

    def __init__(self, roots: list[Any], survey: Survey | None = None) -> None:
        self._tables = survey.tables if survey else None
        self._steps = survey.steps if survey else {}
        self.whole: set[str] = set()  # the names whose value is more than looked into
        self.names: set[str] = set()
        self.assigned: set[str] = set()
        self.attributes: set[str] = set()  # those that are assigned
        self.libraries: set[str] = set()  # the top-level packages that it uses
        self.foreign: list[Any] = []
        self.shared: list[Shared] = []
        self.places: dict[tuple[int, str], Place] = {}
        self.unisolated: list[Any] = []
        self._seen: set[int] = set()
        self._holders: list[Any] = []
        self._todo = list(roots)
        while self._todo:
            while self._todo:
                value = self._todo.pop()
                if type(value) not in ATOMS and id(value) not in self._seen:
                    self._visit(value)
            for holder in self._holders:
                for name in self._names_in(holder):
                    if name in _OF_FUNCTIONS or name[:2] != "__":
                        self._add(_key_of(holder, name), (holder, name))
        if "chdir" in self.names:
            self._add(_key_of(_FOLDER, "chdir"), (_FOLDER, "path"))
            self.assigned.add("chdir")

    def _names_in(self, holder: Any) -> list[str]:
        if isinstance(holder, FunctionType):
            return ["__dict__"] if holder.__name__ in self.names and self._uses_attributes_of(holder) else []
        return sorted((self.names & vars(holder).keys()) | self.attributes)

    def _uses_attributes_of(self, function: FunctionType) -> bool:
        return bool(self.attributes or self.names & {"__dict__", "vars", *vars(function)})

    def changeable(self) -> dict[tuple[int, str], Place]:
        """The places that the code assigns, or whose value it could change in place."""
        uncopied = set(map(id, self.unisolated))
        return {
            key: place
            for key, place in self.places.items()
            if id(value := read_place(place)) not in uncopied
            and (key[1] in self.assigned or is_plain(value) or id(value) in REPLACEMENTS)
        }

    def _add(self, key: tuple[int, str], place: Place) -> None:
        if key not in self.places:
            self.places[key] = place
            self._todo.append(read_place(place))

    def _visit(self, value: Any) -> None:
        if not (step := self._steps.get(id(value))):
            if is_mock(value):
                return
            step = self._steps[id(value)] = _Step(value, self._tables)
        self._seen.add(id(value))
        if step.library:
            self.libraries.add(step.library)
        if step.is_shared:
            self.shared.append(value)
        if step.is_foreign:
            self.foreign.append(value)
        if step.is_unisolated:
            self.unisolated.append(value)
        if step.is_holder:
            self._holders.append(value)
        if uses := step.uses:
            self.names.update(uses.names, value.__code__.co_freevars)
            self.assigned.update(uses.variables, uses.attributes)
            self.attributes |= uses.attributes
            self.whole |= uses.whole
            imported = sorted(filter(sys.modules.__contains__, uses.names))  # inside the function
            self._todo += map(sys.modules.__getitem__, imported)
        self._todo += step.objects
        for key, place in step.places:
            self._add(key, place)
