"""One run of a DAG, and the result that its tasks give it."""

from typing import TYPE_CHECKING, Any, Self

from deferlab.engine.execution.runtime_dag_run import RuntimeDagRun
from deferlab.engine.schedules.timetable import RunPlan
from deferlab.engine.task_instance import TaskInstance
from deferlab.machine.isolation.plaindata import Shared
from deferlab.sdk.definitions.timezone import coerce_datetime
from deferlab.sdk.runtime import Context
from deferlab.sdk.states import FAILED, FINISHED, REMOVED, UPSTREAM_FAILED, DagRunState, TaskInstanceState

if TYPE_CHECKING:
    from deferlab.engine.deployment import Deployment
    from deferlab.engine.schedules.planner import Series


class DagRun(Shared):
    state = DagRunState.QUEUED
    started_at: float | None = None
    ended_at: float | None = None
    previous: Self | None = None
    next: Self | None = None

    def __init__(
        self, deployment: "Deployment", series: "Series", plan: RunPlan, run_id: str, conf: dict[str, Any]
    ) -> None:
        self.deployment = deployment
        self.series = series
        self.dag = series.dag
        self.dag_id = series.dag.dag_id
        self.run_id = run_id
        self.run_type = plan.run_type
        self.conf = conf
        self.run_after = coerce_datetime(plan.run_after)
        self.logical_date = plan.logical_date and coerce_datetime(plan.logical_date)
        interval_start = plan.interval_start or plan.logical_date
        self.data_interval_start = interval_start and coerce_datetime(interval_start)
        self.data_interval_end = plan.data_interval_end and coerce_datetime(plan.data_interval_end)
        # Between tasks of equal priority, the older run's goes first.
        self.timestamp = (plan.logical_date or plan.run_after).timestamp()
        self.for_tasks = RuntimeDagRun(self)  # context["dag_run"]
        self.shared_context: Context = {}  # the part of the context that all its tasks have in common
        self.tis = {
            task.task_id: TaskInstance(self, task, index, series.priorities[task.task_id])
            for index, task in enumerate(self.dag.tasks, len(deployment.tis))
        }
        deployment.tis += self.tis.values()
        for ti in self.tis.values():
            for name in sorted(ti.task.upstream_task_ids):
                ti.upstream.append(self.tis[name])
                self.tis[name].downstream.append(ti)
        self.unfinished = len(self.tis)

    def notice(self, ti: TaskInstance, before: TaskInstanceState) -> None:
        """A task has ended, or been cleared. Tell the scheduler whom that affects, so it need not search."""
        self.unfinished += (before in FINISHED) - (ti.state in FINISHED)
        scheduler = self.deployment.scheduler
        for child in ti.downstream:
            child.finished_upstream[before] -= before in FINISHED
            child.finished_upstream[ti.state] += ti.state in FINISHED
            scheduler.request_check(child)
        if self.next:
            for waiting in (self.next.tis[other.task.task_id] for other in (ti, *ti.upstream)):
                if waiting.task.depends_on_past or waiting.task.wait_for_downstream:
                    scheduler.request_check(waiting)
        if not self.unfinished:
            scheduler.request_check(self)

    def result(self) -> DagRunState:
        """Only the leaves count, so a leaf that runs whatever happens hides a failure above it."""
        leaves = [ti for ti in self.tis.values() if all(child.state is REMOVED for child in ti.downstream)]
        failed = any(leaf.state in (FAILED, UPSTREAM_FAILED) for leaf in leaves)
        return DagRunState.FAILED if failed else DagRunState.SUCCESS
