"""What the checker puts into a simulation: a budget, and a probe around a task."""

import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple, cast

from deferlab.engine.execution.task_log import running_ti
from deferlab.events import Kind
from deferlab.machine.isolation.plaindata import Shared
from deferlab.machine.limits import Overrun
from deferlab.machine.usercode import Location, raised_through
from deferlab.sdk import runtime
from deferlab.sdk.exceptions import AirflowFailException, TaskDeferred
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.trigger import BaseTrigger, TriggerEvent
from deferlab.world.deployment import WorldDeployment


class Budget:
    """Ends a simulation after so many steps, at the same point on every machine."""

    deployment: WorldDeployment

    def __init__(self, steps: int) -> None:
        self._steps = steps

    def install(self, deployment: WorldDeployment) -> None:
        """Start counting."""
        self.deployment = deployment
        deployment.clock.call_later(1, self._check)

    def _check(self) -> None:
        clock = self.deployment.clock
        if clock.tickets > self._steps:
            clock.stop(Overrun("budget"))
        elif clock.heap:
            # A scheduled run may begin days from the start, and only then does the count rise.
            runs = self.deployment.planner.all
            since = clock.now - (runs[0].started_at or clock.now) if runs else 0
            clock.call_at(max(clock.now + 1 + since / 4, clock.heap[0][0] / 1e6), self._check)


class Deferring(NamedTuple):
    """The value of a "deferring" event: a deferral as the user's code asked for it."""

    trigger: Any
    method_name: Any
    keywords: list[str]
    timeout: Any
    location: Location | None


DEFERRING = Kind[Deferring]("deferring")


@dataclass
class Feed(Shared):
    """An event to resume with, in place of the trigger's own."""

    method_name: str
    payload: Any
    keywords: list[str] | None  # if given, `execute` is passed over and these are made up


class FeedingTrigger(BaseTrigger):
    """Takes the place of the user's trigger, to resume the task with a chosen payload."""

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """It has no arguments: the payload is on the task."""
        return f"{__name__}.FeedingTrigger", {}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Fire at once."""
        yield TriggerEvent(cast(Any, running_ti().task).deferlab_feed.payload)


class Probe(BaseOperator):
    """Goes in front of the user's class. It takes the timeout off each deferral, to see the trigger alone."""

    deferlab_feed: Feed | None = None
    deferlab_keeps_timeout = False

    def execute(self, context: Context, **resumed_with: Any) -> Any:
        """Run the user's `execute`, or defer straight to the method that is to be fed."""
        if resumed_with:  # `execute` is its own resume method
            return super().execute(context, **resumed_with)
        feed = self.deferlab_feed
        if feed and feed.keywords is not None:
            self.defer(
                trigger=FeedingTrigger(),
                method_name=feed.method_name,
                kwargs=dict.fromkeys(feed.keywords, "x"),
            )
        with self._watching_deferrals(resumed=False):
            return super().execute(context)

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any], context: Context) -> Any:
        """Resume as usual, and watch for a second deferral."""
        with self._watching_deferrals(resumed=True):
            return super().resume_execution(next_method, next_kwargs, context)

    @contextmanager
    def _watching_deferrals(self, resumed: bool) -> Iterator[None]:
        try:
            yield
        except TaskDeferred as request:
            if self.deferlab_feed and resumed:
                raise AirflowFailException(
                    "It waits again, so the event was not taken for success."
                ) from None
            at = next(reversed(raised_through(request)), None)
            runtime.record(
                DEFERRING,
                Deferring(
                    request.trigger, request.method_name, list(request.kwargs or ()), request.timeout, at
                ),
            )
            is_valid = isinstance(request.timeout, timedelta) or runtime.release().defer_timeout_may_be_number
            if is_valid and not self.deferlab_keeps_timeout:
                request.timeout = None
            request.trigger = FeedingTrigger() if self.deferlab_feed else _under_its_own_path(request.trigger)
            raise


def _under_its_own_path(trigger: Any) -> Any:
    """A wrong class path is reported elsewhere, and must not hide the trigger's other faults."""
    kind = type(trigger)
    if (
        isinstance(trigger, BaseTrigger)
        and getattr(sys.modules.get(kind.__module__), kind.__name__, None) is kind
    ):
        with suppress(Exception):  # the worker calls it again, and records the failure
            path, arguments = trigger.serialize()
            if not path.startswith("airflow.") and not any(
                path.endswith(f".{base.__name__}") for base in kind.__mro__[1:]
            ):
                vars(trigger)["serialize"] = lambda: (f"{kind.__module__}.{kind.__name__}", arguments)
    return trigger
