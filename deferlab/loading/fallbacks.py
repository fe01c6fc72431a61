"""Tell whether an import is one that its file is prepared to see fail."""

import ast
import dis
import linecache
from functools import lru_cache
from types import FrameType

_IMPORTING = {dis.opmap["IMPORT_NAME"], dis.opmap["IMPORT_FROM"]}


def is_importing(frame: FrameType) -> bool:
    """Whether the frame is in the middle of an ``import`` statement."""
    return frame.f_code.co_code[frame.f_lasti] in _IMPORTING


def has_fallback(frame: FrameType) -> bool:
    """Whether the frame is importing inside a ``try`` that expects an `ImportError`.

    Such code is testing which Airflow it runs on, so a name from another release must fail to import.
    """
    if not frame.f_code.co_exceptiontable or not is_importing(frame):
        return False
    linecache.checkcache(file := frame.f_code.co_filename)
    return frame.f_lineno in _lines_with_fallback("".join(linecache.getlines(file)))


@lru_cache(maxsize=64)
def _lines_with_fallback(source: str) -> set[int]:
    try:
        tries = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Try)]
    except SyntaxError:  # a cell with magics
        return set()
    return {
        line
        for node in tries
        if any(map(_expects_import_error, node.handlers))
        for line in range(node.lineno, (node.body[-1].end_lineno or 0) + 1)
    }


def _expects_import_error(handler: ast.ExceptHandler) -> bool:
    return any(
        isinstance(node, ast.Import | ast.ImportFrom)
        or (isinstance(node, ast.Name) and node.id in ("ImportError", "ModuleNotFoundError"))
        for node in ast.walk(handler)
    )
