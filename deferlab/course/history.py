"""The cells that the learner has run, so that a check never judges what an older run left behind."""

import ast
import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from unicodedata import normalize

from deferlab.machine.usercode import raised_through


class CellError(NamedTuple):
    """What a cell ended with. `line` counts as the editor does, and is 0 if it is not known."""

    name: str
    message: str
    line: int


class CellRun(NamedTuple):
    """One run of a cell. Not every front end gives the cell's `id`."""

    code: str
    id: str | None = None
    error: CellError | None = None

    def defines(self, name: str) -> bool:
        """Whether it gives the variable a value or writes the file, or was meant to."""
        return defines(self.code, name)


HISTORY: list[CellRun] = []


def keep_history(shell: Any) -> None:
    """Add each cell that an IPython shell runs to `HISTORY`. Asking again changes nothing."""
    shell.events.register("post_run_cell", _record)


def _record(result: Any) -> None:
    if result is not None:  # as after an interrupt
        code = result.info.raw_cell
        error = result.error_before_exec or result.error_in_exec
        HISTORY.append(CellRun(code, result.info.cell_id, error and _cell_error(error, code)))


def _cell_error(error: BaseException, code: str) -> CellError:
    places = raised_through(error)
    line = next((place.line for place in reversed(places) if place.file == places[0].file), 0)
    message = error.msg if isinstance(error, SyntaxError) else str(error)
    dropped = code[: len(code) - len(code.lstrip())].count("\n")  # IPython drops leading blank lines
    return CellError(type(error).__name__, message, line and line + dropped)


def current(history: Sequence[CellRun]) -> list[CellRun]:
    """The runs that no later run of the same cell has replaced, oldest first."""
    last = {run.id: run for run in history}
    return [run for run in history if run.id is None or last[run.id] is run]


def is_file(name: str) -> bool:
    """Whether a name that an exercise needs is a file's, and not a variable's."""
    return name.endswith(".py")


def defines(code: str, name: str) -> bool:
    """Whether the code gives the variable a value or writes the file. It need not be valid Python."""
    word = re.escape(name)
    plain = normalize("NFKC", code)
    if is_file(name):
        return bool(re.search(rf"^\s*%+writefile\b.*(?<![\w.]){word}\b", plain, re.MULTILINE))
    if plain.lstrip().startswith("%%writefile"):
        return False
    if (tree := parsed(code)) is None:
        binding = rf"^[^#\n]*\b(as|class|def)\s+{word}\b|^\s*(\w+\s*,\s*)*{word}\b(?!\s*[.\[()])"
        return bool(re.search(binding, plain, re.MULTILINE))
    return any(_bound_by(node) == name for node in ast.walk(tree))


def _bound_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return node.id if isinstance(node.ctx, ast.Store) else None
    if isinstance(node, ast.alias):
        return node.asname or node.name
    return node.name if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef) else None


def parsed(code: str | bytes) -> ast.Module | None:
    """The code's tree, or None if it is not plain, valid Python."""
    try:
        return ast.parse(code)
    except (SyntaxError, ValueError):
        return None
