"""The trigger table: deferred tasks wait here for a triggerer, and events come back through it."""

import math
from datetime import timedelta
from functools import partial
from heapq import heappop, heappush
from typing import TYPE_CHECKING

from deferlab import events
from deferlab.engine import settings
from deferlab.engine.execution import serialization
from deferlab.engine.execution.callbacks import call_back_for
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
    def __init__(self, deployment: "Deployment") -> None:
        self._deployment, self._clock = deployment, deployment.clock
        self._unclaimed: list[tuple[int, int, TriggerRow]] = []
        self._rows = 0
        self._will_claim = False
        self.alive = {
            number: Triggerer(deployment, number, self._deliver)
            for number in range(deployment.settings.triggerers)
        }

    def defer(self, ti: TaskInstance, actor: str, deferral: Deferral, timeout: timedelta | None) -> None:
        now, from_trigger = self._clock.now, actor == SCHEDULER
        deadlines: dict[TimeoutName, float] = {
            "defer": math.inf if timeout is None else now + timeout.total_seconds()
        }
        limit = ti.task.execution_timeout
        if limit and (from_trigger or self._deployment.release.execution_timeout_spans_deferral):
            deadlines["execution_timeout"] = (ti.try_started_at or 0) + limit.total_seconds()
            if from_trigger:
                ti.record(events.DEADLINE, actor, ("execution_timeout", limit.total_seconds()))
        if timeout is not None:
            ti.record(events.DEADLINE, actor, ("defer", timeout.total_seconds()))
        first = min(deadlines, key=deadlines.__getitem__)
        sweep, due = settings.TRIGGER_TIMEOUT_SWEEP, deadlines[first]
        self._rows += 1
        ti.trigger = TriggerRow(ti, deferral, self._rows, first, templated=from_trigger)
        ti.record(events.DEFER, actor, deferral)
        ti.move(DEFERRED, actor, due if due == math.inf else (due // sweep + 1) * sweep)
        self._offer(ti.trigger)

    def withdraw(self, ti: TaskInstance, *, on_kill: bool) -> None:
        """The task no longer waits. Its triggerer finds out in its next loop."""
        row, ti.trigger = ti.trigger, None
        if row and row.running and not row.running.done:
            on_kill = on_kill and self._deployment.release.has_trigger_on_kill
            self._clock.call_later(settings.TRIGGERER_LOOP, partial(row.running.cancel, on_kill=on_kill))
        self._claim_soon()

    def _offer(self, row: TriggerRow) -> None:
        row.running = None
        heappush(self._unclaimed, (-row.ti.priority, row.number, row))
        self._claim_soon()

    def _claim_soon(self, delay: float = settings.TRIGGERER_LOOP) -> None:
        if self._unclaimed and not self._will_claim:
            self._will_claim = True
            self._clock.call_later(delay, self._claim)

    def _claim(self) -> None:
        self._will_claim = False
        capacity = self._deployment.settings.triggerer_capacity
        for triggerer in sorted(self.alive.values(), key=lambda one: len(one.running)):
            room = min(settings.TRIGGERS_CLAIMED_PER_LOOP, capacity - len(triggerer.running))
            while room > 0 and self._unclaimed:
                row = heappop(self._unclaimed)[2]
                if row.ti.trigger is row:
                    triggerer.start(row)
                    room -= 1
        if any(len(triggerer.running) < capacity for triggerer in self.alive.values()):
            self._claim_soon()

    def _deliver(self, row: TriggerRow, event: TriggerEvent | None) -> None:
        self._clock.call_later(settings.TRIGGERER_LOOP, partial(self._submit, row, event))

    def _submit(self, row: TriggerRow, event: TriggerEvent | None) -> None:
        """Only the first event counts. None stands for a trigger that failed."""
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
        if event.task_instance_state is FAILED:
            ti.fail(TRIGGERER, retry=self._deployment.release.failed_event_is_retried)
        else:
            ti.move(event.task_instance_state, TRIGGERER)
        if ti.state is not UP_FOR_RETRY:
            ti.xcoms.update(serialization.store_loosely(event.xcoms or {}))
        if event.task_instance_state is FAILED and self._deployment.release.failed_event_is_retried:
            call_back_for(ti)  # no other end event reaches a callback

    def start_triggerer(self, number: int) -> None:
        if number not in self.alive:
            self._record("start", number)
            self.alive[number] = Triggerer(self._deployment, number, self._deliver)
            self._claim_soon()

    def stop_triggerer(self, number: int) -> None:
        """SIGTERM: each trigger is cancelled and cleaned up, and free for another triggerer at once."""
        if triggerer := self.alive.pop(number, None):
            self._record("stop", number)
            for running in list(triggerer.running):
                running.cancel(on_kill=False)
                self._offer(running.row)

    def kill_triggerer(self, number: int) -> None:
        """SIGKILL: no cleanup, and the triggers are taken over only once its heartbeat is missed."""
        if triggerer := self.alive.pop(number, None):
            self._record("kill", number)
            triggerer.kill()
            for running in triggerer.running:
                running.done = True
                running.task_log.record(events.TRIGGER, ("lost", number))
                self._clock.call_later(settings.TRIGGERER_SILENCE, partial(self._offer, running.row))

    def _record(self, phase: TriggererPhase, number: int) -> None:
        self._deployment.record(events.TRIGGERER, USER, (phase, number))
