"""Copies of a DAG with some arguments changed. The original is never touched."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import TYPE_CHECKING, Any

from deferlab.sdk.config import Config
from deferlab.sdk.definitions.configured import configure_dag, configure_task
from deferlab.sdk.definitions.task_group import TaskGroup

if TYPE_CHECKING:
    from deferlab.sdk.dag import DAG
    from deferlab.sdk.operator import BaseOperator

Change = Callable[["BaseOperator"], "Mapping[str, Any] | BaseOperator"]


def changed(original: "DAG", change: Change, attributes: Mapping[str, Any]) -> "DAG":
    """A copy with these `attributes`. `change` gives each copied task's new attributes, or another task."""
    dag = copy(original)
    vars(dag).update(attributes, task_dict={}, notes=list(original.notes))
    for task in map(copy, original.tasks):
        task._dag = dag
        changes = change(task)
        if isinstance(changes, Mapping):
            vars(task).update(changes)
        else:
            task = changes
        dag.add_task(task)
    dag.task_group_dict = {name: regrouped(group, dag) for name, group in original.task_group_dict.items()}
    return dag


def regrouped(original: TaskGroup, dag: "DAG") -> TaskGroup:
    """A copy of a group, which holds the tasks of the copied `dag`."""
    group = copy(original)
    group.dag = dag
    group.children = {task.task_id: dag.task_dict[task.task_id] for task in original}
    return group


def under_config(original: "DAG", config: Config) -> "DAG":
    """The DAG as it would have been built under these settings: itself, if it was."""
    if original._config == config:
        return original
    dag = changed(original, lambda task: {}, {})
    configure_dag(dag, config)
    for task in dag.tasks:
        for name in ("start_date", "end_date"):  # those from default_args may have been read in another zone
            if name in dag.default_args and vars(task).get(name) is original.default_args[name]:
                setattr(task, name, dag.default_args[name])
        configure_task(task, config)
    return dag
