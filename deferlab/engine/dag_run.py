"""One run of a DAG, and the result that its tasks give it.

In Airflow this is a row of the ``dag_run`` table, created together with a task instance for each task. A run
has two dates. `run_after` is when it may start. `logical_date` is the date that it stands for, which can be a
whole interval earlier, and is what a sensor in another DAG finds it by.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

from deferlab.engine.execution.runtime_dag_run import RuntimeDagRun
from deferlab.engine.mapping.expansion import Expansion
from deferlab.engine.schedules.task_dates import left_out_of
from deferlab.engine.schedules.timetable import Partition, RunPlan
from deferlab.engine.task_instance import TaskInstance
from deferlab.machine.isolation.plaindata import Shared
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.timezone import coerce_datetime
from deferlab.sdk.runtime import Context
from deferlab.sdk.states import (
    FAILED,
    FINISHED,
    NONE,
    REMOVED,
    UPSTREAM_FAILED,
    DagRunState,
    DagRunType,
    TaskInstanceState,
)

if TYPE_CHECKING:
    from deferlab.engine.assets.catalog import EventRow
    from deferlab.engine.deployment import Deployment
    from deferlab.engine.schedules.planner import Series


class DagRun(Shared):
    """One run of one DAG, with its task instances in `tis`, by task id.

    A mapped task's first instance is under its id too, and the others under ``wait[1]`` and so on.

    Task code never sees this object: its ``context["dag_run"]`` is `for_tasks`.
    """

    state = DagRunState.QUEUED
    trigger_depth = 0  # how many runs led to it, each through a task that triggered the next
    asset_events: "Sequence[EventRow]" = ()  # those that started it, if it is scheduled on assets
    is_only_sought = False  # whether it is simulated only because a sensor depends on it
    is_detached = False  # see `schedules.detached`
    asset_number = 0  # counts the runs that assets started
    started_at: float | None = None
    ended_at: float | None = None
    # The neighbouring runs of the same DAG, in the order of their creation. Only runs with a date count.
    previous: Self | None = None
    next: Self | None = None

    def __init__(
        self, deployment: "Deployment", series: "Series", plan: RunPlan, run_id: str, conf: dict[str, Any]
    ) -> None:
        self.deployment = deployment
        self.series: Series = series
        self.dag: DAG = series.dag
        self.dag_id: str = series.dag.dag_id
        self.run_id: str = run_id
        self.run_type: DagRunType = plan.run_type
        self.conf: dict[str, Any] = conf
        self.partition: Partition | None = plan.partition
        self.run_after: datetime = coerce_datetime(plan.run_after)
        self.logical_date: datetime | None = plan.logical_date and coerce_datetime(plan.logical_date)
        interval_start = plan.interval_start or plan.logical_date
        self.data_interval_start: datetime | None = interval_start and coerce_datetime(interval_start)
        self.data_interval_end: datetime | None = plan.data_interval_end and coerce_datetime(
            plan.data_interval_end
        )
        # Between tasks of equal priority, the older run's goes first.
        self.timestamp: float = (plan.logical_date or plan.run_after).timestamp()
        self.for_tasks: RuntimeDagRun = RuntimeDagRun(self)  # context["dag_run"]
        self.shared_context: Context = {}  # the part of the context that all its tasks have in common
        # The tasks that have no instance in this run.
        self.left_out: frozenset[str] = left_out_of(self.dag, self.logical_date)
        self._create_instances()

    def _create_instances(self) -> None:
        """Make a task instance for each task, and join them as the DAG's arrows do."""
        deployment = self.deployment
        series = self.series
        tasks = (task for task in self.dag.tasks if task.task_id not in self.left_out)
        self.tis: dict[str, TaskInstance] = {
            task.task_id: TaskInstance(self, task, index, series.priorities[task.task_id])
            for index, task in enumerate(tasks, len(deployment.tis))
        }
        deployment.tis += self.tis.values()
        self.unfinished = len(self.tis)  # how many of its tasks have not ended
        self.expansion = Expansion(self, series.mapping_plan) if series.mapping_plan else None
        mapped = self.expansion.rows if self.expansion else {}
        for ti in self.tis.values():
            for name in sorted(ti.task.upstream_task_ids):
                if name not in mapped and name not in self.left_out:
                    ti.upstream.append(self.tis[name])
                    self.tis[name].downstream.append(ti)
        if self.expansion:
            self.expansion.expand_literals()

    def instances_of(self, task_id: str) -> Sequence[TaskInstance]:
        """A task's one instance, or all those of a mapped task, by map index. Empty if it is left out."""
        if task_id in self.left_out:
            return []
        return (self.expansion and self.expansion.rows.get(task_id)) or [self.tis[task_id]]

    def in_order(self) -> list[TaskInstance]:
        """All its task instances, in the order of the DAG file and then by map index."""
        return [
            ti for task_id in self.dag.task_dict if task_id in self.tis for ti in self.instances_of(task_id)
        ]

    def on_task_ended_or_cleared(self, ti: TaskInstance, before: TaskInstanceState) -> None:
        """Update the counts of finished tasks, and have the scheduler check whatever waits for `ti`.

        `before` is the state that it has just left. Both states are final if, say, a person marks a failed
        task as a success.
        """
        scheduler = self.deployment.scheduler
        if before in FINISHED:
            self.unfinished += 1
            for child in ti.downstream:
                child.finished_upstream[before] -= 1
        if ti.state in FINISHED:
            self.unfinished -= 1
            for child in ti.downstream:
                child.finished_upstream[ti.state] += 1
        for child in ti.downstream:
            scheduler.request_check(child)
        if self.expansion:
            self.expansion.on_ended_or_cleared(ti, before)
        if scopes := self.series.setup_scopes:
            for task_id in scopes.waiting_for.get(ti.task.task_id, ()):
                for waiting in self.instances_of(task_id):
                    scheduler.request_check(waiting)
        if self.next and (not self.expansion or self.expansion.is_settled(ti.task.task_id)):
            # In the next run, the same task may depend on the past, or one before it wait for downstream.
            for task in (ti.task, *ti.task.upstream_list):
                if task.depends_on_past or task.wait_for_downstream:
                    for waiting in self.next.instances_of(task.task_id):
                        scheduler.request_check(waiting)
        if not self.unfinished or self.left_out:
            scheduler.request_check(self)

    def states_for(self, ti: TaskInstance, task_ids: Iterable[str]) -> list[TaskInstanceState]:
        """The states of the instances of those tasks on which `ti` depends, leaving out removed ones."""
        expansion = self.expansion
        if not ti.task.is_teardown and not self.left_out.isdisjoint(task_ids := list(task_ids)):
            return [NONE]  # a setup that is left out never ends
        rows = (expansion.relevant(ti, name) if expansion else self.instances_of(name) for name in task_ids)
        return [other.state for instances in rows for other in instances if other.state is not REMOVED]

    def result(self) -> DagRunState:
        """The state that the run ends in, once all its tasks have finished.

        Only the leaves count: the tasks with nothing after them. So a last task with the rule `all_done`
        makes a run succeed even though a task before it failed.
        """
        present = {ti.task.task_id for ti in self.tis.values() if ti.state is not REMOVED} | self.left_out
        leaves = [ti for ti in self.tis.values() if present.isdisjoint(ti.task.downstream_task_ids)]
        if scopes := self.series.setup_scopes:  # a teardown is no leaf
            leaves = [ti for ti in self.tis.values() if ti.task.task_id in scopes.leaf_ids]
        failed = any(leaf.state in (FAILED, UPSTREAM_FAILED) for leaf in leaves)
        return DagRunState.FAILED if failed else DagRunState.SUCCESS
