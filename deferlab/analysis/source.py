"""Read the user's functions, from a file or a notebook cell, and work out what their names stand for."""

import ast
import inspect
import linecache
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, TypeVar

from deferlab.machine.isolation.plaindata import is_users
from deferlab.machine.usercode import Location, is_user_file
from deferlab.messages import Message
from deferlab.sdk.definitions.placeholders import Placeholder, name_of

Node = TypeVar("Node", bound=ast.AST)
Definition = ast.FunctionDef | ast.AsyncFunctionDef

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
UNKNOWN: Any = object()
_DEEPEST = 8  # names followed from one to the next
_SHOWS = re.compile(r"print|.*\b_?log(ger|ging)?\.\w+", re.IGNORECASE)


class Fault(NamedTuple):
    """A mistake that the source shows."""

    is_certain: bool
    location: Location
    problem: Message


def tree_of(file: str) -> ast.Module:
    """The syntax tree of a file or cell. It is empty if the text cannot be parsed."""
    return _parsed("".join(linecache.getlines(file)))


@lru_cache(maxsize=64)
def _parsed(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError:  # a cell with magics, or a file edited since it was loaded
        return ast.Module([], [])


@lru_cache(maxsize=64)
def _definitions(tree: ast.Module) -> dict[tuple[str, int], Definition]:
    return {
        (node.name, min(part.lineno for part in (node, *node.decorator_list))): node
        for node in ast.walk(tree)
        if isinstance(node, DEFINITIONS)
    }


def imported_names(nodes: Iterable[ast.AST]) -> dict[str, str]:
    """Map each name that these nodes import to its full dotted name."""
    names: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            names |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            for alias in node.names:
                root = alias.name.partition(".")[0]
                names[alias.asname or root] = alias.name if alias.asname else root
    return names


def self_attribute(node: ast.AST) -> str | None:
    """The `name` of ``self.name``, or None for any other node."""
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "self":
        return node.attr
    return None


def last_name(node: ast.AST) -> str:
    """The "c" of ``a.b.c`` or of ``c``. Empty for any other node."""
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    """The expression given for a keyword argument, or None."""
    return next((given.value for given in call.keywords if given.arg == name), None)


def only_shows(call: ast.Call) -> bool:
    """Whether it is a call of ``print`` or of a logger."""
    return bool(_SHOWS.fullmatch(ast.unparse(call.func)))


class Function:
    """One of the user's functions. `owner` is the class that `self` is an instance of."""

    def __init__(
        self, python: FunctionType, node: Definition, owner: type | None, outer: "Function | None" = None
    ) -> None:
        self.python = python
        self.node = node
        self.owner = owner
        self._outer = outer
        self.is_async = isinstance(node, ast.AsyncFunctionDef)
        self.parents: dict[ast.AST, ast.AST] = {}
        todo: list[ast.AST] = list(node.body)
        self.parents.update(dict.fromkeys(todo, node))
        for parent in todo:  # what a nested function does is not what this one does
            if not isinstance(parent, (*DEFINITIONS, ast.Lambda, ast.ClassDef)):
                children = list(ast.iter_child_nodes(parent))
                self.parents.update(dict.fromkeys(children, parent))
                todo += children
        self._callees: dict[ast.AST, Function | None] = {}

    def at(self, node: ast.AST | None = None) -> Location:
        """The file and line of a node; by default, of the ``def``."""
        return Location(self.python.__code__.co_filename, getattr(node, "lineno", self.node.lineno))

    def all(self, kind: type[Node]) -> list[Node]:
        """The nodes of one type, in source order. Those inside nested functions are left out."""
        found = [node for node in self.parents if isinstance(node, kind)]
        return sorted(found, key=lambda node: (getattr(node, "lineno", 0), getattr(node, "col_offset", 0)))

    @cached_property
    def calls(self) -> list[ast.Call]:
        """Every call that it makes, in source order."""
        return self.all(ast.Call)

    def block_of(self, statement: ast.AST) -> list[Any]:
        """The list of statements that contains this one, such as the body of an ``if``."""
        blocks = (value for _, value in ast.iter_fields(self.parents[statement]) if isinstance(value, list))
        return next(block for block in blocks if statement in block)

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """What encloses the node, innermost first."""
        while node in self.parents:
            node = self.parents[node]
            yield node

    @cached_property
    def assignments(self) -> dict[str, list[ast.expr]]:
        """The values given to each name or ``self.name``."""
        values: dict[str, list[ast.expr]] = {}
        for node in self.parents:
            match node:
                case (
                    ast.Assign(targets=[target, *_], value=value) | ast.NamedExpr(target=target, value=value)
                ):
                    values.setdefault(ast.unparse(target), []).append(value)
                case ast.AnnAssign(target=name, value=ast.expr() as value):
                    values.setdefault(ast.unparse(name), []).append(value)
                case ast.withitem(optional_vars=ast.expr() as target, context_expr=value):
                    values.setdefault(ast.unparse(target), []).append(value)
        return values

    @cached_property
    def _imports(self) -> dict[str, str]:
        return (self._outer._imports if self._outer else {}) | imported_names(self.parents)

    def is_local(self, name: str) -> bool:
        """Whether the name is a parameter or local variable, whose value the source may not show."""
        code = self.python.__code__
        return name in self.assignments or name in (*code.co_varnames, *code.co_cellvars)

    def value_of(self, node: ast.AST) -> Any:
        """What a constant or a dotted name stands for, or UNKNOWN. None of the user's code runs."""
        match node:
            case ast.Constant(value=value):
                return value
            case ast.Name(id="self" | "cls") if self.owner:
                return self.owner
            case ast.Name(id=name) if name in self._imports:
                home, _, member = self._imports[name].rpartition(".")
                return sys.modules.get(self._imports[name]) or _member(sys.modules.get(home, UNKNOWN), member)
            case ast.Name(id=name) if not self.is_local(name):
                cells = dict(
                    zip(self.python.__code__.co_freevars, self.python.__closure__ or (), strict=True)
                )
                with suppress(ValueError):  # a cell that is not filled yet
                    return (
                        cells[name].cell_contents
                        if name in cells
                        else self.python.__globals__.get(name, UNKNOWN)
                    )
            case ast.Attribute(value=holder, attr=name):
                return _member(self.value_of(holder), name)
        return UNKNOWN

    def _definitions_of(self, node: ast.AST) -> "list[tuple[Function, ast.expr]]":
        """The expressions that a variable, an attribute of self or a helper's result may come from."""
        if isinstance(node, ast.Name):
            own = [(self, value) for value in self.assignments.get(node.id, ())]
            return own or (self._outer._definitions_of(node) if self._outer else [])
        giver = self.callee(node) if isinstance(node, ast.Call) else None
        if isinstance(node, ast.Call) and node.args and last_name(node.func) == "to_thread":
            giver = self.function_named(node.args[0])
        if (name := self_attribute(node)) and self.owner and not (giver := method(self.owner, name)):
            return [
                (f, value) for f in methods(self.owner) for value in f.assignments.get(f"self.{name}", ())
            ]
        if giver is None or giver.node.name == "__init__":
            return []
        return [(giver, result.value) for result in giver.all(ast.Return) if result.value]

    def expanded(self, node: ast.AST, depth: int = 0) -> "tuple[Function, ast.AST]":
        """The expression behind a variable, or the node itself."""
        if isinstance(node, ast.Await):
            return self.expanded(node.value, depth)
        for function, value in self._definitions_of(node) if depth < _DEEPEST else ():
            if not isinstance(value, ast.Constant):
                return function.expanded(value, depth + 1)
        return self, node

    def origin(self, node: ast.AST, depth: int = 0) -> str:
        """Where a value comes from, such as ``requests.Session().get``."""
        function, node = self.expanded(node, depth)
        if depth > _DEEPEST:
            return "?"
        if isinstance(node, ast.Call):
            return f"{function.origin(node.func, depth + 1)}()"
        if isinstance(node, ast.Name) and node.id in function._imports:
            return function._imports[node.id]
        if isinstance(node, ast.Name) or self_attribute(node):
            value = UNKNOWN if last_name(node) == "self" else function.value_of(node)
            return ast.unparse(node) if value is UNKNOWN else _described(value)
        if isinstance(node, ast.Attribute):
            return f"{function.origin(node.value, depth + 1)}.{node.attr}"
        return "?"

    def class_of(self, node: ast.AST) -> type | None:
        """The class of the object that an expression builds or names."""
        function, node = self.expanded(node)
        found = function.value_of(node.func if isinstance(node, ast.Call) else node)
        if isinstance(node, ast.Call):
            return found if isinstance(found, type) else None
        return None if found is UNKNOWN else type(found)

    def callee(self, call: ast.Call) -> "Function | None":
        """The user's own function that a call runs."""
        if call not in self._callees:
            self._callees[call] = None  # in case it leads back to itself
            self._callees[call] = self.function_named(call.func)
        return self._callees[call]

    def function_named(self, node: ast.AST) -> "Function | None":
        """The user's function that an expression refers to, or None. A class gives its `__init__`."""
        for inner in self.parents if isinstance(node, ast.Name) else ():
            if isinstance(inner, DEFINITIONS) and inner.name == last_name(node):
                return Function(self.python, inner, self.owner, self)
        if isinstance(node, ast.Attribute):
            if ast.unparse(node.value) == "super()" and self.owner:
                chain = [
                    found
                    for base in self.owner.__mro__
                    if (found := read(vars(base).get(node.attr), self.owner))
                ]
                later = (
                    [found.node for found in chain].index(self.node) + 1 if node.attr == self.node.name else 0
                )
                return next(iter(chain[later:]), None)
            holder = self.value_of(node.value)
            kind = (
                holder
                if isinstance(holder, type)
                else None
                if isinstance(holder, ModuleType)
                else self.class_of(node.value)
            )
            if kind:
                return method(kind, node.attr)
        found = self.value_of(node)
        return method(found, "__init__") if isinstance(found, type) else read(found)

    def with_helpers(self, *, without: Iterable[str] = ()) -> "list[Function]":
        """This function and the user's helpers that it calls, directly or through a property."""
        found = [self]
        seen = {self.node}
        skipped = set(without)
        for function in found:
            used = [function.callee(call) for call in function.calls]
            for node in function.all(ast.Attribute):
                if self_attribute(node) and isinstance(function.value_of(node), property | cached_property):
                    used.append(function.function_named(node))
            for helper in used:
                if helper and helper.node not in seen and helper.node.name not in skipped:
                    seen.add(helper.node)
                    found.append(helper)
        return found


def _member(holder: Any, name: str) -> Any:
    return UNKNOWN if holder is UNKNOWN else inspect.getattr_static(holder, name, UNKNOWN)


def _described(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, Placeholder):
        return name_of(value)
    if isinstance(value, type) or inspect.isroutine(value):
        return f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', '')}"
    return f"{_described(type(value))}()"


def read(member: Any, owner: type | None = None) -> Function | None:
    """Parse one of the user's functions. None for a library's function, or if there is no source."""
    if isinstance(member, property | cached_property):
        member = member.fget if isinstance(member, property) else member.func
    while (inner := inspect.getattr_static(member, "__wrapped__", None)) is not None:
        member = member.__wrapped__ if inspect.ismemberdescriptor(inner) else inner
    if not isinstance(member, FunctionType) or not is_user_file(member.__code__.co_filename):
        return None
    return _read(member, owner)


@lru_cache(maxsize=1024)
def _read(python: FunctionType, owner: Any) -> Function | None:
    code = python.__code__
    node = _definitions(tree_of(code.co_filename)).get((code.co_name, code.co_firstlineno))
    return Function(python, node, owner) if node else None


def method(kind: type, name: str) -> Function | None:
    """A class's method, perhaps inherited, if the user wrote it; or else None."""
    return read(inspect.getattr_static(kind, name, None), kind)


def methods(kind: type) -> list[Function]:
    """Every method that the user wrote for the class or its parents."""
    members = [member for base in kind.__mro__ if is_users(base) for member in vars(base).values()]
    return [function for member in members if (function := read(member, kind))]


def methods_with_helpers(kind: type, *names: str, without: Iterable[str] = ()) -> list[Function]:
    """The named methods and the user's helpers that they call, except those named in `without`."""
    starts = [start for name in names if (start := method(kind, name))]
    return list({f.node: f for start in starts for f in start.with_helpers(without=without)}.values())


def attributes_read(functions: Iterable[Function]) -> set[str]:
    """The attributes of `self` that these functions read."""
    nodes = (node for function in functions for node in function.all(ast.Attribute))
    return {node.attr for node in nodes if self_attribute(node) and isinstance(node.ctx, ast.Load)}


def names_used(functions: Iterable[Function]) -> str:
    """The names that some code uses, joined with spaces. Comments and strings are left out."""
    return " ".join(last_name(node) for function in functions for node in ast.walk(function.node))


def location_of(kind: type) -> Location | None:
    """The line of a class statement."""
    for function in methods(kind)[:1]:
        for node in ast.walk(tree_of(function.at().file)):
            if isinstance(node, ast.ClassDef) and function.node in node.body:
                return function.at(node)
    return None
