"""Read where code keeps a value on its operator, in a global or in its own XCom."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from deferlab.analysis.source import Fault, Function, keyword, last_name, only_shows, self_attribute
from deferlab.messages import Message

_MUTATORS = {
    "append",
    "add",
    "extend",
    "update",
    "pop",
    "insert",
    "remove",
    "setdefault",
    "discard",
    "popleft",
}
CAN_BE_MADE_AGAIN = re.compile(r"hook|client|conn|session|engine|cache|log", re.IGNORECASE)


class Use(NamedTuple):
    """One mention of an attribute or a global."""

    name: str  # "self.count", or a global's name
    function: Function
    node: ast.expr
    writes: bool
    reads: bool


def uses_in(functions: list[Function], owner: type | None) -> Iterator[Use]:
    """Each mention of a global, or of an attribute of `owner`, that could carry a value."""
    for function in functions:
        statements = (node for node in function.parents if isinstance(node, ast.Global | ast.Nonlocal))
        declared = {name for node in statements for name in node.names}
        nodes: list[ast.Attribute | ast.Name] = [*function.all(ast.Attribute), *function.all(ast.Name)]
        for node in sorted(nodes, key=lambda node: node.lineno):
            if isinstance(node, ast.Name):
                if node.id not in declared and not isinstance(function.value_of(node), list | dict | set):
                    continue
            elif not self_attribute(node) or function.owner is not owner:
                continue
            yield Use(ast.unparse(node), function, node, *_access(function, node))
        for call in function.calls:
            if (
                last_name(call.func) in ("getattr", "hasattr")
                and call.args[1:]
                and last_name(call.args[0]) == "self"
            ):
                yield Use(f"self.{function.value_of(call.args[1])}", function, call, False, True)


def _access(function: Function, node: ast.Attribute | ast.Name) -> tuple[bool, bool]:
    """Whether it is written, and whether its earlier value is read."""
    parent = function.parents[node]
    if not isinstance(node.ctx, ast.Load):
        return True, False
    if isinstance(parent, ast.Subscript) and parent.value is node and not isinstance(parent.ctx, ast.Load):
        return True, False
    if isinstance(parent, ast.Attribute) and parent.attr in _MUTATORS:
        return True, parent.attr in ("pop", "popleft", "setdefault")
    return False, True


def is_replaced(use: Use) -> bool:
    """Whether it is given a value that does not build on its earlier one."""
    return isinstance(getattr(use.node, "ctx", None), ast.Store) and not isinstance(
        use.function.parents[use.node], ast.AugAssign
    )


def lost_between_pokes(poke: Function, task_id: str, *, proven: bool = False) -> list[Fault]:
    """The values that a poke expects to outlast a reschedule. `proven` says that a run showed a loss."""
    return [*_across_pokes(poke, proven), *_own_xcom(poke, task_id)]


def _across_pokes(poke: Function, proven: bool) -> Iterator[Fault]:
    uses = list(uses_in(poke.with_helpers(), poke.owner))
    for name in dict.fromkeys(
        use.name for use in uses if use.writes and not CAN_BE_MADE_AGAIN.search(use.name)
    ):
        write = next(use for use in uses if use.name == name and use.writes)
        reads = [use for use in uses if use.name == name and use.reads and not _is_only_shown(use)]
        grows = not is_replaced(write)
        earlier = [
            use for use in reads if use.function is write.function and use.node.lineno <= write.node.lineno
        ]
        earlier += [
            use for use in reads if use.function is poke is not write.function and not _follows_call(use)
        ]
        if reads and (grows or earlier) and not (_is_lazy_default(write) and not proven):
            problem = Message(
                "{name} is meant to last from one poke to the next, in reschedule mode.", name=name
            )
            is_counter = isinstance(write.function.parents[write.node], ast.AugAssign)
            yield Fault(proven or is_counter, write.function.at(write.node), problem)


def _follows_call(read: Use) -> bool:
    """Whether `poke` reads it only after calling a helper, which may be the one that sets it."""
    return any(call.lineno <= read.node.lineno and read.function.callee(call) for call in read.function.calls)


def _is_lazy_default(write: Use) -> bool:
    """A value worked out from the task's own arguments comes out the same in every process."""
    statement = write.function.parents[write.node]
    if not isinstance(statement, ast.Assign):
        return False
    value = statement.value
    mentions_itself = write.name in map(ast.unparse, ast.walk(value))
    calls = [write.function.origin(node.func) for node in ast.walk(value) if isinstance(node, ast.Call)]
    is_pure = all(re.search(r"path|Path|format|join|compile|strip|\bstr\b", name) for name in calls)
    is_derived = bool(calls) or isinstance(value, ast.JoinedStr | ast.Subscript)
    return is_pure and is_derived and not (mentions_itself and isinstance(value, ast.BinOp))


def _is_only_shown(use: Use) -> bool:
    calls = (node for node in use.function.around(use.node) if isinstance(node, ast.Call))
    return any(only_shows(call) for call in calls)


def _own_xcom(poke: Function, task_id: str) -> Iterator[Fault]:
    calls = [(function, call) for function in poke.with_helpers() for call in function.calls]
    pushed = {
        ast.unparse(key)
        for _, call in calls
        if last_name(call.func) == "xcom_push"
        for key in (keyword(call, "key"), *call.args[:2])
        if key
    }
    for function, call in calls:
        key = keyword(call, "key")
        source = keyword(call, "task_ids") or next(iter(call.args), None)
        is_own = (
            source is None
            or last_name(source) in ("task_id", "context")
            or function.value_of(source) == task_id
        )
        if last_name(call.func) == "xcom_pull" and key and ast.unparse(key) in pushed and is_own:
            yield Fault(
                True,
                function.at(call),
                Message("This reads the sensor's own XCom, which is cleared before every reschedule."),
            )
