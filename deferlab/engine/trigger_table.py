"""The trigger table: deferred tasks wait here for a triggerer, and events come back through it.

A worker never talks to a triggerer. A deferral goes through the database:

1. `defer`: the worker adds a row with the trigger's class path and arguments. The task is `deferred`.
2. `_claim`: a triggerer with room claims the row, and runs the trigger (see `triggerer`).
3. `_submit`: the trigger's event is stored with the task, which becomes `scheduled` again.

The row stays until the task stops waiting. So if a triggerer dies, another can claim the row and run the
trigger again from the top. And if there is no triggerer at all, nothing complains: the task stays `deferred`
until a timeout ends it, if it has one.
"""

import math
from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from heapq import heappop, heappush
from typing import TYPE_CHECKING

from deferlab import events
from deferlab.engine import settings
from deferlab.engine.execution import serialization
from deferlab.engine.execution.callbacks import run_callbacks_without_worker
from deferlab.engine.task_instance import TaskInstance
from deferlab.engine.transitions import SCHEDULER, TRIGGERER, USER
from deferlab.engine.triggerer import Triggerer, TriggerRow
from deferlab.events import Deferral, TimeoutName, TriggererPhase
from deferlab.sdk.operator import FAIL
from deferlab.sdk.states import DEFERRED, FAILED, SCHEDULED, UP_FOR_RETRY
from deferlab.sdk.trigger import BaseTaskEndEvent, TriggerEvent

if TYPE_CHECKING:
    from deferlab.engine.deployment import Deployment


class TriggerTable:
    """The rows of the deferred tasks, and the triggerers that claim them."""

    def __init__(self, deployment: "Deployment") -> None:
        self._deployment = deployment
        self._clock = deployment.clock
        self._unclaimed: list[tuple[float, int, TriggerRow]] = []  # a heap: highest priority, then oldest
        self._row_count = 0
        self._claim_is_planned = False
        # The triggerers that are up, by number.
        self.alive = {
            number: Triggerer(deployment, number, self._deliver)
            for number in range(deployment.settings.triggerers)
        }

    def defer(self, ti: TaskInstance, actor: str, deferral: Deferral, timeout: timedelta | None) -> None:
        """Move the task to `deferred`, and add a row for its trigger.

        :param ti: the task. Its `resume` must be set already.
        :param actor: the worker; or the scheduler, for a task that starts from its trigger.
        :param deferral: how to build the trigger.
        :param timeout: the one given to ``defer``, or None.
        """
        now = self._clock.now
        starts_from_trigger = actor == SCHEDULER
        # Up to two timeouts apply, and the earlier one ends the wait.
        deadlines: dict[TimeoutName, float] = {
            "defer": math.inf if timeout is None else now + timeout.total_seconds()
        }
        limit = ti.task.execution_timeout
        if (
            isinstance(limit, timedelta)
            and limit
            and (starts_from_trigger or self._deployment.release.execution_timeout_spans_deferral)
        ):
            deadlines["execution_timeout"] = (ti.try_started_at or 0) + limit.total_seconds()
            if starts_from_trigger:
                ti.record(events.DEADLINE, actor, ("execution_timeout", limit.total_seconds()))
        if timeout is not None:
            ti.record(events.DEADLINE, actor, ("defer", timeout.total_seconds()))
        first = min(deadlines, key=deadlines.__getitem__)
        due = deadlines[first]
        if due < math.inf:  # the scheduler notices only at its next sweep, so a late event can still win
            sweep = self._deployment.config.trigger_timeout_check_interval
            due = (due // sweep + 1) * sweep
        self._row_count += 1
        ti.trigger = TriggerRow(ti, deferral, self._row_count, first, deadlines[first])
        ti.record(events.DEFER, actor, deferral)
        ti.move(DEFERRED, actor, due)
        self.add_unclaimed(ti.trigger)

    def add_standing(self, rows: Iterable[TriggerRow]) -> None:
        """Add the rows of the asset watchers. They were there before the start, so are claimed at once."""
        for row in rows:
            self._row_count += 1
            row.number = self._row_count
            self.add_unclaimed(row)
        self._claim()

    def withdraw(self, ti: TaskInstance, *, on_kill: bool) -> None:
        """Remove the task's row, if it has one. A trigger that is running is cancelled a moment later.

        :param ti: the task that no longer waits.
        :param on_kill: whether that trigger's `on_kill` is to be called, in releases that have it.
        """
        row = ti.trigger
        ti.trigger = None
        if row and row.running and not row.running.done:
            on_kill = on_kill and self._deployment.release.has_trigger_on_kill
            self._clock.call_later(settings.TRIGGERER_LOOP, partial(row.running.cancel, on_kill=on_kill))
        self._claim_soon()  # a full triggerer may have room now

    def add_unclaimed(self, row: TriggerRow) -> None:
        """Make the row free for any triggerer to claim."""
        row.running = None
        heappush(self._unclaimed, (-row.priority, row.number, row))
        self._claim_soon()

    def _claim_soon(self) -> None:
        """Arrange one more round of claiming, if any row is waiting for it."""
        if self._unclaimed and not self._claim_is_planned:
            self._claim_is_planned = True
            self._clock.call_later(settings.TRIGGERER_LOOP, self._claim)

    def _claim(self) -> None:
        """Let each triggerer, the least busy first, start as many unclaimed rows as it has room for."""
        self._claim_is_planned = False
        capacity = self._deployment.settings.triggerer_capacity
        at_a_time = self._deployment.config.max_trigger_to_select_per_loop
        for triggerer in sorted(self.alive.values(), key=lambda one: len(one.running)):
            room = min(at_a_time, capacity - len(triggerer.running))
            while room > 0 and self._unclaimed:
                row = heappop(self._unclaimed)[2]
                if row.is_wanted():
                    triggerer.start(row)
                    room -= 1
        if any(len(triggerer.running) < capacity for triggerer in self.alive.values()):
            self._claim_soon()

    def _deliver(self, row: TriggerRow, event: TriggerEvent | None) -> None:
        """Take a trigger's result. It reaches the database in the triggerer's next loop."""
        self._clock.call_later(settings.TRIGGERER_LOOP, partial(self._submit, row, event))

    def _submit(self, row: TriggerRow, event: TriggerEvent | None) -> None:
        """Wake the task with the trigger's event. None stands for a trigger that failed.

        Only the first event counts, and only if the task is still waiting for this very row.
        """
        ti = row.ti
        if ti.trigger is not row or ti.resume is None:
            return
        self.withdraw(ti, on_kill=True)
        if isinstance(event, BaseTaskEndEvent) and not ti.forbidden_error:
            self._end_task(ti, event)
            return
        method_name, kwargs = ti.resume
        if event and not ti.forbidden_error:
            ti.resume = (method_name, kwargs | {"event": event.payload})
        else:
            ti.resume = (FAIL, {"error": "Trigger failure"})
        ti.move(SCHEDULED, TRIGGERER)

    def _end_task(self, ti: TaskInstance, event: BaseTaskEndEvent) -> None:
        """Give the task the state that the event asks for, without a worker."""
        if event.task_instance_state is FAILED:
            ti.fail(TRIGGERER, retry=self._deployment.release.failed_event_is_retried)
        else:
            ti.move(event.task_instance_state, TRIGGERER)
        if ti.state is not UP_FOR_RETRY:
            ti.xcoms.update(serialization.store_loosely(event.xcoms or {}))
        if event.task_instance_state is FAILED and self._deployment.release.failed_event_is_retried:
            run_callbacks_without_worker(ti)  # no other end event reaches a callback

    def start_triggerer(self, number: int) -> None:
        """Start the triggerer with that number, unless it is up already."""
        if number not in self.alive:
            self._record("start", number)
            self.alive[number] = Triggerer(self._deployment, number, self._deliver)
            self._claim_soon()

    def stop_triggerer(self, number: int) -> None:
        """SIGTERM: each trigger is cancelled and cleaned up, and is free for another triggerer at once."""
        if triggerer := self.alive.pop(number, None):
            self._record("stop", number)
            for running in list(triggerer.running):
                running.cancel(on_kill=False)
                self.add_unclaimed(running.row)

    def kill_triggerer(self, number: int) -> None:
        """SIGKILL: no cleanup, and the triggers are taken over only once its heartbeat is missed."""
        if triggerer := self.alive.pop(number, None):
            self._record("kill", number)
            triggerer.kill()
            for running in triggerer.running:
                running.done = True
                running.task_log.record(events.TRIGGER, ("lost", number))
                silence = self._deployment.config.triggerer_health_check_threshold
                self._clock.call_later(silence, partial(self.add_unclaimed, running.row))

    def _record(self, phase: TriggererPhase, number: int) -> None:
        self._deployment.record(events.TRIGGERER, USER, (phase, number))
