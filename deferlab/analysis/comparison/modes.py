"""Rewrite the waiting tasks of a DAG for poke, reschedule or deferred mode."""

import inspect
from collections.abc import Iterable
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

from deferlab.analysis.comparison.estimate import DefersItsPokes, PendingWaits
from deferlab.analysis.variants import with_changes
from deferlab.machine.isolation.plaindata import is_users
from deferlab.messages import Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.releases import Release
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.standard.dag_runs import TriggerDagRunOperator
from deferlab.standard.stand_ins import StandInOperator, StandInSensor
from deferlab.standard.temporal import DateTimeSensor, TimeDeltaSensor, TimeSensor, WaitSensor

POKE = "poke"
RESCHEDULE = "reschedule"
DEFERRED = "deferred"
MODES = (POKE, RESCHEDULE, DEFERRED)
SHORT_WAIT = 60  # seconds; below this, starting a worker again costs about what it saves
_DEFERRING = {"defer", "TaskDeferred"}


class Form(NamedTuple):
    """How to put one task in one mode. With no `change`, it is in that mode already or cannot be."""

    attributes: dict[str, Any]
    change: Message | None = None
    kind: type[BaseOperator] | None = None  # an approximation to run in its place
    possible: bool = True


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
    return switch is True or (switch is False and not _defers_regardless(kind))


@lru_cache(maxsize=256)
def _defers_regardless(kind: type) -> bool:
    """The user's `execute` defers, and none of their methods looks at `deferrable`."""
    names = _names_by_method(kind)
    others = (used for name, used in names if name != "__init__")
    defers = any(name == "execute" and used & _DEFERRING for name, used in names)
    return defers and not any("deferrable" in used for used in others)


def waits(task: BaseOperator) -> bool:
    """Whether the task is a sensor, can defer, or waits for a DAG run that it starts."""
    if isinstance(task, TriggerDagRunOperator):
        return bool(task.wait_for_completion)
    if isinstance(task, StandInOperator) and not calls_defer(task):
        # Any stand-in takes the argument, but most real operators do not.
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
    if task.start_from_trigger or defers or (defers is None and calls_defer(task)):
        return DEFERRED
    return task.mode if isinstance(task, BaseSensorOperator) else POKE


def form_of(task: BaseOperator, mode: str, release: Release) -> Form:
    """Work out how to put a waiting task in that mode."""
    if mode == written_mode(task):
        return Form({})
    return _deferring(task, release) if mode == DEFERRED else _on_a_worker(task, mode)


def _deferring(task: BaseOperator, release: Release) -> Form:
    if not has_switch(task) or _has_poke_of_its_own(task):
        change = Message("Write a trigger for the condition, and defer to it with the sensor's timeout.")
        return Form({}, change, _variant(task, DEFERRED))
    has_async_class = (
        (DateTimeSensor,) if release.has_standard_provider else (DateTimeSensor, TimeSensor, TimeDeltaSensor)
    )
    if type(task) in has_async_class:
        change = Message("Replace {old} with {new}.", old=task.task_type, new=f"{task.task_type}Async")
    elif isinstance(task, StandInOperator | StandInSensor):
        change = Message(
            "Set deferrable=True, if your provider's {operator} takes it.", operator=task.task_type
        )
    else:
        change = Message("Set {arguments}.", arguments="deferrable=True")
    return Form({"deferrable": True, "mode": POKE}, change)


def _on_a_worker(task: BaseOperator, mode: str) -> Form:
    pokes = _can_poke(task) and not isinstance(task, WaitSensor)
    was_deferred = written_mode(task) == DEFERRED
    if not pokes and (mode == RESCHEDULE or not has_switch(task)):
        return Form({}, possible=False)
    attributes = {"mode": mode, "start_from_trigger": False} if pokes else {"start_from_trigger": False}
    arguments = [f'mode="{mode}"'] if pokes else []
    if was_deferred and not has_switch(task):
        change = Message(
            "Remove the execute method that defers, and set {arguments}.", arguments=arguments[0]
        )
        return Form(attributes, change, _variant(task, POKE))
    if was_deferred:
        attributes["deferrable"] = False
        if task.task_type.endswith("Async"):
            new = f"{task.task_type.removesuffix('Async')}({', '.join(['...', *arguments])})"
            return Form(attributes, Message("Replace {old} with {new}.", old=task.task_type, new=new))
        arguments.insert(0, "deferrable=False")
    return Form(attributes, Message("Set {arguments}.", arguments=", ".join(arguments)))


def _has_poke_of_its_own(task: BaseOperator) -> bool:
    """A subclass that replaces a stock sensor's `poke`, which the stock trigger would never call."""
    home = next((base for base in type(task).__mro__ if "poke" in vars(base)), None)
    return home is not None and is_users(home) and not calls_defer(task)


def _can_poke(task: BaseOperator) -> bool:
    return isinstance(task, BaseSensorOperator) and type(task).poke is not BaseSensorOperator.poke


def _variant(task: object, mode: str) -> type[BaseOperator]:
    kind: type = type(task)
    return _subclass(kind, mode)


@lru_cache(maxsize=256)
def _subclass(kind: type, mode: str) -> type[BaseOperator]:
    # The same module, so that the user's data is still found and copied for each execution.
    body: dict[str, Any] = {"__module__": kind.__module__}
    if mode == POKE:
        return type(kind.__name__, (kind,), body | {"execute": BaseSensorOperator.execute})
    bases = (DefersItsPokes,) if kind is BaseSensorOperator else (kind, DefersItsPokes)
    return type(kind.__name__, bases, body)


def in_mode(dags: Iterable[DAG], mode: str, release: Release) -> list[DAG]:
    """Copies of the DAGs, with every waiting task in that mode where it can be."""

    def change(task: BaseOperator) -> dict[str, Any]:
        if not waits(task):
            return {}
        form = form_of(task, mode, release)
        if form.kind:
            task.__class__ = form.kind
        if isinstance(task, DefersItsPokes):
            task.deferlab_waits = PendingWaits()
        return form.attributes

    return with_changes(dags, change)
