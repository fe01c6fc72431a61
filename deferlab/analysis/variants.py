"""Copies of DAGs with some arguments changed, for sliders and comparisons."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from deferlab.engine.settings import Pool, Settings
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.task_group import TaskGroup
from deferlab.sdk.operator import BaseOperator

Change = Callable[[BaseOperator], Mapping[str, Any] | BaseOperator]
_NO_LIMIT = 10**9


def with_changes(dags: Iterable[DAG], change: Change, **dag_attributes: Any) -> list[DAG]:
    """Copy DAGs, changing their tasks and setting `dag_attributes`. The originals are untouched.

    `change` gets a copy of each task, and returns the attributes to set or a task to take its place.
    """
    return [_changed(dag, change, dag_attributes) for dag in dags]


def without_limits(dags: Iterable[DAG], settings: Settings) -> tuple[list[DAG], Settings]:
    """Copies of the DAGs and settings in which pools, `parallelism` and `max_active_tasks` never fill."""
    unlimited = with_changes(dags, lambda task: {}, max_active_tasks=_NO_LIMIT)
    pools = {task.pool: Pool(-1) for dag in unlimited for task in dag.tasks}
    return unlimited, replace(settings, pools=pools, parallelism=_NO_LIMIT)


def only(original: DAG, tasks: Sequence[BaseOperator], *, in_a_row: bool = False) -> DAG:
    """A copy of a DAG with just these tasks.

    They keep their dependencies on each other, or with `in_a_row` they run in the order given.
    """
    part = copy(original)
    part.task_dict = {task.task_id: task for task in tasks}
    part.task_group_dict = {}
    names = list(part.task_dict)

    def rewire(task: BaseOperator) -> dict[str, set[str]]:
        if in_a_row:
            position = names.index(task.task_id)
            before = set(names[:position][-1:])
            after = set(names[position + 1 :][:1])
        else:
            before, after = (part.task_dict.keys() & task.get_direct_relative_ids(up) for up in (True, False))
        return {"upstream_task_ids": before, "downstream_task_ids": after}

    dag = _changed(part, rewire, {})
    if len(tasks) == len(original.task_dict):
        dag.task_group_dict = {
            name: _regrouped(group, dag) for name, group in original.task_group_dict.items()
        }
    return dag


def _changed(original: DAG, change: Change, attributes: Mapping[str, Any]) -> DAG:
    dag = copy(original)
    vars(dag).update(attributes, task_dict={}, notes=list(original.notes))
    for task in map(copy, original.tasks):
        task._dag = dag
        changes = change(task)
        if isinstance(changes, BaseOperator):
            task = changes
        else:
            vars(task).update(changes)
        dag.add_task(task)
    dag.task_group_dict = {name: _regrouped(group, dag) for name, group in original.task_group_dict.items()}
    return dag


def _regrouped(original: TaskGroup, dag: DAG) -> TaskGroup:
    group = copy(original)
    group.dag = dag
    group.children = [dag.task_dict[task.task_id] for task in original]
    return group
