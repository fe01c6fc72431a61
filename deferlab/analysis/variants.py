"""Copies of DAGs with some arguments changed, for sliders and comparisons."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from deferlab.engine.settings import Pool, Settings
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.copies import Change, changed, regrouped
from deferlab.sdk.operator import BaseOperator

_NO_LIMIT = 10**9


def with_changes(dags: Iterable[DAG], change: Change, **dag_attributes: Any) -> list[DAG]:
    """Copy DAGs, changing their tasks and setting `dag_attributes`. The originals are untouched.

    `change` gets a copy of each task, and returns the attributes to set or a task to take its place.
    """
    return [changed(dag, change, dag_attributes) for dag in dags]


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

    dag = changed(part, rewire, {})
    if len(tasks) == len(original.task_dict):
        dag.task_group_dict = {
            name: regrouped(group, dag) for name, group in original.task_group_dict.items()
        }
    return dag
