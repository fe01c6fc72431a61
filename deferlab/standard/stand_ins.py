"""Stand-ins for the operators and sensors of providers: they do nothing but take time."""

import asyncio
import math
import sys
import time
from collections.abc import AsyncIterator, Collection
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, Any

from deferlab.durations import format_duration
from deferlab.engine.execution.task_log import running_ti
from deferlab.machine import notes
from deferlab.machine.isolation.plaindata import is_users
from deferlab.machine.usercode import asks_outright
from deferlab.messages import Message
from deferlab.sdk.definitions.configured import leave_to_config
from deferlab.sdk.definitions.placeholders import Placeholder
from deferlab.sdk.definitions.task_group import in_default_args
from deferlab.sdk.definitions.xcom_arg import references
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.task_options import OPTION_DEFAULTS
from deferlab.sdk.trigger import BaseTrigger, TriggerEvent
from deferlab.standard.poke_only import poke_mode_only
from deferlab.standard.provider_facts import ClassFacts, facts_of
from deferlab.standard.provider_facts.arguments import check_names, check_required
from deferlab.world.clients import AsyncClient, Client
from deferlab.world.deployment import current_deployment

_OPERATOR_ARGUMENTS = {*OPTION_DEFAULTS, "task_id", "dag", "task_group", "default_args"}
_SENSOR_ARGUMENTS = _OPERATOR_ARGUMENTS | {
    *("poke_interval", "timeout", "mode", "exponential_backoff", "max_wait"),
    *("soft_fail", "silent_fail", "never_fail"),
}
CODE_REPLACED = {"stand-in", "unscripted", "takes"}  # codes of the notes on a task that ran as a stand-in
_SENSOR_TIMING = {"poke_interval", "timeout", "mode"}
# For a class that is not in the table: the names that providers give to the time between two polls of a job.
_INTERVALS = ("poll_interval", "polling_interval", "poke_interval", "polling_period_seconds", "waiter_delay")
_WORK_SECONDS = 60
_WAIT_SECONDS = 300


def _shortest_timeout(task: BaseOperator) -> float:
    limits = [limit.total_seconds() for limit in (task.execution_timeout, task.dag.dagrun_timeout) if limit]
    return min([*limits, task.timeout if isinstance(task, BaseSensorOperator) else math.inf])


def default_duration(task: BaseOperator) -> float:
    """A stand-in's seconds if no world gives them: enough to show how it waits, too few to time it out."""
    if not isinstance(task, BaseSensorOperator):
        return min(_WORK_SECONDS, _shortest_timeout(task) / 4)
    return (
        min(_WAIT_SECONDS, _shortest_timeout(task) / 4)
        if task.poke_interval <= _shortest_timeout(task) / 2
        else 0
    )


def note_stand_in(task: BaseOperator, seconds: float) -> None:
    """Mark the running task as assumed, and say how to set its duration."""
    values = {"operator": task.task_type, "time": format_duration(seconds), "task": task.task_id}
    if isinstance(task, BaseSensorOperator):
        message = Message(
            "{operator} is a stand-in: its condition is assumed to hold {time} after the run begins."
            " Set that with --takes {task}=2h, or World().takes() in Python.",
            **values,
        )
    else:
        message = Message(
            "{operator} is a stand-in: it is assumed to take {time}, succeed and return nothing."
            " Set the time with --takes {task}=2h, or World().takes() in Python.",
            **values,
        )
    notes.note("assumed", "stand-in", message)


class StandInTrigger(BaseTrigger):
    """Fires at the first poll at or after `ready_at`, or sooner if `path` arrives on `service`.

    `ready_at` is in seconds from the simulation's start, and `interval` is the seconds between polls.
    """

    def __init__(self, ready_at: float, interval: float, service: str | None = None, path: str = "") -> None:
        super().__init__()
        self.ready_at = ready_at
        self.interval = interval
        self.service = service
        self.path = path

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Give the path of this class, and the arguments that build it again."""
        arguments = {name: getattr(self, name) for name in ("ready_at", "interval", "service", "path")}
        return f"{__name__}.StandInTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Poll the service if there is one. Otherwise sleep once, until the last poll."""
        clock = current_deployment().clock
        if self.service:
            while not await AsyncClient(self.service).exists(self.path) and clock.now < self.ready_at:
                await asyncio.sleep(self.interval)
        else:
            await asyncio.sleep(_rounded_up(self.ready_at - clock.now, self.interval))
        yield TriggerEvent(None)


def _rounded_up(seconds: float, interval: float) -> float:
    return max(0, math.ceil(seconds / interval) * interval if interval else seconds)


def wait_out(task: BaseOperator, seconds: float, interval: float, *, deferrable: bool) -> None:
    """Poll for something that takes `seconds`, on the worker or in the triggerer."""
    if deferrable:
        trigger = StandInTrigger(current_deployment().clock.now + seconds, interval)
        task.defer(trigger=trigger, method_name="execute_complete", timeout=task.execution_timeout)
    time.sleep(_rounded_up(seconds, interval))


class ProviderOperator(BaseOperator):
    """Keeps the provider's own arguments, such as connection ids, without acting on them.

    If `provider_facts` has the class at `_real_classpath`, this takes the same arguments. Otherwise, any.
    """

    _is_stand_in = True
    _real_classpath = ""
    _checks_required = False  # a class with an ``__init__`` of its own leaves that to its signature
    _provider_arguments: dict[str, Any] = {}

    def __init__(self, **kwargs: Any) -> None:
        ours = self._base_arguments()
        if facts := self._real_class():
            self._check_provider_arguments(kwargs)
            timing = {name: facts.defaults[name] for name in ours & facts.defaults.keys() & _SENSOR_TIMING}
            kwargs = timing | in_default_args(facts.arguments, kwargs) | kwargs
            if self._checks_required:
                check_required(facts, kwargs)
        super().__init__(**{name: value for name, value in kwargs.items() if name in ours})
        self._provider_arguments = {name: value for name, value in kwargs.items() if name not in ours}
        vars(self).update(self._provider_arguments | vars(self))
        for reference in references(self._provider_arguments):
            self.set_upstream(reference)

    @classmethod
    def _real_class(cls) -> ClassFacts | None:
        return facts_of(cls._real_classpath) if cls._real_classpath else None

    @classmethod
    def _base_arguments(cls) -> set[str]:
        return _SENSOR_ARGUMENTS if issubclass(cls, BaseSensorOperator) else _OPERATOR_ARGUMENTS

    @classmethod
    def _check_provider_arguments(cls, names: Collection[str]) -> None:
        """:raises TypeError: for a name that the real class does not take. `partial` asks this too."""
        if (facts := cls._real_class()) and not _has_other_constructors(cls):
            check_names(facts, names, cls._base_arguments())

    def _argument(self, name: str) -> Any:
        """What the task was given, or else the real class's default if that is known."""
        facts = self._real_class()
        return vars(self).get(name, facts.defaults.get(name) if facts else None)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """A subclass reaches for a part of the real operator, such as its hook."""
            if (facts := self._real_class()) and name in facts.defaults:
                return facts.defaults[name]
            if name.startswith("__") or not asks_outright(sys._getframe(1)):
                raise AttributeError(name)
            return Placeholder(f"{self.task_type}.{name}")


def _has_other_constructors(kind: type) -> bool:
    """Whether a second base may take what the provider's class does not: a user's, or another stand-in."""
    bases = kind.__mro__
    first, *others = (at for at, base in enumerate(bases) if vars(base).get("_real_classpath"))
    return bool(others) or any(is_users(base) and "__init__" in vars(base) for base in bases[first:])


class StandIn(ProviderOperator):
    """Defers when the real class would. If that is unknown, it does so when it has ``deferrable=True``."""

    deferrable: bool | None = None  # None: the real class has no such switch

    def __class_getitem__(cls, parameters: object) -> type:
        return cls  # as in AwsBaseSensor[S3Hook]

    def __init__(self, **kwargs: Any) -> None:
        facts = self._real_class()
        if facts and not facts.has_switch:
            super().__init__(**kwargs)
            return
        kwargs = in_default_args({"deferrable"}, kwargs) | kwargs
        is_left_out = "deferrable" not in kwargs
        deferrable = kwargs.pop("deferrable", bool(facts and facts.defers == "on"))
        super().__init__(**kwargs)
        self.deferrable = deferrable
        if is_left_out and facts and facts.defers == "config":
            leave_to_config(self, ["deferrable"])

    def _rules_out_deferring(self) -> str | None:
        """The argument, as it would be written, with which the real class ignores `deferrable`."""
        facts = self._real_class()
        if not facts:
            return None
        reasons = [f"{name}={self._argument(name)}" for name in facts.needs if not self._argument(name)]
        return next(iter(reasons + [name for name in facts.ruled_out_by if self._argument(name)]), None)

    def _would_defer(self) -> bool:
        facts = self._real_class()
        asked = facts.defers == "always" if facts and not facts.has_switch else self.deferrable
        return bool(asked) and not self._rules_out_deferring()

    def _polling_interval(self, otherwise: float) -> float:
        """The seconds between two polls of the job, or those of the sensor's trigger."""
        facts = self._real_class()
        given = map(self._argument, (facts.polling_argument,) if facts else _INTERVALS)
        return next((value for value in given if isinstance(value, int | float)), otherwise)


class StandInOperator(StandIn):
    """Replaces a provider's operator: it takes some time, succeeds and returns nothing."""

    def execute(self, context: Context) -> None:
        """Wait for the assumed duration, on the worker or in the triggerer."""
        interval = self._polling_interval(0)
        guess = default_duration(self) if interval <= _shortest_timeout(self) / 2 else 0
        seconds = current_deployment().services.duration_of(self, guess)
        note_stand_in(self, seconds)
        wait_out(self, seconds, interval, deferrable=self._would_defer())

    def execute_complete(self, context: Context, event: Any = None) -> None:
        """The time has passed."""


class StandInSensor(StandIn, BaseSensorOperator):
    """Replaces a provider's sensor: its condition holds from some time after its run began.

    If a subclass sets `_stand_in_service`, each poke calls that service, which a world can slow down or stop.
    """

    _stand_in_service: str | None = None
    _stand_in_path = ""
    _default_poke_interval: float | None = None  # None if the author gave one

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if "poke_interval" not in kwargs | in_default_args({"poke_interval"}, kwargs):
            self._default_poke_interval = self.poke_interval

    def _trigger_interval(self) -> float:
        facts = self._real_class()
        if not facts:
            return self.poke_interval
        if facts.deferred_poke_interval and self.poke_interval == self._default_poke_interval:
            return facts.deferred_poke_interval
        return self._polling_interval(self.poke_interval)

    def _defers_this_time(self) -> bool:
        """Like `_would_defer`, with a warning if the author asked for it in vain."""
        asked = self.deferrable and "deferrable" not in self.left_to_config
        if asked and (reason := self._rules_out_deferring()):
            message = Message(
                "{operator} does not defer when it has {reason}: it keeps poking.",
                operator=self.task_type,
                reason=reason,
            )
            notes.note("warning", "cannot-defer", message)
        return self._would_defer()

    def _stand_in_ready_at(self) -> float:
        services = current_deployment().services
        began: float = running_ti().run.started_at or 0
        arrival = services.script.arrivals.get((self._stand_in_service or "", self._stand_in_path))
        seconds = services.duration_of(self, default_duration(self) if arrival is None else arrival - began)
        if not vars(self).get("_stand_in_noted"):
            self._stand_in_noted = True
            note_stand_in(self, max(0, seconds))
        return began + seconds

    def poke(self, context: Context) -> bool:
        """Whether the assumed time has come, or the service has the path."""
        ready_at = self._stand_in_ready_at()
        self.log.info("Poking: %s", self._stand_in_path or self.task_type)
        found = self._stand_in_service and Client(self._stand_in_service).exists(self._stand_in_path)
        return bool(found) or current_deployment().clock.now >= ready_at

    def execute(self, context: Context) -> Any:
        """Poke in a loop, or poke once and defer."""
        if not self._defers_this_time():
            return super().execute(context)
        if not self.poke(context):
            trigger = StandInTrigger(
                self._stand_in_ready_at(),
                self._trigger_interval(),
                self._stand_in_service,
                self._stand_in_path,
            )
            timeout = timedelta(seconds=self.timeout)
            self.defer(trigger=trigger, method_name="execute_complete", timeout=timeout)
        return None

    def execute_complete(self, context: Context, event: Any = None) -> None:
        """Resume after the trigger has fired."""
        self.log.info("%s completed successfully.", self.task_id)


@cache
def stand_in(name: str, is_sensor: bool, real_classpath: str = "") -> type[BaseOperator]:
    """A stand-in class with the name of a provider's class. The same arguments give the same class."""
    body = {"_real_classpath": real_classpath, "_checks_required": True}
    kind = type(name, (StandInSensor if is_sensor else StandInOperator,), body)
    facts = facts_of(real_classpath)
    return poke_mode_only(kind) if facts and facts.poke_mode_only else kind


@cache
def always_deferring(kind: type[BaseOperator]) -> type[BaseOperator]:
    """The ``...Async`` form of an operator: a subclass that sets ``deferrable=True``."""

    def initialise(self: BaseOperator, **kwargs: Any) -> None:
        kwargs["deferrable"] = True
        kind.__init__(self, **kwargs)

    # It may have had arguments of its own, so it takes any.
    return type(f"{kind.__name__}Async", (kind,), {"__init__": initialise, "_real_classpath": ""})
