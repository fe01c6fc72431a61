"""A DAG run that code can look at, but that the scheduler does not run and the record does not hold."""

from functools import cached_property
from typing import Any

from deferlab.engine.dag_run import DagRun
from deferlab.engine.task_instance import TaskInstance
from deferlab.events import Kind, Value
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.states import SUCCESS, DagRunState

_NO_INDEX: Any = None  # it has no place among the tasks of the record


class DetachedInstance(TaskInstance):
    """A task instance of a `DetachedRun`."""

    state = SUCCESS
    try_number = 1

    def record(self, kind: Kind[Value], actor: str, value: Value) -> None:
        """Drop the event."""


class DetachedRun(DagRun):
    """It stands for a run that is over and succeeded, or gives a sensor the context of a run to come."""

    state = DagRunState.SUCCESS
    is_detached = True
    expansion = None
    unfinished = 0

    def _create_instances(self) -> None:
        """They are made when they are asked for: a sensor may seek hundreds of runs of a large DAG."""
        self.started_at = self.deployment.seconds_to(self.run_after)
        self.ended_at = self.started_at

    def instance_of(self, task: BaseOperator) -> DetachedInstance:
        """A new instance of one task."""
        return DetachedInstance(self, task, _NO_INDEX, task.priority_weight)

    @cached_property
    def tis(self) -> dict[str, TaskInstance]:  # type: ignore[override]
        """An instance of each task that the run's date does not keep out."""
        tasks = (task for task in self.dag.tasks if task.task_id not in self.left_out)
        return {task.task_id: self.instance_of(task) for task in tasks}
