"""Find every place that the user's code could change: globals, class attributes, cells, defaults."""

import dis
import os
import sys
from enum import Enum
from functools import cached_property, lru_cache, partialmethod
from inspect import getattr_static
from itertools import pairwise, product
from operator import or_
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple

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
_USES_A_NAME = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"}
Place = tuple[Any, str]  # an object, and the name of its attribute


class Entries:
    """Attribute access to a dict, such as a function's globals, which need not belong to a module."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.__dict__ = namespace


class _Folder:
    """The working directory, as an attribute."""

    path = property(lambda _: os.getcwd(), lambda _, path: os.chdir(path))


_FOLDER = _Folder()


class _Uses(NamedTuple):
    names: set[str]
    variables: set[str]  # globals and closure variables that are assigned
    attributes: set[str]  # attributes that are assigned, on anything but `self`
    by_owner: set[tuple[str, str]]  # the same, each with the variable whose attribute it is
    whole: set[str]  # names whose value is used otherwise than in `x[key]`, `x.get(key)` or `key in x`


def _used_whole(code: CodeType) -> set[str]:
    steps = [step for step in dis.get_instructions(code) if step.positions and step.opname != "EXTENDED_ARG"]
    # An expression that is subscripted starts where its subscription does, and ends sooner.
    subscripts = {
        _start(step): _end(step) for step in steps if step.opname == "BINARY_SUBSCR" or step.argrepr == "[]"
    }
    whole = set()
    for step, following in pairwise(steps):
        if step.opname in _USES_A_NAME:
            if following.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                looks_up = following.argval == "get"
            else:
                looks_up = following.opname == "CONTAINS_OP" or subscripts.get(_start(step), ()) > _end(step)
            if not looks_up:
                whole.add(step.argval)
    return whole


def _start(step: Any) -> tuple[int, int]:
    return step.positions.lineno or 0, step.positions.col_offset or 0


def _end(step: Any) -> tuple[int, int]:
    return step.positions.end_lineno or 0, step.positions.end_col_offset or 0


@lru_cache(maxsize=2048)
def _uses(code: CodeType) -> _Uses:
    uses = _Uses(set(code.co_names), set(), set(), set(), _used_whole(code))
    owners: dict[Any, str] = {}  # by position: `name.n += 1` loads and stores at the same one
    loaded = ""
    for instruction in dis.get_instructions(code):
        operation = instruction.opname
        name = instruction.argval
        if loaded and operation.endswith("_ATTR"):
            owners[instruction.positions] = loaded
        if operation.startswith(("STORE_", "DELETE_")):
            if operation.endswith(("_GLOBAL", "_DEREF")):
                uses.variables.add(name)
            elif operation.endswith("_ATTR") and (owner := owners.get(instruction.positions, "")) != "self":
                uses.attributes.add(name)
                uses.by_owner.add((owner, name))
        if operation == "LOAD_ATTR" and loaded:
            loaded += f".{name}"
        elif operation != "COPY":
            is_variable = "LOAD_FAST" in operation or operation == "LOAD_GLOBAL"
            loaded = (name[-1] if isinstance(name, tuple) else name) if is_variable else ""
    if uses.names & {"getattr", "setattr", "globals", "vars"}:
        texts = {text for text in code.co_consts if isinstance(text, str) and text.isidentifier()}
        if "setattr" in uses.names:
            uses.by_owner.update(product(uses.names, texts))
        for names in uses.names, uses.variables, uses.attributes, uses.whole:
            names.update(texts)
    if uses.names & {"globals", "locals", "vars", "eval", "exec", "__dict__"}:
        uses.whole.update(uses.names, code.co_freevars)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            uses = _Uses(*map(or_, uses, _uses(inner)))
    return uses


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


class Reach:
    """Everything of the user's that some code can get at. With `tables`, a large dict is read only once."""

    def __init__(self, roots: list[Any], tables: Tables | None = None) -> None:
        self._tables = tables
        self.whole: set[str] = set()  # the names whose value is more than looked into
        self.names: set[str] = set()
        self.assigned: set[str] = set()
        self.attributes: set[str] = set()  # those that are assigned
        self.libraries: set[str] = set()  # the top-level packages that it uses
        self.foreign: list[Any] = []
        self.shared: list[Shared] = []
        self.places: dict[tuple[int, str], Place] = {}
        self.unisolated: list[Any] = []
        self._seen: dict[int, Any] = {}
        self._holders: list[Any] = []  # classes, modules and functions: attributes are found by name
        self._todo = list(roots)
        while self._todo:
            while self._todo:
                self._visit(self._todo.pop())
            for holder in self._holders:
                for name in self._names_in(holder):
                    self._add(holder, name)
        if "chdir" in self.names:
            self._add(_FOLDER, "path", label="chdir")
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

    def _add(self, holder: Any, name: str, label: str | None = None) -> None:
        key = (id(vars(holder) if isinstance(holder, Entries | ModuleType) else holder), label or name)
        if key not in self.places and (name in _OF_FUNCTIONS or name[:2] != "__"):
            self.places[key] = (holder, name)
            self._todo.append(read_place((holder, name)))

    def _visit(self, value: Any) -> None:
        if type(value) in ATOMS or id(value) in self._seen or is_mock(value):
            return
        self._seen[id(value)] = value
        module = (
            value.__name__ if isinstance(value, ModuleType) else getattr_static(value, "__module__", None)
        )
        if isinstance(value, FunctionType | BuiltinFunctionType):
            module = value.__module__
        if isinstance(module, str):
            self.libraries.add(module.partition(".")[0].lstrip("_"))
        if isinstance(value, Shared):
            self.shared.append(value)
        if isinstance(value, FunctionType):
            self._visit_function(value)
        elif isinstance(value, staticmethod | classmethod):
            self._todo.append(value.__func__)
        elif isinstance(value, MethodType):
            self._todo += [value.__func__, value.__self__]
        elif isinstance(value, cached_property | partialmethod):
            self._todo.append(value.func)
        elif isinstance(value, Enum):
            self._todo.append(type(value))
        elif isinstance(value, property):
            self._todo += [value.fget, value.fset]
        elif isinstance(value, type | ModuleType):
            if is_users(value):
                if not (isinstance(value, type) and issubclass(value, Enum)):  # whose members are fixed
                    self._holders.append(value)
                if isinstance(value, type):
                    self._todo += value.__bases__
                    self._todo += [member for name, member in vars(value).items() if name != "__init__"]
                    self._todo += [] if issubclass(value, Shared) else [vars(value).get("__init__")]
        elif table := self._tables and self._tables.of(value):
            self._todo += table.references
        elif is_plain(value):
            if can_be_rebuilt(value) and (frozen := try_freezing(value)):
                self._todo += frozen.references
            else:
                self.unisolated.append(value)
        else:
            self.foreign += [value] if is_foreign(value) else []
            if callable(value) and (wrapped := getattr_static(value, "__wrapped__", None)):
                self._todo.append(wrapped)  # a decorator's object, such as a @task
                for name in vars(value) if is_foreign(value) else ():  # it may hold a cache
                    self._add(value, name)

    def _visit_function(self, function: FunctionType) -> None:
        code = function.__code__
        if not is_user_file(code.co_filename):
            self._todo.append(getattr(function, "__wrapped__", None))
            if function.__globals__.get("__name__") == "functools":  # singledispatch
                self._todo += vars(function).get("registry", {}).values()
            elif "__wrapped__" in vars(function) and keeps_state(function.__globals__.get("__name__", "")):
                self._add_cells(function)  # a library's decorator may hold a cache there
            return
        uses = _uses(code)
        self.names |= uses.names | {*code.co_freevars}
        self.assigned |= uses.variables | uses.attributes
        self.attributes |= uses.attributes
        self.whole |= uses.whole
        self._holders.append(function)
        self._todo += [sys.modules.get(name) for name in sorted(uses.names)]  # imports inside the function
        namespace = Entries(function.__globals__)
        for name in sorted(uses.names & (function.__globals__.keys() | uses.variables)):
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
