"""Read a sensor's poke, for answers that can never end its wait, or never prolong it."""

import ast
import re
from collections.abc import Iterator

from deferlab.analysis.source import Fault, Function, keyword, last_name, method, names_used, read
from deferlab.messages import Message
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.sensor import BaseSensorOperator

_GIVES_AN_ANSWER = re.compile(
    r"poke|PokeReturnValue|bool|all|any|(\w+_)?exists|_?is_\w+|isfile|check_for_\w+"
)


def poke_of(task: BaseOperator) -> Function | None:
    """The user's code that a sensor calls for each poke. None if there is none."""
    if not isinstance(task, BaseSensorOperator):
        return None
    given = getattr(task, "python_callable", None) or getattr(task, "response_check", None)
    return method(type(task), "poke") or read(given)


def wrong_answers(poke: Function) -> Iterator[Fault]:
    """A poke that is async, gives no answer or never a true one, or waits by itself."""
    answers = _answers(poke)
    if poke.is_async or poke.all(ast.Yield):
        problem = Message("Calling this poke only creates an object, which always counts as true.")
        yield Fault(True, poke.at(), problem)
    elif not answers and not _may_leave_otherwise(poke):
        yield Fault(True, poke.at(), Message("This poke returns nothing, which always counts as false."))
    elif set(answers) == {False} and _has_branches(poke) and not _may_leave_otherwise(poke):
        yield Fault(False, poke.at(), Message("No path through this poke returns a true value."))
    elif _is_a_test(last := poke.node.body[-1]):
        yield Fault(False, poke.at(last), Message("The answer of this line is not returned."))
    for call in poke.calls:
        in_a_loop = any(isinstance(node, ast.While) for node in poke.around(call))
        if in_a_loop and poke.origin(call.func) == "time.sleep":
            yield Fault(False, poke.at(call), Message("This poke waits in a loop of its own."))


def _is_a_test(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Compare()):
            return True
        case ast.Expr(value=ast.Call(func=function)):
            return bool(_GIVES_AN_ANSWER.fullmatch(last_name(function)))
    return False


def is_always_true(poke: Function) -> bool:
    """Whether it tests something, and then answers true whatever it found."""
    gives_up = any(isinstance(node, ast.While | ast.Assert) for node in poke.parents)
    gives_up |= "defer" in names_used([poke]).lower()
    return (
        set(_answers(poke)) == {True}
        and all(node.value for node in poke.all(ast.Return))
        and _returns(poke.node.body)
        and _has_branches(poke)
        and not gives_up
        and (len(poke.all(ast.Return)) > 1 or not poke.all(ast.Raise))
    )


def _returns(block: list[ast.stmt]) -> bool:
    match block[-1:]:
        case [ast.If(body=body, orelse=orelse)]:
            return _returns(body) and _returns(orelse)
        case [ast.Try(body=body, orelse=orelse, handlers=handlers)]:
            return _returns(orelse or body) and all(_returns(handler.body) for handler in handlers)
        case [ast.With(body=body)]:
            return _returns(body)
        case [ast.Return() | ast.Raise()]:
            return True
    return False


def _has_branches(poke: Function) -> bool:
    return bool(poke.all(ast.If) or poke.all(ast.Try))


def _answers(poke: Function) -> list[bool | None]:
    """The truth of each value that it returns, or None where the source does not show it."""
    return [_truth(node.value) for node in poke.all(ast.Return) if node.value]


def _truth(value: ast.expr | None) -> bool | None:
    match value:
        case ast.Constant(value=constant):
            return bool(constant)
        case ast.Tuple(elts=[first, *_]) if not isinstance(first, ast.Starred):
            return True
        case ast.Call(func=function) if last_name(function) == "PokeReturnValue":
            return _truth(next(iter(value.args), None) or keyword(value, "is_done"))
    return None


def _may_leave_otherwise(poke: Function) -> bool:
    return isinstance(poke.node.body[-1], ast.Raise) or "defer" in names_used(poke.with_helpers()).lower()
