"""A trigger reaches the triggerer only as a class path and stored arguments."""

import ast
import importlib
import inspect
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from deferlab import events
from deferlab.analysis.checker.deferrals import events_built
from deferlab.analysis.checker.findings import Finding, Results, Rule, Unexercised
from deferlab.analysis.checker.project import Project
from deferlab.analysis.checker.task_tester import TaskTester
from deferlab.analysis.source import attributes_read, location_of, method, methods, methods_with_helpers
from deferlab.engine.execution import serialization
from deferlab.machine.isolation.plaindata import is_users
from deferlab.machine.usercode import Location
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.trigger import BaseTrigger

LOSSY = Rule(
    "lossy-serialization",
    "triggers",
    Message(
        "The triggerer builds its own trigger from what was stored, so it uses a default in silence, or"
        " fails."
    ),
    Message(
        "Return every argument of __init__ from serialize(), and pass only plain data in arguments and"
        " events."
    ),
)
NOT_IMPORTABLE = Rule(
    "trigger-not-importable",
    "triggers",
    Message(
        "The triggerer is another process. If it cannot import this very class, the task fails just after"
        " deferring."
    ),
    Message(
        "Keep the trigger in a module installed where the triggerer runs, and build its path from"
        " type(self).__module__ and type(self).__qualname__."
    ),
)

_MOMENT = datetime(2030, 1, 1, tzinfo=UTC)
# Tried in order against an argument's annotation, and then against its name.
_GUESSES: list[tuple[str, str, Any]] = [
    ("timedelta", "delta|duration", timedelta(minutes=7)),
    ("datetime", "moment|_at$|date|until", _MOMENT),
    ("bool", "^is_|^use_|enable", True),
    (
        "int|float",
        "interval|timeout|sec|count|attempts|retries|size|max|min|deadline|delay|wait|_time$|port",
        7,
    ),
    ("dict|Mapping", "headers|params|config|options|kwargs", {"key": "x"}),
    ("list|Sequence|Collection|tuple|set", "s$", ["x"]),
    ("str", "", "x"),
]


def check(project: Project) -> Results:
    """Rebuild each trigger from `serialize()`, and report what is lost or cannot be imported."""
    for trigger in project.triggers:
        if inspect.isabstract(trigger):
            continue
        seen = [
            d.trigger
            for tester in project.testers
            for d in tester.never_ready.deferrings
            if type(d.trigger) is trigger
        ]
        round_trips = partial(_round_trips, trigger, seen[0] if seen else None)
        found = project.simulator.call_in_task(round_trips, project.settings)
        if found is None:
            yield Unexercised(
                Message(
                    "{trigger}: it could not be built, so serialize() was not tried.",
                    trigger=trigger.__name__,
                )
            )
        yield from _from_source(trigger) if found is None else found
        yield from _placement(trigger, project)
        for function, call in events_built(trigger):
            if any(map(_is_bytes, ast.walk(call))) and not re.search(
                r"decode|str\(|len\(|hex", ast.unparse(call)
            ):
                yield LOSSY.warning(function.at(call), Message("This event seems to hold bytes."))
    for tester in project.testers:
        yield from _refused_values(tester, project.first_trigger(tester))


def _from_source(trigger: type[BaseTrigger]) -> Iterator[Finding]:
    """What a `serialize` that is written out shows, when the trigger cannot be built."""
    function = method(trigger, "serialize")
    match [node.value for node in function.all(ast.Return)] if function else []:
        case [ast.Tuple(elts=[path, ast.Dict(keys=keys)])] if function:
            at = _serialize_line(trigger)
            text = function.value_of(path)
            if isinstance(text, str) and not any(text.endswith(f".{b.__name__}") for b in trigger.__mro__):
                problem = Message(
                    "serialize() gives the path {path}, which cannot be imported here.", path=text
                )
                yield NOT_IMPORTABLE.warning(at, problem)
            names = [function.value_of(key) if key else None for key in keys]
            used = attributes_read(methods_with_helpers(trigger, "run", "cleanup", "on_kill"))
            lost = [name for name in _parameters(trigger) if name in used and name not in names]
            if lost and all(isinstance(name, str) for name in names):
                problem = Message(
                    "These arguments do not survive serialize(): {names}.", names=", ".join(lost)
                )
                yield LOSSY.warning(at, problem)


def _is_bytes(node: ast.AST) -> bool:
    is_literal = isinstance(node, ast.Constant) and isinstance(node.value, bytes)
    return is_literal or (isinstance(node, ast.Attribute) and node.attr in ("encode", "read_bytes"))


def _serialize_line(trigger: type) -> Location | None:
    function = method(trigger, "serialize")
    return function.at(next(iter(function.all(ast.Return)), None)) if function else location_of(trigger)


def _parameters(trigger: type) -> dict[str, inspect.Parameter]:
    """Its own arguments, and those that it hands to its parents through ``**kwargs``."""
    found: dict[str, inspect.Parameter] = {}
    for base in (
        base for base in trigger.__mro__ if "__init__" in vars(base) and base not in BaseTrigger.__mro__
    ):
        own = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
        named = [p for p in own if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        found = {p.name: p for p in named if not found or p.default is not p.empty} | found
        if not any(p.kind is p.VAR_KEYWORD for p in own):
            break
    return found


def _guess(parameter: inspect.Parameter) -> Any:
    annotation = "" if parameter.annotation is parameter.empty else str(parameter.annotation)
    outermost = re.sub(r"typing\.|Optional\[|datetime\.(?=\w)", "", annotation).partition("[")[0]
    by_type = (value for kind, _, value in _GUESSES if re.search(rf"\b({kind})\b", outermost, re.IGNORECASE))
    by_name = (value for _, name, value in _GUESSES if re.search(name, parameter.name))
    return next(by_type, None) or next(by_name)


def _another(value: Any, parameter: inspect.Parameter) -> Any:
    match value:
        case bool():
            return not value
        case int() | float():
            return value + 7
        case str():
            return f"{value}x"
        case timedelta() | datetime():
            return value + timedelta(minutes=7)
        case list() | tuple():
            return type(value)([*value, "x"])
        case dict():
            return value | {"another": "x"}
    return _guess(parameter) if value is None else value


def _round_trips(trigger: type[BaseTrigger], seen: BaseTrigger | None) -> list[Finding]:
    """Runs inside a task, since it calls the user's code."""
    at = _serialize_line(trigger)
    parameters = _parameters(trigger)
    known = vars(seen) if seen else {}
    arguments = {
        name: known.get(name, _guess(p) if p.default is p.empty else p.default)
        for name, p in parameters.items()
    }
    original = seen or trigger(**arguments)
    stored = trigger.serialize(original)
    if not (isinstance(stored, tuple | list) and [type(part) for part in stored] == [str, dict]):
        return [LOSSY.error(at, Message("serialize() must return the class path and a dict of arguments."))]
    target, findings = _imported(trigger, stored[0], at)
    try:
        _rebuilt(target, original)
    except Exception as error:
        if not seen and not isinstance(error, TypeError):  # it may only dislike a value that was made up
            raise
        problem = Message(
            "The trigger cannot be rebuilt from serialize(): {error}",
            error=f"{type(error).__name__}: {error}",
        )
        return [*findings, LOSSY.error(at, problem)]
    users = [function for function in methods(trigger) if function.node.name not in ("__init__", "serialize")]
    used = attributes_read(users) if method(trigger, "run") else None
    lost = [name for name, p in parameters.items() if _is_lost(trigger, target, arguments, p, used)]
    if lost:
        findings.append(
            LOSSY.error(
                at, Message("These arguments do not survive serialize(): {names}.", names=", ".join(lost))
            )
        )
    return findings


def _rebuilt(target: type[BaseTrigger], original: BaseTrigger) -> BaseTrigger:
    stored = serialization.store_arguments(type(original).serialize(original)[1], runtime.release())
    return target(**serialization.load(stored))


def _is_lost(
    trigger: type[BaseTrigger],
    target: type[BaseTrigger],
    arguments: dict[str, Any],
    parameter: inspect.Parameter,
    used: set[str] | None,
) -> bool:
    """Whether changing the argument changes something that `run` reads, but not in the triggerer's copy."""
    other = arguments | {parameter.name: _another(arguments[parameter.name], parameter)}
    try:
        first = trigger(**arguments)
        twin = trigger(**arguments)
        second = trigger(**other)
        first_copy = vars(_rebuilt(target, first))
        second_copy = vars(_rebuilt(target, second))
        changed = [
            name
            for name, value in vars(first).items()
            if value == vars(twin)[name] and value != vars(second).get(name)
        ]
        return any(
            first_copy.get(name) == second_copy.get(name) for name in changed if used is None or name in used
        )
    except Exception:  # it does not accept the value that was made up
        return False


def _imported(
    trigger: type[BaseTrigger], path: str, at: Location | None
) -> tuple[type[BaseTrigger], list[Finding]]:
    module, _, name = path.rpartition(".")
    try:
        found = getattr(importlib.import_module(module), name)
    except Exception:
        # Whether "plugins.triggers" or "triggers" is right depends on how the deployment is laid out.
        own = f"{trigger.__module__}.{trigger.__name__}"
        layout_may_differ = path.endswith(f".{own}") or (
            trigger.__module__ == "__main__" and name == trigger.__name__
        )
        problem = Message("serialize() gives the path {path}, which cannot be imported here.", path=path)
        return trigger, [NOT_IMPORTABLE.finding(not layout_may_differ, at, problem)]
    runs_the_same = (
        isinstance(found, type)
        and issubclass(trigger, found)
        and all(
            getattr(trigger, member) is getattr(found, member, None)
            for base in trigger.__mro__
            if is_users(base)
            for member, value in vars(base).items()
            if inspect.isfunction(value) and member not in ("__init__", "serialize")
        )
    )
    if runs_the_same or (getattr(found, "__module__", None), getattr(found, "__name__", None)) == (
        trigger.__module__,
        trigger.__name__,
    ):
        return found, []
    problem = Message(
        "serialize() gives the path {path}, so that class runs in place of {trigger}.",
        path=path,
        trigger=trigger.__name__,
    )
    return trigger, [NOT_IMPORTABLE.error(at, problem)]


def _placement(trigger: type, project: Project) -> Results:
    at = location_of(trigger)
    name = trigger.__name__
    if at is None or at.in_cell:
        yield Message(
            "{trigger} works here. For real Airflow, move it to a module that the triggerer can import.",
            trigger=name,
        )
    elif trigger.__module__ == "__main__" or any(dag.fileloc == at.file for dag in project.dags):
        yield NOT_IMPORTABLE.warning(at, Message("{trigger} is defined in a DAG file.", trigger=name))
    elif any(at.file.startswith(folder) for dag in project.dags for folder in dag.folders):
        yield Message(
            "The triggerer must be able to import {module}. Airflow 3 does not give it the DAG folder.",
            module=trigger.__module__,
        )


def _refused_values(tester: TaskTester, trigger: type | None) -> Iterator[Finding]:
    for trial in tester.plain_trials:
        failure = trial.failure
        if failure is None or failure.traceback or trial.forbidden_error:
            continue
        if (
            failure.name == "ImportError"
            and tester.task.start_from_trigger
            and tester.task.start_trigger_args
        ):
            path = tester.task.start_trigger_args.trigger_cls
            problem = Message(
                "start_trigger_args gives the path {path}, which cannot be imported here.", path=path
            )
            yield NOT_IMPORTABLE.warning(
                location_of(tester.operator) or tester.task.defined_at, problem, *tester.task_ids
            )
        elif failure.name == "TypeError" and not re.search(
            "TriggerEvent|__init__|async for", failure.message
        ):
            problem = Message("A value cannot be stored: {error}", error=failure.message)
            if trial.trigger_failure and trigger and not inspect.isabstract(trigger):
                built = [function.at(call) for function, call in events_built(trigger)]
                yield LOSSY.error(built[0] if built else location_of(trigger), problem, *tester.task_ids)
            elif len(trial.deferrings) > len(trial.task.events_of(events.DEFER)):
                yield LOSSY.error(trial.deferrings[-1].location, problem, *tester.task_ids)
