"""One triggerer: a process that runs many triggers on one event loop."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import anyio

from deferlab import events
from deferlab.engine import settings
from deferlab.engine.execution import serialization
from deferlab.engine.task_instance import TaskInstance
from deferlab.events import Deferral, Stall, TimeoutName, TriggerPhase
from deferlab.machine import notes
from deferlab.machine.clock import Process, Shutdown
from deferlab.machine.isolation.memory import Memory
from deferlab.machine.loop import VirtualLoop
from deferlab.machine.owner import OWNER
from deferlab.messages import Message
from deferlab.sdk.runtime import running_task
from deferlab.sdk.trigger import BaseTaskEndEvent, TriggerEvent

if TYPE_CHECKING:
    from deferlab.engine.deployment import Deployment

_BETWEEN_EVENTS = 0.01  # Airflow awaits its log after each event, so a spinning trigger can be cancelled


class TriggerRow:
    """A row of the trigger table. Any triggerer can build the trigger from it, any number of times."""

    running: "RunningTrigger | None" = None

    def __init__(
        self, ti: TaskInstance, deferral: Deferral, number: int, limited_by: TimeoutName, templated: bool
    ) -> None:
        self.ti, self.deferral, self.number = ti, deferral, number
        self.limited_by = limited_by  # the timeout that would end the wait
        self.templated = templated


class RunningTrigger:
    """One triggerer's attempt at a row: an asyncio task that drives the user's `run`."""

    task: "asyncio.Task[Any] | None" = None
    events: AsyncIterator[TriggerEvent] | None = None
    cancelled = False
    call_on_kill = False
    done = False

    def __init__(self, row: TriggerRow, triggerer: "Triggerer") -> None:
        self.row, self.triggerer, self.task_log = row, triggerer, row.ti.triggerer_log

    def cancel(self, *, on_kill: bool) -> None:
        if not self.done and not self.cancelled:
            self.cancelled, self.call_on_kill = True, on_kill
            self.triggerer.running.pop(self, None)
            if self.task:
                self.task.cancel()  # once, as Airflow does; an AnyIO scope would cancel cleanup too

    def _record(self, phase: TriggerPhase) -> None:
        self.task_log.record(events.TRIGGER, (phase, self.triggerer.number))

    async def run(self) -> None:
        OWNER.set(self.task_log)  # what this trigger prints goes to its task's log
        self.task = asyncio.current_task()
        trigger, fired = None, False
        try:
            if self.cancelled:
                return
            self._record("start")
            trigger = self.row.ti.deployment.fresh_objects.new_trigger(
                self.row, self.triggerer.process.memory
            )
            self.events = trigger.run()
            if inspect.isgenerator(self.events):
                raise TypeError(Message("run() must be written with async def."))
            if inspect.iscoroutine(self.events):
                self.events.close()
                raise TypeError(Message("run() must yield its TriggerEvent; this one has no yield."))
            async for event in self.events:
                self._send(event)
                if fired:
                    await asyncio.sleep(_BETWEEN_EVENTS)
                fired = True
            if not fired:
                raise RuntimeError(Message("The trigger ended without yielding an event."))
        except asyncio.CancelledError:
            if self.triggerer.process.clock.closing:
                raise
            self._record("cancel")
            if trigger and self.call_on_kill:
                await self._finish_with("on_kill", trigger.on_kill, settings.ON_KILL_TIMEOUT)
        except (Shutdown, GeneratorExit):
            raise
        except BaseException as error:
            self.task_log.report("Trigger failed:", error)
            if not fired:
                self.triggerer.deliver(self.row, None)
        finally:
            self.done = True
            self.triggerer.running.pop(self, None)
        if trigger:
            await self._finish_with("cleanup", trigger.cleanup, None)
        self.task_log.finish_line()
        self.task = self.events = None

    def _send(self, event: TriggerEvent) -> None:
        if not isinstance(event, TriggerEvent):
            raise TypeError(
                Message("A trigger must yield a TriggerEvent, not {kind}.", kind=type(event).__name__)
            )
        if not isinstance(event, BaseTaskEndEvent):
            release = self.row.ti.deployment.release
            event = TriggerEvent(serialization.send_payload(event.payload, release))
        self._record("event")
        self.task_log.log("INFO", "Trigger fired event")
        self.triggerer.deliver(self.row, event)

    async def _finish_with(
        self, phase: TriggerPhase, method: Callable[[], Any], timeout: float | None
    ) -> None:
        self._record(phase)
        with suppress(Exception, asyncio.CancelledError):
            await (asyncio.wait_for(method(), timeout) if timeout else method())


class _TriggererProcess(Process):
    number = 0

    def sleep(self, seconds: float) -> None:
        """A blocking wait, such as ``time.sleep``. It holds up every trigger on the loop."""
        if owner := running_task():
            self.owner = owner
            owner.record(events.BLOCKED, Stall(seconds, self.number, notes.here()))
        super().sleep(seconds)
        if owner and seconds > settings.BLOCKED_LOOP_WARNING:
            owner.log("WARNING", f"Triggerer's async thread was blocked for {seconds:.2f} seconds")


class Triggerer:
    process: Process

    def __init__(
        self,
        deployment: "Deployment",
        number: int,
        deliver: Callable[[TriggerRow, TriggerEvent | None], None],
    ) -> None:
        self._deployment, self.number, self.deliver = deployment, number, deliver
        self.running: dict[RunningTrigger, None] = {}
        self._arrivals: list[RunningTrigger] = []
        self._doorbell: asyncio.Event | None = None

    def start(self, row: TriggerRow) -> None:
        row.running = RunningTrigger(row, self)
        self.running[row.running] = None
        self._arrivals.append(row.running)
        if self._doorbell is None:
            self._doorbell = asyncio.Event()
            self.process = process = _TriggererProcess(self._deployment.clock, self._main, None, Memory())
            process.number = self.number
        self._doorbell.set()

    def kill(self) -> None:
        if self._doorbell:
            self.process.kill()

    def _main(self) -> None:
        # An ordinary asyncio loop, but where it would wait for a timer it parks on the virtual clock.
        anyio.run(self._serve, backend_options={"loop_factory": VirtualLoop})

    async def _serve(self) -> None:
        assert self._doorbell
        async with anyio.create_task_group() as triggers:
            while True:
                await self._doorbell.wait()
                self._doorbell.clear()
                arrivals, self._arrivals = self._arrivals, []
                for arrival in arrivals:
                    triggers.start_soon(arrival.run, name="trigger")
