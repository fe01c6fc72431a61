"""The call of `defer`, and the method that it names."""

import ast
import inspect
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from deferlab.analysis.checker.deferrals import DeferCall, events_built
from deferlab.analysis.checker.findings import Finding, Results, Rule
from deferlab.analysis.checker.project import Project
from deferlab.analysis.source import keyword, last_name, method, self_attribute
from deferlab.machine.usercode import Location
from deferlab.messages import Message
from deferlab.sdk.definitions.placeholders import MARK
from deferlab.standard.stand_ins import StandIn

RESUME_METHOD = Rule(
    "resume-method",
    "deferring",
    Message("Airflow finds out only when the trigger has fired, so the whole wait is wasted."),
    Message(
        "Give method_name as text, and define an ordinary method of that name with (self, context,"
        " event=None) and each key of kwargs."
    ),
)
DEFER_RAISES = Rule(
    "defer-raises",
    "deferring",
    Message("defer() works by raising TaskDeferred: the execution ends there, unless something catches it."),
    Message("Move what follows into the resume method, and catch nothing wider than Exception."),
)


def check(project: Project) -> Results:
    """Report resume methods that cannot be called, and code that expects `defer` to return."""
    for site in project.defer_calls:
        yield from _control_flow(site)
        given = keyword(site.call, "method_name")
        if given and self_attribute(given) and inspect.isfunction(site.function.value_of(given)):
            yield RESUME_METHOD.error(site.location, Message("method_name is not text."))
        elif site.method_name and _resumes(site):
            yield from _method(site.operator, site.method_name, site.keywords, site.location)
    for tester in project.testers:
        for trial in tester.plain_trials:
            resumed = trial.task.launches > 1
            for deferring in trial.deferrings[:5]:
                if not isinstance(deferring.method_name, str):
                    yield RESUME_METHOD.error(
                        deferring.location, Message("method_name is not text."), *tester.task_ids
                    )
                elif resumed and trial.phases("event"):
                    yield from _method(
                        tester.operator, deferring.method_name, deferring.keywords, deferring.location
                    )
            start = tester.task.start_trigger_args
            if tester.task.start_from_trigger and start and trial.task.launches and trial.phases("event"):
                yield from _method(
                    tester.operator, start.next_method, list(start.next_kwargs or ()), tester.task.defined_at
                )


def _resumes(site: DeferCall) -> bool:
    """A trigger that ends the task itself needs no method."""
    if site.trigger and method(site.trigger, "run"):
        return any(events_built(site.trigger))
    return "end_from_trigger" not in ast.unparse(site.function.node)


def _method(operator: type, name: str, keywords: list[str] | None, at: Location | None) -> Iterator[Finding]:
    found: Any = inspect.getattr_static(operator, name, None)
    if found is None:
        # A provider's class has more methods than its stand-in.
        may_inherit = issubclass(operator, StandIn) and not get_close_matches(
            name, dir(operator), cutoff=0.85
        )
        if MARK not in name and not may_inherit:
            problem = Message("{owner} has no method {name}.", owner=operator.__name__, name=name)
            yield RESUME_METHOD.error(at, problem)
        return
    if not inspect.isfunction(found):
        return
    own = method(operator, name)
    at = own.at() if own else at
    if inspect.iscoroutinefunction(found):
        yield RESUME_METHOD.error(
            at, Message("{name} is async, but a worker calls it without await.", name=name)
        )
        return
    signature = inspect.signature(found)
    given = dict.fromkeys(["event", *(keywords or ())])
    try:
        (signature.bind_partial if keywords is None else signature.bind)("self", "context", **given)
    except TypeError:
        call = f"{name}(context, {', '.join(f'{key}=...' for key in given)})"
        yield RESUME_METHOD.error(
            at, Message("Airflow will call {call}, which this method does not accept.", call=call)
        )


def _control_flow(site: DeferCall) -> Iterator[Finding]:
    function = site.function
    statement = site.function.parents[site.call]
    if isinstance(statement, ast.Expr) and last_name(site.call.func) == "TaskDeferred":
        yield DEFER_RAISES.error(site.location, Message("This TaskDeferred is built but never raised."))
    elif isinstance(statement, ast.Expr | ast.Assign):
        block = function.block_of(statement)
        if statement is not block[-1]:
            following = block[block.index(statement) + 1]
            if not isinstance(following, ast.Return | ast.Pass) or isinstance(
                getattr(following, "value", None), ast.Call | ast.Name
            ):
                yield DEFER_RAISES.warning(
                    function.at(following), Message("This line comes after defer(), so it never runs.")
                )
    for attempt in (node for node in function.around(site.call) if isinstance(node, ast.Try)):
        if any(site.call in ast.walk(part) for part in attempt.body):
            catching = [
                h
                for h in attempt.handlers
                if not h.type or {"BaseException", "TaskDeferred"} & set(map(last_name, ast.walk(h.type)))
            ]
            for handler in catching[:1]:
                name = handler.name
                if not any(
                    isinstance(n, ast.Raise) and (not n.exc or last_name(n.exc) == name)
                    for n in ast.walk(handler)
                ):
                    yield DEFER_RAISES.error(
                        function.at(handler),
                        Message("This except clause catches the deferral, so the task never defers."),
                    )
