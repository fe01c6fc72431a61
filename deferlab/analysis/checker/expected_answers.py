"""Read from a task's source what it expects of a web service: the shape of its JSON, and its statuses."""

import ast
import re
from collections.abc import Iterator
from enum import Enum
from typing import Any, NamedTuple

from deferlab.analysis.job_words import Path
from deferlab.analysis.source import Function, last_name

_DEEPEST = 8
_LOADS = ("json.loads", "json.load", "orjson.loads")
_RUNS_IN_A_THREAD = ("to_thread", "run_in_executor", "run_sync", "sync_to_async")
_KEEPS_THE_WORD = ("lower", "upper", "strip", "casefold")


class Comparison(NamedTuple):
    """A value is compared with a word, as in ``status == "DONE"``."""

    subject: Path | str  # where the value is in the document; or its source, if that is not known
    word: str


def with_threads(functions: list[Function]) -> list[Function]:
    """The functions, and those that they hand to a thread."""
    handed = (_handed_to_a_thread(function, call) for function in functions for call in function.calls)
    return [*functions, *(each for helper in handed if helper for each in helper.with_helpers())]


def _handed_to_a_thread(function: Function, call: ast.Call) -> Function | None:
    call = call.func if isinstance(call.func, ast.Call) else call  # sync_to_async(work)()
    given = call.args[:2] if last_name(call.func) in _RUNS_IN_A_THREAD else []
    return next(filter(None, map(function.function_named, given)), None)


def paths_read(functions: list[Function]) -> list[Path]:
    """Each place in a response's JSON that the functions read."""
    found = (path_of(function, node) for function in functions for node in function.parents)
    return list(dict.fromkeys(filter(None, found)))


def path_of(function: Function, node: ast.AST, depth: int = 0) -> Path | None:
    """Where in a response's JSON an expression's value lies. None if the source does not show that."""
    if depth > _DEEPEST:
        return None
    function, node = function.expanded(node)
    match node:
        case ast.Call(func=callee) if last_name(callee) == "json" or function.origin(callee) in _LOADS:
            return ()
        case ast.Call(func=ast.Attribute(value=holder, attr=name)) if name in _KEEPS_THE_WORD:
            return path_of(function, holder, depth + 1)
        case ast.Call() if helper := _handed_to_a_thread(function, node):
            results = [each.value for each in helper.all(ast.Return) if each.value]
            return path_of(helper, results[0], depth + 1) if results else None
        case (
            ast.Subscript(value=holder, slice=step)
            | ast.Call(func=ast.Attribute(value=holder, attr="get"), args=[step, *_])
        ):
            key = function.value_of(step)
            above = path_of(function, holder, depth + 1) if isinstance(key, str) or key == 0 else None
            return None if above is None else (*above, key)
    return None


def comparisons(functions: list[Function]) -> Iterator[Comparison]:
    """Each test of a value against words, in source order."""
    for function in functions:
        tests: list[tuple[ast.expr, ast.AST]] = [
            (node.left, node.comparators[0]) for node in function.all(ast.Compare)
        ]
        tests += [(node.subject, case.pattern) for node in function.all(ast.Match) for case in node.cases]
        for subject, other in tests:
            place = path_of(function, subject) or ast.unparse(subject)
            holder, written = function.expanded(other)
            for part in ast.walk(written):
                yield from (Comparison(place, word) for word in _words(holder.value_of(part)))


def _words(value: Any) -> list[str]:
    items = value if isinstance(value, tuple | list | set | frozenset) else [value]
    plain = (item.value if isinstance(item, Enum) else item for item in items)
    return sorted(text for text in plain if isinstance(text, str) and re.fullmatch(r"[\w -]+", text))


def document_with(values: dict[Path, Any]) -> Any:
    """JSON that holds each value at its path. Where one path goes on from another, the longer wins."""
    below = {path: value for path, value in values.items() if path}
    if not below:
        return values.get((), {})
    children = {
        first: document_with({path[1:]: value for path, value in below.items() if path[0] == first})
        for first in dict.fromkeys(path[0] for path in below)
    }
    return [children[0]] if 0 in children else children
