"""Conditions whose answer the source gives away, so that they decide nothing."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from deferlab.analysis.source import UNKNOWN, Fault, Function, last_name, methods, self_attribute
from deferlab.messages import Message

_COMPUTES = (ast.BoolOp, ast.UnaryOp, ast.Compare, ast.Tuple, ast.List, ast.Set, ast.Constant)
_OPERATORS = (ast.boolop, ast.unaryop, ast.cmpop, ast.expr_context)


def fixed_conditions(function: Function) -> Iterator[Fault]:
    """A waiting loop that is never entered, and a test that always ends the wait."""
    for loop in function.all(ast.While):
        sleeps = any(last_name(node) == "sleep" for node in ast.walk(loop))
        if sleeps and _first_answer(function, loop) is False:
            yield Fault(True, function.at(loop), Message("This loop's condition is false from the start."))
    for branch in function.all(ast.If):
        if _always_holds(function, branch.test) and any(map(_reports_success, branch.body)):
            yield Fault(True, function.at(branch), Message("This condition is always true."))


def _reports_success(statement: ast.stmt) -> bool:
    match statement:
        case ast.Break() | ast.Expr(value=ast.Yield()) | ast.Return(value=ast.Constant(value=True)):
            return True
    return False


def _always_holds(function: Function, test: ast.expr) -> bool:
    """As in ``state == "done" or "failed"``, or a method that is named but not called."""
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or):
        return any(_always_holds(function, value) for value in test.values)
    if isinstance(test, ast.Constant):
        return bool(test.value)
    named = function.function_named(test) if self_attribute(test) else None
    return bool(named and not named.node.decorator_list and not _stores(function, ast.unparse(test)))


def _stores(function: Function, name: str) -> list[tuple[Function, ast.expr]]:
    """Every place that gives a local variable, or an attribute of self, a value."""
    places = methods(function.owner) if function.owner and "." in name else [function]
    return [
        (place, node)
        for place in places
        for node in ast.walk(place.node)
        if isinstance(node, ast.Name | ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and ast.unparse(node) == name
    ]


def _value_on_entry(function: Function, loop: ast.While, name: str) -> Any:
    inside = set(ast.walk(loop))
    parameters = {node.arg for node in ast.walk(function.node.args) if isinstance(node, ast.arg)}
    outside = [(place, node) for place, node in _stores(function, name) if node not in inside]
    shares = any(isinstance(node, ast.Global | ast.Nonlocal) for node in function.parents)
    if len(outside) != 1 or name in parameters or shares:
        return UNKNOWN
    place, node = outside[0]
    statement = place.parents.get(node)
    comes_first = place.node.name == "__init__" or (place.node is function.node and node.lineno < loop.lineno)
    if comes_first and isinstance(statement, ast.Assign | ast.AnnAssign) and statement in place.node.body:
        return statement.value.value if isinstance(statement.value, ast.Constant) else UNKNOWN
    return UNKNOWN


def _first_answer(function: Function, loop: ast.While) -> bool | None:
    """What the loop's test gives when it is first reached. None if more than constants decide that."""

    class WithValues(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            if not isinstance(node, ast.Name | ast.Attribute):
                return self.generic_visit(node)
            value = _value_on_entry(function, loop, ast.unparse(node))
            return node if value is UNKNOWN else ast.Constant(value)

    test = WithValues().visit(ast.parse(f"({ast.unparse(loop.test)})").body[0]).value
    if all(isinstance(node, _COMPUTES + _OPERATORS) for node in ast.walk(test)):
        with suppress(TypeError):
            # Only constants and operators are left. `is` would warn of them, and `==` answers alike.
            return bool(eval(ast.unparse(test).replace(" is not ", " != ").replace(" is ", " == "), {}))
    return None
