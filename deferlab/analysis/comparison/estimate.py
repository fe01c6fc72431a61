"""A deferrable form for any sensor: a trigger that calls the sensor's own `poke`."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, cast

from deferlab import events
from deferlab.engine.execution.task_log import running_ti
from deferlab.engine.settings import POKE_COST
from deferlab.engine.task_instance import TaskInstance
from deferlab.machine import notes
from deferlab.machine.clock import Process, Shutdown, current_process
from deferlab.machine.isolation.memory import Memory
from deferlab.machine.isolation.plaindata import Shared
from deferlab.machine.owner import OWNER
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.trigger import BaseTrigger, TriggerEvent
from deferlab.world.deployment import current_deployment


@dataclass
class _Wait:
    """One wait in progress: the sensor to poke, and its latest answer or error."""

    sensor: BaseSensorOperator
    context: Context
    memory: Memory
    answer: Any = False
    error: BaseException | None = None

    def poke(self) -> bool:
        try:
            self.answer = type(self.sensor).poke(self.sensor, self.context)
        except Exception as error:
            self.answer = self.sensor._skip_fail_or_go_on(error)
        runtime.record(events.POKE, bool(self.answer))
        return bool(self.answer)

    def poke_until_done(self, then: Callable[[], object]) -> None:
        runtime.CONTEXT.set(self.context)
        try:
            while True:
                time.sleep(self.sensor.poke_interval + POKE_COST)
                if self.poke():
                    break
        except Shutdown:
            raise
        except BaseException as error:
            self.error = error
        then()


class PendingWaits(Shared):
    """One sensor's waits. Its worker and trigger share them, since a wait cannot be serialized."""

    def __init__(self) -> None:
        self.by_instance: dict[TaskInstance, _Wait] = {}


class PokingTrigger(BaseTrigger):
    """Calls the sensor's `poke` in a simulated thread, so that the triggerer's loop is not blocked."""

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """No arguments are stored: `run` finds its wait in the task's `PendingWaits`."""
        return f"{__name__}.PokingTrigger", {}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Fire once `poke` has answered true or has raised."""
        deployment = current_deployment()
        done = asyncio.Event()
        wait = cast(DefersItsPokes, running_ti().task).deferlab_waits.by_instance[running_ti()]
        thread = Process(deployment.clock, lambda: wait.poke_until_done(done.set), OWNER.get(), wait.memory)
        try:
            await done.wait()
        finally:
            thread.kill()
        yield TriggerEvent(None)


class DefersItsPokes(BaseSensorOperator):
    """Makes any sensor defer.

    It comes just before `BaseSensorOperator` among the base classes, so that a sensor's own `execute`
    still runs around the wait.
    """

    deferlab_waits: PendingWaits
    _wait: _Wait | None = None

    def execute(self, context: Context) -> Any:
        """Poke once, and defer if the answer is false. After resuming, return or raise the result."""
        wait = self._wait
        process = current_process()
        assert process
        if wait is None:
            message = Message("This sensor has no deferrable form: a generic trigger calls its poke.")
            notes.note("assumed", "estimated-deferral", message)
            wait = _Wait(self, context, process.memory)
            if not wait.poke():
                self.deferlab_waits.by_instance[running_ti()] = wait
                trigger = PokingTrigger()
                timeout = timedelta(seconds=self.timeout)
                self.defer(trigger=trigger, method_name="_resume_after_pokes", timeout=timeout)
        if wait.error:
            raise wait.error
        return self._xcom_in_answer(wait.answer)

    def _resume_after_pokes(self, context: Context, event: None) -> Any:
        self._wait = self.deferlab_waits.by_instance.pop(running_ti())
        return self.execute(context)
