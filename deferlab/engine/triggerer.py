"""One triggerer: a process that runs many triggers on one event loop.

An event loop runs one piece of code at a time, and switches to another only at an ``await``. That is why a
triggerer is cheap: a waiting trigger is only a paused coroutine and a timer. It is also the weak point: a
trigger that blocks, with ``time.sleep`` or a synchronous client, stops every other trigger on the loop.

Neither is imitated here. This is a real asyncio loop that runs the author's real `run` method, and only its
clock is virtual.

`Triggerer` is the process, and `RunningTrigger.run` is the life of one trigger in it. `trigger_table` decides
which triggerer gets which row.
"""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import anyio

from deferlab import events
from deferlab.engine import settings
from deferlab.engine.execution import serialization
from deferlab.engine.execution.trigger_setup import NeverAnswered, attach_to_task
from deferlab.engine.task_instance import TaskInstance
from deferlab.events import Deferral, Stall, TimeoutName, TriggerPhase
from deferlab.machine import notes
from deferlab.machine.clock import Process, Shutdown
from deferlab.machine.isolation.memory import Memory
from deferlab.machine.loop import VirtualLoop
from deferlab.machine.owner import OWNER
from deferlab.messages import DeferlabError, Message
from deferlab.sdk import runtime
from deferlab.sdk.runtime import running_task
from deferlab.sdk.trigger import BaseTaskEndEvent, BaseTrigger, TriggerEvent

if TYPE_CHECKING:
    from deferlab.engine.assets.watchers import WatcherLog
    from deferlab.engine.deployment import Deployment
    from deferlab.engine.execution.task_log import TaskLog

# Seconds. Airflow awaits its log after each event, so even a trigger that only yields can be cancelled.
_BETWEEN_EVENTS = 0.01


class TriggerRow:
    """A row of the trigger table. Any triggerer can build the trigger from it, any number of times."""

    running: "RunningTrigger | None" = None  # None while no triggerer has claimed it

    def __init__(
        self,
        ti: TaskInstance,
        deferral: Deferral,
        number: int,
        limited_by: TimeoutName,
        deadline: float,
    ) -> None:
        self.ti = ti
        self.log: TaskLog | WatcherLog = ti.triggerer_log
        self.priority: float = ti.priority
        self.deferral = deferral
        self.number = number
        self.limited_by = limited_by  # the timeout that would end the wait
        self.deadline = deadline  # when that timeout passes

    def is_wanted(self) -> bool:
        """False once the task has stopped waiting for it."""
        return self.ti.trigger is self

    def attempt(self, triggerer: "Triggerer") -> "RunningTrigger":
        """What a triggerer runs for it. An asset watcher's row gives another kind."""
        return RunningTrigger(self, triggerer)


def _events_of(trigger: BaseTrigger) -> AsyncIterator[TriggerEvent]:
    """Call the trigger's `run`. Raises TypeError if that is no async generator."""
    events = trigger.run()
    if inspect.isgenerator(events):
        raise TypeError(Message("run() must be written with async def."))
    if inspect.iscoroutine(events):
        events.close()
        raise TypeError(Message("run() must yield its TriggerEvent; this one has no yield."))
    return events


def _would_stop_triggerer(error: BaseException, *, built: bool) -> bool:
    """Whether the real triggerer would not catch this error. Unless `built`, a constructor raised it."""
    if isinstance(error, SystemExit | KeyboardInterrupt):
        return True
    survives = runtime.release().triggerer_survives_constructor_error
    return not (built or survives or isinstance(error, TypeError | ImportError | DeferlabError))


def _note_stopped_triggerer(error: type[BaseException]) -> None:
    message = Message(
        "In Airflow this {error} would stop the whole triggerer, and its tasks would stay"
        " deferred. Here only this task fails.",
        error=error.__name__,
    )
    notes.note("assumed", "stops-triggerer", message)


class RunningTrigger:
    """One triggerer's attempt at a row: an asyncio task that drives the author's `run`."""

    task: "asyncio.Task[Any] | None" = None
    events: AsyncIterator[TriggerEvent] | None = None
    cancelled = False
    call_on_kill = False
    done = False

    def __init__(self, row: TriggerRow, triggerer: "Triggerer") -> None:
        self.row = row
        self.triggerer = triggerer
        self.task_log = row.log

    def cancel(self, *, on_kill: bool) -> None:
        """Raise `CancelledError` in the trigger, at the ``await`` where it is waiting.

        With `on_kill`, its `on_kill` method is called before its `cleanup`. A second call does nothing.
        """
        if not self.done and not self.cancelled:
            self.cancelled = True
            self.call_on_kill = on_kill
            self.triggerer.running.pop(self, None)
            if self.task:
                self.task.cancel()  # once, as Airflow does; an AnyIO scope would cancel cleanup too

    def _record(self, phase: TriggerPhase) -> None:
        self.task_log.record(events.TRIGGER, (phase, self.triggerer.number))

    async def run(self) -> None:
        """Build the trigger from its row, run it, and clean up.

        It can end in four ways:

        - It yields an event, which is sent to the task. It is then expected to return.
        - It is cancelled, because the task no longer waits or the triggerer is stopping.
        - It raises, or returns with no event. After its `cleanup`, the task is woken to fail.
        - It raises `CancelledError` itself. That counts as no failure, so it is started again.

        `cleanup` is called after all four. An error in one trigger never reaches the others.
        """
        OWNER.set(self.task_log)  # what this trigger prints goes to its task's log
        self.task = asyncio.current_task()
        trigger = None
        fired = False
        failed = False
        try:
            if self.cancelled:  # before it had started
                return
            self._record("start")
            trigger = self._build()
            try:
                self._attach(trigger)
                self.events = _events_of(trigger)
                async for event in self.events:
                    self._send(event)
                    if fired:
                        await asyncio.sleep(_BETWEEN_EVENTS)
                    fired = True
            except NeverAnswered:
                await asyncio.Event().wait()
            except notes.Unscripted:
                stand_ins = self.task_log.deployment.stand_ins
                if not (stand_ins and await stand_ins.wait_for_trigger(self.task_log)):
                    raise
                self._send(TriggerEvent(None))
                fired = True
            if not fired:
                raise RuntimeError(Message("The trigger ended without yielding an event."))
        except asyncio.CancelledError:
            if self.triggerer.process.clock.closing:
                raise
            self._record("cancel")
            if trigger and self.call_on_kill:
                await self._call_hook("on_kill", trigger.on_kill, runtime.config().on_kill_timeout)
        except (Shutdown, GeneratorExit):  # the simulation is over
            raise
        except BaseException as error:
            self.task_log.report("Trigger failed:", error)
            failed = True
            if _would_stop_triggerer(error, built=trigger is not None):
                _note_stopped_triggerer(type(error))
        finally:
            self._leave()
        if trigger:
            await self._call_hook("cleanup", trigger.cleanup, None)
        if not fired:  # after an event, an error no longer affects the task
            if failed:
                self._deliver(None)
            elif not self.cancelled:
                self._start_again()
        self.task_log.finish_line()
        self.task = None
        self.events = None

    def _build(self) -> BaseTrigger:
        return self.task_log.deployment.fresh_objects.new_trigger(self.row, self.triggerer.process.memory)

    def _attach(self, trigger: BaseTrigger) -> None:
        attach_to_task(trigger, self.row)

    def _deliver(self, event: TriggerEvent | None) -> None:
        self.triggerer.deliver(self.row, event)

    def _start_again(self) -> None:
        self.task_log.steps += settings.STEPS_PER_LAUNCH
        self.task_log.deployment.trigger_table.add_unclaimed(self.row)

    def _leave(self) -> None:
        """Give up its place in the triggerer's capacity."""
        self.done = True
        self.triggerer.running.pop(self, None)

    def _send(self, event: TriggerEvent) -> None:
        """Pass an event on to the trigger table. Raises TypeError if it cannot be sent."""
        if not isinstance(event, TriggerEvent):
            _note_stopped_triggerer(TypeError)
            raise TypeError(
                Message("A trigger must yield a TriggerEvent, not {kind}.", kind=type(event).__name__)
            )
        if not isinstance(event, BaseTaskEndEvent):
            release = self.task_log.deployment.release
            event = TriggerEvent(serialization.send_payload(event.payload, release))
        self._record("event")
        self.task_log.log("INFO", "Trigger fired event")
        self._deliver(event)

    async def _call_hook(self, phase: TriggerPhase, method: Callable[[], Any], timeout: float | None) -> None:
        """Await the trigger's `on_kill` or `cleanup`. As in Airflow, an error there changes nothing."""
        self._record(phase)
        with suppress(Exception, asyncio.CancelledError):
            if timeout:
                await asyncio.wait_for(method(), timeout)
            else:
                await method()


class _TriggererProcess(Process):
    """A simulated process that records each blocking call, and which task's trigger made it."""

    number = 0
    has_rivals = False  # whether another triggerer would take its triggers if it blocked for long

    def sleep(self, seconds: float) -> None:
        """A blocking wait, such as ``time.sleep``. It holds up every trigger on the loop."""
        if owner := running_task():
            self.owner = owner
            owner.record(events.BLOCKED, Stall(seconds, self.number, notes.here()))
            if self.has_rivals and seconds > 2 * runtime.config().triggerer_health_check_threshold:
                message = Message(
                    "A triggerer that is blocked for this long stops its heartbeat, and in Airflow another"
                    " one would take over its triggers. Here it keeps them."
                )
                notes.note("assumed", "blocked-past-heartbeat", message)
        super().sleep(seconds)
        if owner and seconds > owner.installation.config.blocked_main_thread_warning_threshold:
            owner.log("WARNING", f"Triggerer's async thread was blocked for {seconds:.2f} seconds")


class Triggerer:
    """One triggerer process. It starts when it is given its first trigger.

    :param deployment: the Airflow that it is part of.
    :param number: tells it from the other triggerers in events, counted from 0.
    :param deliver: called with a row and its event, or with None if its trigger failed.
    """

    process: Process

    def __init__(
        self,
        deployment: "Deployment",
        number: int,
        deliver: Callable[[TriggerRow, TriggerEvent | None], None],
    ) -> None:
        self._deployment = deployment
        self.number = number
        self.deliver = deliver
        self.running: dict[RunningTrigger, None] = {}  # a set that keeps its order
        self._new_triggers: list[RunningTrigger] = []  # claimed, but not on the event loop yet
        self._has_new_triggers: asyncio.Event | None = None  # None until the process has been started

    def start(self, row: TriggerRow) -> None:
        """Claim the row. Its trigger begins as soon as the event loop gets a turn."""
        row.running = row.attempt(self)
        self.running[row.running] = None
        self._new_triggers.append(row.running)
        if self._has_new_triggers is None:
            self._has_new_triggers = asyncio.Event()
            process = _TriggererProcess(self._deployment.clock, self._main, None, Memory())
            process.number = self.number
            options = self._deployment.settings
            process.has_rivals = options.triggerers > 1 and options.release.blocked_triggerer_stops_heartbeat
            self.process = process
        self._has_new_triggers.set()

    def kill(self) -> None:
        """Stop the process where it stands. No trigger is cancelled or cleaned up."""
        if self._has_new_triggers:
            self.process.kill()

    def _main(self) -> None:
        # An ordinary asyncio loop, except that it waits for its timers on the virtual clock.
        anyio.run(self._serve, backend_options={"loop_factory": VirtualLoop})

    async def _serve(self) -> None:
        """The triggerer's main loop: wait for newly claimed triggers, and give each an asyncio task."""
        assert self._has_new_triggers
        async with anyio.create_task_group() as triggers:
            while True:
                await self._has_new_triggers.wait()
                self._has_new_triggers.clear()
                new_triggers = self._new_triggers
                self._new_triggers = []
                for running in new_triggers:
                    triggers.start_soon(running.run, name="trigger")
