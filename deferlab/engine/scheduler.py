"""Decides which task may run, and gives out the slots."""

import math
from collections import deque
from functools import partial
from typing import TYPE_CHECKING

from deferlab import events
from deferlab.engine import settings, trigger_rules
from deferlab.engine.dag_run import DagRun
from deferlab.engine.execution import serialization
from deferlab.engine.execution.callbacks import call_back_for
from deferlab.engine.execution.task_log import TaskLog
from deferlab.engine.task_instance import TaskInstance
from deferlab.engine.transitions import SCHEDULER
from deferlab.engine.worker import Execution
from deferlab.events import Deferral
from deferlab.sdk.operator import FAIL, TRIGGER_TIMEOUT
from deferlab.sdk.states import (
    AWAITING_INPUT,
    DEFERRED,
    FINISHED,
    NONE,
    QUEUED,
    REMOVED,
    RUNNING,
    SCHEDULED,
    SKIPPED,
    SUCCESS,
    UP_FOR_RESCHEDULE,
    UP_FOR_RETRY,
    DagRunState,
    TaskInstanceState,
)

if TYPE_CHECKING:
    from deferlab.engine.deployment import Deployment


class Scheduler:
    """Loops once a second, but only in the seconds when there is something to look at."""

    def __init__(self, deployment: "Deployment") -> None:
        self._deployment, self._clock, self._slots = deployment, deployment.clock, deployment.slots
        self._agenda: dict[int, deque[TaskInstance | DagRun]] = {}
        self._looping: deque[TaskInstance | DagRun] | None = None
        self._last_loop = -1
        self.workers_up = True  # a simulated outage turns this off

    def request_check(self, item: TaskInstance | DagRun, when: float = 0) -> None:
        if self._looping is not None and when <= self._last_loop:
            self._looping.append(item)
        else:
            self._loop_at(when).append(item)

    def notice(self, ti: TaskInstance) -> None:
        """A task has changed state."""
        state = ti.state
        if state is QUEUED or state is RUNNING:
            return
        if state is SCHEDULED:
            self._slots.wait_in_line(ti)
        elif state is NONE:
            self.request_check(ti)
        elif ti.due < math.inf:
            every = settings.TRIGGER_TIMEOUT_SWEEP if state is AWAITING_INPUT else 1
            self.request_check(ti, math.ceil(ti.due / every) * every)
        if self._looping is None and self._slots.has_waiting:
            self._loop_at(0)

    def _loop_at(self, when: float) -> deque[TaskInstance | DagRun]:
        second = math.ceil(max(when, self._clock.now, self._last_loop + 1))
        if second not in self._agenda:
            self._agenda[second] = deque()
            self._clock.call_at(second, partial(self._loop, second))
        return self._agenda[second]

    def _loop(self, second: int) -> None:
        self._last_loop = second
        self._looping = todo = self._agenda.pop(second)
        while todo:
            item = todo.popleft()
            if isinstance(item, DagRun):
                self._deployment.run_queue.review(item)
            elif item.state is NONE:
                self._check_dependencies(item)
            elif item.due <= second:
                self._end_wait(item)
        self._looping = None
        if self._slots.has_waiting:
            self._clock.call_later(settings.SCHEDULED_TO_QUEUED, self._give_out_slots)

    def _check_dependencies(self, ti: TaskInstance) -> None:
        if ti.run.state is not DagRunState.RUNNING:
            return
        upstream = len(ti.upstream) - ti.finished_upstream[REMOVED]
        verdict = trigger_rules.verdict(ti.task.trigger_rule, upstream, ti.finished_upstream)
        if ti.skipped_by and ti.skipped_by.state is SUCCESS:
            verdict = SKIPPED
        if verdict is SCHEDULED:
            if past_allows(ti):
                self._begin_try(ti)
        elif verdict:
            ti.move(verdict, SCHEDULER)

    def _begin_try(self, ti: TaskInstance) -> None:
        task = ti.task
        ti.begin_try()
        if task.inherits_from_empty_operator and not (task.on_execute_callback or task.on_success_callback):
            ti.move(SUCCESS if ti.state is NONE else SCHEDULED, SCHEDULER)
        elif task.start_from_trigger and task.start_trigger_args:
            self._start_from_trigger(ti)
        else:
            ti.move(SCHEDULED, SCHEDULER)

    def _start_from_trigger(self, ti: TaskInstance) -> None:
        args = ti.task.start_trigger_args
        assert args
        ti.try_started_at = self._clock.now
        ti.resume = (args.next_method, serialization.store_loosely(args.next_kwargs or {}))
        deferral = Deferral(
            args.trigger_cls, serialization.store_loosely(args.trigger_kwargs or {}), args.next_method
        )
        self._deployment.trigger_table.defer(ti, SCHEDULER, deferral, args.timeout)

    def _end_wait(self, ti: TaskInstance) -> None:
        state: TaskInstanceState = ti.state
        if state is UP_FOR_RESCHEDULE:
            ti.move(SCHEDULED, SCHEDULER)
        elif state is UP_FOR_RETRY:
            self._begin_try(ti)
        elif state is AWAITING_INPUT and ti.resume:
            ti.record(events.EXPIRED, SCHEDULER, "response_timeout")
            method_name, kwargs = ti.resume  # these hold the default answer, if there is one
            ti.resume = (method_name, {"event": {"error": "No response", "error_type": "timeout"}} | kwargs)
            ti.move(SCHEDULED, SCHEDULER)
        elif state is DEFERRED:
            # The scheduler runs no task code, so even failing takes a worker slot.
            ti.record(events.EXPIRED, SCHEDULER, ti.trigger.limited_by if ti.trigger else "defer")
            ti.resume = (FAIL, {"error": TRIGGER_TIMEOUT})
            self._deployment.trigger_table.withdraw(ti, on_kill=False)
            ti.move(SCHEDULED, SCHEDULER)
        elif state is QUEUED and ti.requeues < settings.REQUEUE_ATTEMPTS:
            ti.requeues += 1
            ti.move(SCHEDULED, SCHEDULER)
        elif state not in FINISHED:  # queued with no worker to take it, or running on one that was lost
            self.fail_without_worker(ti, retry=state is RUNNING)

    def fail_without_worker(self, ti: TaskInstance, *, retry: bool) -> None:
        """No worker is looking after a task that should have one."""
        TaskLog(ti, SCHEDULER).log("ERROR", f"No worker reports on this {ti.state} task.")
        ti.fail(SCHEDULER, retry=retry)
        call_back_for(ti)

    def _give_out_slots(self) -> None:
        for ti in self._slots.next_to_fit():
            if self.workers_up:
                ti.move(QUEUED, SCHEDULER)
                Execution(ti)
            else:
                ti.move(QUEUED, SCHEDULER, due=self._clock.now + settings.QUEUED_TIMEOUT)
                self.request_check(ti, ti.due)


def past_allows(ti: TaskInstance) -> bool:
    task, previous_run = ti.task, ti.run.previous
    if not previous_run or not (task.depends_on_past or task.wait_for_downstream):
        return True
    before = previous_run.tis[task.task_id]
    needed = [before, *before.downstream] if task.wait_for_downstream else [before]
    return all(other.state in (SUCCESS, SKIPPED) for other in needed)
