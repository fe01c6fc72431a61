"""The scheduler: decides which tasks may run, ends the waits that are over, and gives out the slots.

Airflow's scheduler loops about once a second. In each loop it:

1. Starts and finishes DAG runs (`run_queue`).
2. Moves tasks whose dependencies are met from `none` to `scheduled` (`trigger_rules`).
3. Does the same for tasks whose reschedule or retry is due, or whose deferral has timed out.
4. Moves as many `scheduled` tasks to `queued` as the limits allow (`slots`), for workers to pick up.

It never runs a task's code. It only reads and writes states.

The real one queries the database in every loop. That would make a week of waiting cost 600,000 loops that
find nothing. So here whatever changes a task tells the scheduler what to check and when, and the loops with
nothing to check are left out.
"""

import math
from collections import deque
from functools import partial
from typing import TYPE_CHECKING

from deferlab import events
from deferlab.engine import settings, trigger_rules
from deferlab.engine.dag_run import DagRun
from deferlab.engine.execution import serialization
from deferlab.engine.execution.callbacks import run_callbacks_without_worker
from deferlab.engine.execution.start_triggers import start_trigger_args_of
from deferlab.engine.execution.task_log import TaskLog
from deferlab.engine.schedules.task_dates import may_start_without_past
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
    """Loops on whole seconds, but only on those in which there is something to check."""

    def __init__(self, deployment: "Deployment") -> None:
        self._deployment = deployment
        self._clock = deployment.clock
        self._slots = deployment.slots
        # What each coming loop has to check, and what is left for the loop in progress, if there is one.
        self._checks_by_second: dict[int, deque[TaskInstance | DagRun]] = {}
        self._current_checks: deque[TaskInstance | DagRun] | None = None
        self._last_loop = -math.inf
        self.workers_up = True  # a simulated outage turns this off

    def request_check(self, item: TaskInstance | DagRun, when: float = -math.inf) -> None:
        """Have a task or a run checked in the first loop at or after `when`; by default, the next one.

        If a loop is in progress and `when` has come, that loop does it. A check that turns out to be needless
        does no harm.
        """
        if self._current_checks is not None and when <= self._last_loop:
            self._current_checks.append(item)
        else:
            self._checks_at(when).append(item)

    def on_state_change(self, ti: TaskInstance) -> None:
        """Arrange whatever the task's new state needs from the scheduler. `TaskInstance.move` calls this."""
        state = ti.state
        if state is QUEUED or state is RUNNING:  # a worker has it now
            return
        if state is SCHEDULED:
            self._slots.wait_in_line(ti)
        elif state is NONE:
            self.request_check(ti)
        elif ti.due < math.inf:
            # Airflow looks for overdue answers only every few seconds, and for the rest in every loop.
            every = self._deployment.config.trigger_timeout_check_interval if state is AWAITING_INPUT else 1
            self.request_check(ti, math.ceil(ti.due / every) * every)
        if self._current_checks is None and self._slots.has_waiting:
            self._checks_at(-math.inf)  # a slot may have come free, so make sure that there is a next loop

    def _checks_at(self, when: float) -> deque[TaskInstance | DagRun]:
        """The checks of the first loop at or after `when`. Puts that loop on the clock if it is not yet."""
        second = math.ceil(max(when, self._clock.now, self._last_loop + 1))
        if second not in self._checks_by_second:
            self._checks_by_second[second] = deque()
            self._clock.call_at(second, partial(self._loop, second))
        return self._checks_by_second[second]

    def _loop(self, second: int) -> None:
        """One loop: make every check that was requested for this second, then give out slots."""
        self._last_loop = second
        checks = self._checks_by_second.pop(second)
        self._current_checks = checks
        incomplete: dict[DagRun, None] = {}  # runs that lack a task, so that others may wait for ever
        while checks:  # one check can add others, as when a skip passes down a chain of tasks
            item = checks.popleft()
            if isinstance(item, DagRun):
                self._deployment.run_queue.review(item)
                if item.left_out:
                    incomplete[item] = None
            elif item.state is NONE:
                self._check_dependencies(item)
            elif item.due <= second:
                self._act_when_due(item)
        self._current_checks = None
        for run in incomplete:
            self._deployment.run_queue.fail_if_deadlocked(run)
        if self._slots.has_waiting:
            self._clock.call_later(settings.SCHEDULED_TO_QUEUED, self._queue_tasks)

    def _check_dependencies(self, ti: TaskInstance) -> None:
        """Start a task that is in the state `none`, end it without running it, or leave it to wait."""
        if ti.run.state is not DagRunState.RUNNING:
            return
        upstream = len(ti.task.upstream_task_ids) - ti.finished_upstream[REMOVED]
        if expansion := ti.run.expansion:  # the DAG has mapped tasks
            verdict = expansion.verdict(ti)
        else:
            verdict = trigger_rules.verdict(ti.task.trigger_rule, upstream, ti.finished_upstream)
        if scopes := ti.run.series.setup_scopes:
            verdict = scopes.verdict(ti.task, verdict, partial(ti.run.states_for, ti))
        if ti.skipped_by and ti.skipped_by.state is SUCCESS:  # a branch overrules the trigger rule
            verdict = SKIPPED
        if verdict is SCHEDULED:
            if _previous_run_allows(ti) and (not expansion or expansion.is_ready(ti)):
                self._begin_try(ti)
        elif verdict:
            ti.move(verdict, SCHEDULER)

    def _begin_try(self, ti: TaskInstance) -> None:
        """Start a try. Most go to `scheduled`, but two kinds of task need no worker yet."""
        task = ti.task
        ti.begin_try()
        if self._deployment.stand_ins and self._deployment.stand_ins.replaces(ti):
            ti.move(SCHEDULED, SCHEDULER)
        elif task.inherits_from_empty_operator and not _has_side_effects(ti):
            # There is no code to run, so no worker is needed.
            ti.move(SUCCESS if ti.state is NONE else SCHEDULED, SCHEDULER)
        elif task.start_from_trigger and task.start_trigger_args:
            self._start_from_trigger(ti)
        else:
            ti.move(SCHEDULED, SCHEDULER)

    def _start_from_trigger(self, ti: TaskInstance) -> None:
        """Defer the task at once, with the arguments that its operator declares."""
        args = start_trigger_args_of(ti)
        ti.try_started_at = self._clock.now
        ti.resume = (args.next_method, serialization.store_loosely(args.next_kwargs or {}))
        deferral = Deferral(
            args.trigger_cls, serialization.store_loosely(args.trigger_kwargs or {}), args.next_method
        )
        self._deployment.trigger_table.defer(ti, SCHEDULER, deferral, args.timeout)

    def _act_when_due(self, ti: TaskInstance) -> None:
        """The time in `ti.due` has come, and the task is still in the state that it was set for."""
        state: TaskInstanceState = ti.state
        if state is UP_FOR_RESCHEDULE:  # the same try goes on
            ti.move(SCHEDULED, SCHEDULER)
        elif state is UP_FOR_RETRY:
            self._begin_try(ti)
        elif state is AWAITING_INPUT and ti.resume:  # nobody answered in time
            ti.record(events.EXPIRED, SCHEDULER, "response_timeout")
            method_name, kwargs = ti.resume  # these hold the default answer, if there is one
            ti.resume = (method_name, {"event": {"error": "No response", "error_type": "timeout"}} | kwargs)
            ti.move(SCHEDULED, SCHEDULER)
        elif state is DEFERRED:
            # The deferral has timed out. The scheduler runs no task code, so it sends the task to a worker,
            # where `resume_execution` raises. Even failing therefore has to wait for a slot.
            ti.record(events.EXPIRED, SCHEDULER, ti.trigger.limited_by if ti.trigger else "defer")
            ti.resume = (FAIL, {"error": TRIGGER_TIMEOUT})
            self._deployment.trigger_table.withdraw(ti, on_kill=False)
            ti.move(SCHEDULED, SCHEDULER)
        elif (
            state is QUEUED and ti.requeues < ti.deployment.config.num_stuck_in_queued_retries
        ):  # no worker has picked it up
            ti.requeues += 1
            ti.move(SCHEDULED, SCHEDULER)
        elif state not in FINISHED:  # queued with no worker to take it, or running on one that was lost
            self.fail_without_worker(ti, retry=state is RUNNING)

    def fail_without_worker(self, ti: TaskInstance, *, retry: bool) -> None:
        """Fail the try of a task that is queued or running, but that no worker reports on."""
        TaskLog(ti, SCHEDULER).log("ERROR", f"No worker reports on this {ti.state} task.")
        ti.fail(SCHEDULER, retry=retry)
        run_callbacks_without_worker(ti)

    def _queue_tasks(self) -> None:
        """Give a slot to each scheduled task that fits. If no worker is up, it stays in `queued`."""
        for ti in self._slots.next_to_fit():
            if self.workers_up:
                ti.move(QUEUED, SCHEDULER)
                Execution(ti)  # this starts the task's process
            else:
                ti.move(QUEUED, SCHEDULER, due=self._clock.now + ti.deployment.config.task_queued_timeout)
                self.request_check(ti, ti.due)


def _has_side_effects(ti: TaskInstance) -> bool:
    """Whether even an empty task needs a worker, to call a callback or to send an asset event."""
    task = ti.task
    reads_assets = task.inlets and ti.deployment.release.inlets_need_worker
    return bool(task.on_execute_callback or task.on_success_callback or task.outlets or reads_assets)


def _previous_run_allows(ti: TaskInstance) -> bool:
    """Whether `depends_on_past` and `wait_for_downstream` let the task start."""
    task = ti.task
    previous_run = ti.run.previous
    if not previous_run or not (task.depends_on_past or task.wait_for_downstream):
        return True
    if task.task_id in previous_run.left_out:
        return may_start_without_past(ti, previous_run)
    needed = [task.task_id, *task.downstream_task_ids] if task.wait_for_downstream else [task.task_id]
    return all(
        other.state in (SUCCESS, SKIPPED) for name in needed for other in previous_run.instances_of(name)
    )
