"""The scheduler's other job: start DAG runs and give them their result."""

from collections import Counter, defaultdict, deque
from typing import TYPE_CHECKING

from deferlab import events
from deferlab.engine.dag_run import DagRun
from deferlab.engine.execution.callbacks import call_back_for_run
from deferlab.engine.transitions import SCHEDULER
from deferlab.sdk.states import FINISHED, SKIPPED, DagRunState

if TYPE_CHECKING:
    from deferlab.engine.deployment import Deployment


class RunQueue:
    def __init__(self, deployment: "Deployment") -> None:
        self._scheduler, self._clock = deployment.scheduler, deployment.clock
        self._queued: defaultdict[str, deque[DagRun]] = defaultdict(deque)
        self._running: Counter[str] = Counter()

    def unfinished(self, dag_id: str) -> int:
        return self._running[dag_id] + len(self._queued[dag_id])

    def enqueue(self, run: DagRun) -> None:
        run.state, run.ended_at = DagRunState.QUEUED, None
        self._queued[run.dag_id].append(run)
        self._scheduler.request_check(run)

    def review(self, run: DagRun) -> None:
        queued, limit = self._queued[run.dag_id], run.dag.dagrun_timeout
        if run.state is DagRunState.RUNNING:
            if not run.unfinished:
                self._finish(run, run.result())
            elif limit and self._clock.now > (run.started_at or 0) + limit.total_seconds():
                self._finish(run, DagRunState.FAILED)
                for ti in run.tis.values():
                    if ti.state not in FINISHED:
                        ti.record(events.EXPIRED, SCHEDULER, "dagrun_timeout")
                        ti.set_state_externally(SKIPPED, SCHEDULER)
        while queued and self._running[run.dag_id] < run.dag.max_active_runs:
            self._start(queued.popleft())

    def _start(self, run: DagRun) -> None:
        run.state, run.started_at = DagRunState.RUNNING, self._clock.now
        self._running[run.dag_id] += 1
        for ti in run.tis.values():
            self._scheduler.request_check(ti)
        self._scheduler.request_check(run)
        if limit := run.dag.dagrun_timeout:
            self._scheduler.request_check(run, int(self._clock.now + limit.total_seconds()) + 1)

    def _finish(self, run: DagRun, state: DagRunState) -> None:
        run.state, run.ended_at = state, self._clock.now
        self._running[run.dag_id] -= 1
        call_back_for_run(run)
        run.deployment.planner.plan_next(run.series)
