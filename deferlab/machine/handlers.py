"""Tell whether a line of the user's code is prepared for an error."""

import ast
import linecache
from functools import lru_cache

from deferlab.machine.usercode import Location


def is_guarded(location: Location, errors: tuple[str, ...]) -> bool:
    """Whether the line is in a ``try`` that catches an exception of one of these names, and then goes on."""
    linecache.checkcache(location.file)
    return location.line in _guarded_lines("".join(linecache.getlines(location.file)), errors)


@lru_cache(maxsize=64)
def _guarded_lines(source: str, errors: tuple[str, ...]) -> set[int]:
    if "except" not in source:
        return set()
    try:
        tries = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Try)]
    except SyntaxError:  # a cell with magics
        return set()
    return {
        line
        for node in tries
        if any(_goes_on_after(handler, errors) for handler in node.handlers)
        for line in range(node.lineno, (node.body[-1].end_lineno or 0) + 1)
    }


def _goes_on_after(handler: ast.ExceptHandler, errors: tuple[str, ...]) -> bool:
    if isinstance(handler.body[-1], ast.Raise):
        return False
    kinds = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
    names = [ast.unparse(kind).rpartition(".")[2] if kind else "BaseException" for kind in kinds]
    # One that imports something else expects an ImportError, whatever it catches.
    imports = any(isinstance(node, ast.Import | ast.ImportFrom) for node in ast.walk(handler))
    return any(name in errors for name in names) or (imports and "ImportError" in errors)
