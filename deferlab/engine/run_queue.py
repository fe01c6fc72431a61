"""The scheduler's other job: start DAG runs, and give them their result.

A new run is `queued` until its DAG has fewer than `max_active_runs` running. It then stays `running` until
all its tasks have finished or `dagrun_timeout` has passed. A deferred or rescheduled task frees its worker
slot, but its run is still running, so a long wait can hold up the runs that follow.
"""

from collections import Counter, defaultdict, deque
from typing import TYPE_CHECKING

from deferlab import events
from deferlab.engine.dag_run import DagRun
from deferlab.engine.execution.callbacks import run_dag_callbacks
from deferlab.engine.schedules.task_dates import deadlock_note, is_deadlocked
from deferlab.engine.transitions import SCHEDULER
from deferlab.sdk.states import FINISHED, SKIPPED, DagRunState

if TYPE_CHECKING:
    from deferlab.engine.deployment import Deployment


class RunQueue:
    """The queued runs of each DAG, first come first served, and how many are running."""

    def __init__(self, deployment: "Deployment") -> None:
        self._scheduler = deployment.scheduler
        self._clock = deployment.clock
        self._queued: defaultdict[str, deque[DagRun]] = defaultdict(deque)
        self._running: Counter[str] = Counter()

    def unfinished(self, dag_id: str) -> int:
        """How many runs of that DAG are queued or running."""
        return self._running[dag_id] + len(self._queued[dag_id])

    def enqueue(self, run: DagRun) -> None:
        """Queue a new run, or one that had finished and has had a task cleared or marked."""
        run.state = DagRunState.QUEUED
        run.ended_at = None
        self._queued[run.dag_id].append(run)
        self._scheduler.request_check(run)

    def review(self, run: DagRun) -> None:
        """Finish the run if it is done or out of time, then start the queued runs that there is room for.

        `dagrun_timeout` fails the run, but skips its unfinished tasks. So none of them is retried, and none
        calls its `on_failure_callback`.
        """
        queued = self._queued[run.dag_id]
        timeout = run.dag.dagrun_timeout
        if run.state is DagRunState.RUNNING:
            if not run.unfinished:
                state = run.result()
                self._finish(run, state, "success" if state is DagRunState.SUCCESS else "task_failure")
            elif timeout and self._clock.now > (run.started_at or 0) + timeout.total_seconds():
                self._finish(run, DagRunState.FAILED, "timed_out")
                for ti in run.tis.values():
                    if ti.state not in FINISHED:
                        ti.record(events.EXPIRED, SCHEDULER, "dagrun_timeout")
                        ti.set_state_externally(SKIPPED, SCHEDULER)
        while queued and self._running[run.dag_id] < run.dag.max_active_runs:
            self._start(queued.popleft())

    def fail_if_deadlocked(self, run: DagRun) -> None:
        """Fail a run whose remaining tasks all wait for one that its dates keep out. They keep no state."""
        if run.state is DagRunState.RUNNING and is_deadlocked(run):
            run.deployment.notes.append(deadlock_note(run))
            self._finish(run, DagRunState.FAILED, "all_tasks_deadlocked")
            self._scheduler.request_check(run)  # a queued run may start now

    def _start(self, run: DagRun) -> None:
        """Let the run's tasks begin, and arrange a check for just after `dagrun_timeout`."""
        run.state = DagRunState.RUNNING
        run.started_at = self._clock.now
        self._running[run.dag_id] += 1
        for ti in run.tis.values():
            self._scheduler.request_check(ti)
        self._scheduler.request_check(run)  # a DAG with no tasks is finished already
        if timeout := run.dag.dagrun_timeout:
            self._scheduler.request_check(run, int(self._clock.now + timeout.total_seconds()) + 1)

    def _finish(self, run: DagRun, state: DagRunState, reason: str) -> None:
        """End the run. That may leave room under `max_active_runs` to plan another."""
        run.state = state
        run.ended_at = self._clock.now
        self._running[run.dag_id] -= 1
        run_dag_callbacks(run, reason)
        run.deployment.planner.plan_next(run.series)
        run.deployment.assets.review(run.dag_id)
