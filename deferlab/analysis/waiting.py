"""Which tasks wait, and in which mode their author wrote them."""

import inspect
import re
from functools import lru_cache
from types import CodeType

from deferlab.machine.isolation.plaindata import is_users
from deferlab.messages import Message
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.standard.dag_runs import TriggerDagRunOperator
from deferlab.standard.stand_ins import StandIn, StandInOperator
from deferlab.standard.temporal import DateTimeSensor

POKE = "poke"
RESCHEDULE = "reschedule"
DEFERRED = "deferred"
MODES = (POKE, RESCHEDULE, DEFERRED)
SHORT_WAIT = 60  # seconds; below this, starting a worker again costs about what it saves
_DEFERRING = {"defer", "TaskDeferred"}
_NOW_IN_TEMPLATE = re.compile(r"\{\{.*\b(now|utcnow)\(")
_WHOLE_DAY = re.compile(r"hour *=|\.(start_of|end_of|date|at)\(|%d(?!.*%[HMT])")


def names_in(code: CodeType) -> set[str]:
    """The global and attribute names that a function uses, its nested functions included."""
    inner = (names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def calls_defer(task: object) -> bool:
    """Whether the user's own part of this operator's class defers."""
    kind: type = type(task)
    return _class_calls_defer(kind)


@lru_cache(maxsize=256)
def _class_calls_defer(kind: type) -> bool:
    return any(used & _DEFERRING for _, used in _names_by_method(kind))


def _names_by_method(kind: type) -> list[tuple[str, set[str]]]:
    members = [item for base in kind.__mro__ if is_users(base) for item in vars(base).items()]
    functions = [(name, getattr(member, "fget", member)) for name, member in members]
    return [
        (name, names_in(inspect.unwrap(each).__code__))
        for name, each in functions
        if inspect.isfunction(each)
    ]


def has_switch(task: BaseOperator) -> bool:
    """Whether the task has a `deferrable` argument that decides if it defers."""
    kind: type = type(task)
    switch = getattr(task, "deferrable", None)
    if isinstance(task, StandIn) and switch is False and _replaces_execute(kind) and not calls_defer(task):
        return False
    return switch is True or (switch is False and not _defers_regardless(kind))


@lru_cache(maxsize=256)
def _defers_regardless(kind: type) -> bool:
    """The user's `execute` defers, and none of their methods looks at `deferrable`."""
    names = _names_by_method(kind)
    others = (used for name, used in names if name != "__init__")
    defers = any(name == "execute" and used & _DEFERRING for name, used in names)
    return defers and not any("deferrable" in used for used in others)


@lru_cache(maxsize=256)
def _replaces_execute(kind: type) -> bool:
    """The user's `execute` never calls the one that it inherits."""
    return any(name == "execute" and "execute" not in used for name, used in _names_by_method(kind))


def provider_cannot_defer(task: BaseOperator) -> Message | None:
    """Why ``deferrable=True`` would be refused or ignored, if the task's real class is known to do so."""
    if not isinstance(task, StandIn) or calls_defer(task):
        return None
    if (real := task._real_class()) and not real.defers:
        return Message(
            "{operator} cannot defer in {package} {version}.",
            operator=real.name,
            package=real.package,
            version=real.last_version or real.version,
        )
    if reason := task._rules_out_deferring():
        return Message(
            "{operator} does not defer when it has {reason}.", operator=task.task_type, reason=reason
        )
    return None


def waits(task: BaseOperator) -> bool:
    """Whether the task is a sensor, can defer, or waits for a DAG run that it starts."""
    if isinstance(task, TriggerDagRunOperator):
        return bool(task.wait_for_completion)
    if isinstance(task, StandInOperator) and not calls_defer(task):
        if task._real_class():
            return not provider_cannot_defer(task) and (has_switch(task) or written_mode(task) == DEFERRED)
        # This stand-in takes the argument, but most real operators do not.
        return task.deferrable or any("poll" in name or "wait" in name for name in task._provider_arguments)
    return (
        isinstance(task, BaseSensorOperator)
        or has_switch(task)
        or task.start_from_trigger
        or calls_defer(task)
    )


def written_mode(task: BaseOperator) -> str:
    """The mode in which the task runs as its author wrote it: one of `MODES`."""
    defers = getattr(task, "deferrable", None) if has_switch(task) else None
    if isinstance(task, StandIn) and not calls_defer(task):
        kind: type = type(task)
        defers = task._would_defer() and not _replaces_execute(kind)
    if task.start_from_trigger or defers or (defers is None and calls_defer(task)):
        return DEFERRED
    return RESCHEDULE if isinstance(task, BaseSensorOperator) and task.reschedule else POKE


def renders_the_present(task: BaseOperator) -> bool:
    """Whether its target is a template that moves with the clock. "Today at six" stays where it is."""
    target = str(task.target_time) if isinstance(task, DateTimeSensor) else ""
    return bool(_NOW_IN_TEMPLATE.search(target)) and not _WHOLE_DAY.search(target)
