"""Rewrite the waiting tasks of a DAG for poke, reschedule or deferred mode."""

import inspect
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from deferlab.analysis.comparison.estimate import DefersItsPokes, PendingWaits
from deferlab.analysis.variants import with_changes
from deferlab.analysis.waiting import (
    DEFERRED,
    POKE,
    RESCHEDULE,
    calls_defer,
    has_switch,
    provider_cannot_defer,
    waits,
    written_mode,
)
from deferlab.machine.isolation.plaindata import is_users
from deferlab.messages import Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.releases import Release
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.standard.poke_only import refuses_reschedule
from deferlab.standard.stand_ins import StandIn
from deferlab.standard.temporal import DateTimeSensor, TimeDeltaSensor, TimeSensor, WaitSensor


class Form(NamedTuple):
    """How to put one task in one mode. With no `change`, it is in that mode already or cannot be."""

    attributes: dict[str, Any]
    change: Message | None = None
    kind: type[BaseOperator] | None = None  # an approximation to run in its place
    possible: bool = True
    lacks: Message | None = None  # why the provider's class has no such mode, if `kind` only estimates it


def form_of(task: BaseOperator, mode: str, release: Release) -> Form:
    """Work out how to put a waiting task in that mode."""
    if mode == written_mode(task):
        return Form({})
    return _deferring(task, release) if mode == DEFERRED else _on_a_worker(task, mode)


def _deferring(task: BaseOperator, release: Release) -> Form:
    if not _has_poke_of_its_own(task) and (reason := provider_cannot_defer(task)):
        # Nobody should be told to write a trigger for a provider's class: the nearest that it has will do.
        instead = form_of(task, RESCHEDULE, release).change
        return Form({"deferrable": None}, instead, _variant(task, DEFERRED), lacks=reason)
    if not has_switch(task) or _has_poke_of_its_own(task):
        change = Message("Write a trigger for the condition, and defer to it with the sensor's timeout.")
        return Form({}, change, _variant(task, DEFERRED))
    has_async_class = (
        (DateTimeSensor,) if release.has_standard_provider else (DateTimeSensor, TimeSensor, TimeDeltaSensor)
    )
    if type(task) in has_async_class:
        change = Message("Replace {old} with {new}.", old=task.task_type, new=f"{task.task_type}Async")
    elif closed := _constructor_without_switch(type(task)):
        change = Message(
            "{operator} takes no such argument, so pass deferrable=True to its super().__init__.",
            operator=closed.__name__,
        )
    elif isinstance(task, StandIn) and not task._real_class():
        change = Message(
            "Set deferrable=True, if your provider's {operator} takes it.", operator=task.task_type
        )
    elif isinstance(task, StandIn) and (real := task._real_class()) and real.not_deferrable_in:
        change = Message(
            "Set deferrable=True. That needs a later {package} than {version}.",
            package=real.package,
            version=real.not_deferrable_in,
        )
    else:
        change = Message("Set {arguments}.", arguments="deferrable=True")
    return Form({"deferrable": True, "mode": POKE}, change)


def _constructor_without_switch(kind: type) -> type | None:
    """The user's class whose ``__init__`` would refuse `deferrable`, if there is one."""
    for base in kind.__mro__:
        if is_users(base) and "__init__" in vars(base):
            arguments = inspect.signature(vars(base)["__init__"]).parameters
            if "deferrable" in arguments:
                return None
            if all(each.kind is not each.VAR_KEYWORD for each in arguments.values()):
                return base
    return None


def _on_a_worker(task: BaseOperator, mode: str) -> Form:
    pokes = _can_poke(task) and not isinstance(task, WaitSensor)
    was_deferred = written_mode(task) == DEFERRED
    if isinstance(task, StandIn) and was_deferred and not has_switch(task) and not calls_defer(task):
        return Form({}, possible=False)  # the provider's class always defers
    if mode == RESCHEDULE and refuses_reschedule(type(task)):
        return Form({}, possible=False)
    if not pokes and (mode == RESCHEDULE or not has_switch(task)):
        return Form({}, possible=False)
    if getattr(type(task), "reschedule", None) not in (None, BaseSensorOperator.reschedule):
        return Form({}, possible=False)  # its class decides, whatever `mode` says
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
