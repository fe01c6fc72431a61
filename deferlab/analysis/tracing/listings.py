"""The source of a function that ran, and the statement that each of its lines belongs to."""

import ast
import linecache
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType

from deferlab.machine.usercode import Location, is_user_file

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True, eq=False)
class Statement:
    """A simple statement, or the header of a compound one."""

    node: ast.stmt | ast.ExceptHandler
    first: int
    last: int
    text: str  # its first line

    def encloses(self, other: "Statement | None") -> bool:
        """Whether `other` is in the block that this header opens."""
        body = getattr(self.node, "body", None)
        return bool(other and body and body[0].lineno <= other.first <= body[-1].end_lineno)


@dataclass(frozen=True, eq=False)
class Listing:
    """The source of one function, dedented, as the stepper shows it."""

    name: str  # with its class
    location: Location
    lines: tuple[str, ...]
    statements: dict[int, Statement]  # by each of their lines

    @property
    def is_users(self) -> bool:
        """Whether the user wrote it, and not deferlab."""
        return is_user_file(self.location.file)


def listing_of(code: CodeType) -> Listing | None:
    """None for code with no ``def`` to show: a lambda, a comprehension, or text given to ``exec``."""
    linecache.checkcache(code.co_filename)
    source = "".join(linecache.getlines(code.co_filename))
    return _listing(source, Location(code.co_filename, code.co_firstlineno), code.co_qualname)


@lru_cache(maxsize=256)
def _listing(source: str, location: Location, qualified_name: str) -> Listing | None:
    function = _functions(source).get(location.line)
    if function is None or function.name != qualified_name.rpartition(".")[2]:
        return None
    lines = source.split("\n")
    statements: dict[int, Statement] = {}
    for node in ast.walk(function):  # outer ones come first, so ``if a: b`` counts as the ``if``
        if isinstance(node, ast.stmt | ast.ExceptHandler):
            statement = Statement(node, node.lineno, _last_line(node), lines[node.lineno - 1].strip())
            for line in range(statement.first, statement.last + 1):
                statements.setdefault(line, statement)
    margin = lines[function.lineno - 1][: function.col_offset]
    shown = tuple(line.removeprefix(margin) for line in lines[location.line - 1 : function.end_lineno])
    return Listing(qualified_name.rpartition("<locals>.")[2], location, shown, statements)


@lru_cache(maxsize=32)
def _functions(source: str) -> dict[int, Function]:
    """By their first line, which is that of a decorator if they have one."""
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError:  # the file has been edited since it was imported
        return {}
    return {[*node.decorator_list, node][0].lineno: node for node in nodes if isinstance(node, Function)}


def _last_line(node: ast.stmt | ast.ExceptHandler) -> int:
    if not hasattr(node, "body") and not isinstance(node, ast.Match):
        return node.end_lineno or node.lineno
    blocks = ast.stmt | ast.ExceptHandler | ast.match_case
    header = [part for part in ast.iter_child_nodes(node) if not isinstance(part, blocks)]
    ends = [getattr(inner, "end_lineno", 0) for part in header for inner in ast.walk(part)]
    return max([node.lineno, *ends])
