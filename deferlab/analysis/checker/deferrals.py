"""The places where the user's operators defer, and what their triggers' source says."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from deferlab.analysis.source import (
    UNKNOWN,
    Function,
    keyword,
    last_name,
    methods,
    methods_with_helpers,
)
from deferlab.machine.usercode import Location
from deferlab.sdk.trigger import BaseTrigger

_CLOCK = re.compile(r"(\.(now|utcnow|time|time_ns|monotonic|monotonic_ns|perf_counter))\(\)")


class DeferCall(NamedTuple):
    """A call of ``self.defer`` or ``TaskDeferred`` in an operator's source."""

    operator: type
    function: Function
    call: ast.Call

    @property
    def location(self) -> Location:
        """The file and line of the call."""
        return self.function.at(self.call)

    @property
    def method_name(self) -> str | None:
        """The name of the resume method, or None if the source does not show it."""
        given = keyword(self.call, "method_name")
        name = given and self.function.value_of(given)
        return name if isinstance(name, str) else None

    @property
    def trigger(self) -> type[BaseTrigger] | None:
        """The trigger's class, or None if the source does not show it."""
        given = keyword(self.call, "trigger")
        kind = given and self.function.class_of(given)
        return kind if kind and issubclass(kind, BaseTrigger) else None

    @property
    def keywords(self) -> list[str] | None:
        """The names in `kwargs`, if the source shows them."""
        given = keyword(self.call, "kwargs")
        if given is None:
            return None if self.has_double_star else []
        keys = [self.function.value_of(key) if key else UNKNOWN for key in getattr(given, "keys", [None])]
        return keys if all(isinstance(key, str) for key in keys) else None

    @property
    def has_double_star(self) -> bool:
        """Whether it has a ``**`` argument, which may pass anything."""
        return any(given.arg is None for given in self.call.keywords)

    @property
    def passes_timeout(self) -> bool:
        """Whether it passes, or may pass, a timeout other than None."""
        given = keyword(self.call, "timeout")
        return (
            self.has_double_star
            if given is None
            else not (isinstance(given, ast.Constant) and given.value is None)
        )


def defer_calls_of(operator: type) -> list[DeferCall]:
    """Every call that defers, in the operator's own methods and their helpers."""
    return [
        DeferCall(operator, function, call)
        for function in methods_with_helpers(
            operator, *(function.node.name for function in methods(operator))
        )
        for call in function.calls
        if last_name(call.func) in ("defer", "TaskDeferred") and (keyword(call, "trigger") or not call.args)
    ]


def events_built(trigger: type) -> Iterator[tuple[Function, ast.Call]]:
    """Each ``TriggerEvent(...)`` in the trigger's `run` and its helpers."""
    for function in methods_with_helpers(trigger, "run"):
        for call in function.calls:
            if function.origin(call.func).endswith("TriggerEvent"):
                yield function, call


def reads_clock(function: Function, node: ast.AST) -> bool:
    """Whether the expression calls something like ``datetime.now()`` or ``time.time()``."""
    calls = (inner for inner in ast.walk(node) if isinstance(inner, ast.Call))
    return any(_CLOCK.search(function.origin(call)) for call in calls)


def polls(trigger: type) -> bool:
    """Whether the trigger's `run`, or a helper of it, has a ``while`` loop."""
    return any(function.all(ast.While) for function in methods_with_helpers(trigger, "run"))


def may_give_up(trigger: type) -> bool:
    """Whether the trigger seems to keep a deadline, or a count of attempts, of its own."""
    for function in methods_with_helpers(trigger, "run"):
        compared = " ".join(map(ast.unparse, function.all(ast.Compare)))
        counted = [ast.unparse(node.target) for node in function.all(ast.AugAssign)]
        limited = {last_name(call.func) for call in function.calls} & _LIMITERS
        timed = any(
            reads_clock(function, function.expanded(part)[1])
            for node in function.all(ast.Compare)
            for part in ast.walk(node)
        )
        if limited or timed or any(re.search(rf"\b{re.escape(name)}\b", compared) for name in counted):
            return True
    return False


_LIMITERS = {"wait_for", "timeout", "timeout_at", "fail_after", "move_on_after", "range"}
