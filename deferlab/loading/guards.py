"""Carry a file past a check of its own that fails because of a guess.

In ``if env not in ("dev", "prod"): raise ...`` the guess about `env` is what raises. The file is parsed again
with that condition taken the other way, and the output says so.
"""

import ast
import linecache
from collections.abc import Container

from deferlab.loading.imported import is_parsing
from deferlab.machine import notes
from deferlab.machine.owner import OWNER
from deferlab.machine.usercode import Location, raised_through
from deferlab.messages import Message

WRAPPER = "__deferlab_guard__"  # the name of `passed` in a file's globals


def _guards(tree: ast.AST) -> dict[int, tuple[ast.If | ast.Assert, bool]]:
    """By each line that raises: the statement whose condition leads there, and the value that does not."""
    found: dict[int, tuple[ast.If | ast.Assert, bool]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert):
            found[node.lineno] = (node, True)
        elif isinstance(node, ast.If):
            for block, safe in ((node.body, False), (node.orelse, True)):
                found |= {each.lineno: (node, safe) for each in block if isinstance(each, ast.Raise)}
    return found


def failed_guard(error: BaseException) -> Location | None:
    """The line that raised the error, if it is such a check."""
    for at in raised_through(error)[-1:]:
        source = "".join(linecache.getlines(at.file))
        if not isinstance(error, SyntaxError) and at.line in _guards(ast.parse(source)):
            return at
    return None


def wrap_guards(tree: ast.AST, lines: Container[int]) -> None:
    """Send the conditions that lead to these lines through `passed`."""
    for line, (node, safe) in _guards(tree).items():
        if line in lines:
            call = ast.Call(ast.Name(WRAPPER, ast.Load()), [node.test, ast.Constant(safe)], [])
            node.test = ast.copy_location(call, node.test)


def passed(value: object, safe: bool) -> object:
    """`safe`, if the file is being parsed and has needed a guess; otherwise the condition's own value."""
    here = notes.here() if bool(value) != safe else None
    made = getattr(OWNER.get(), "notes", {}).values() if is_parsing() else ()
    if here and any(
        each.code == "guessed" and each.location and each.location.file == here.file for each in made
    ):
        notes.note("assumed", "guessed", Message("This check depends on a guess, and is taken to pass."))
        return safe
    return value
