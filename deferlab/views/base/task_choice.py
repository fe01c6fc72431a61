"""Which task a widget about one task shows: the one named, or else the learner's pick from a menu."""

from collections.abc import Sequence

from deferlab.analysis.waiting import waits
from deferlab.engine.task_instance import split_name
from deferlab.messages import DeferlabError, Message, some_of
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator

TaskName = str | tuple[str, str] | None
_LONGEST_MENU = 200


def find_task(dags: Sequence[DAG], name: TaskName) -> BaseOperator:
    """The task with that name; with no name, the first task that waits.

    :raises DeferlabError: if no task has the name, or several do.
    """
    tasks = _waiting_first(dags)
    if not tasks:
        raise DeferlabError(Message("The Dag has no tasks."))
    *dag_id, own = name if isinstance(name, tuple) else (name or "",)
    task_id = split_name(own)[0]
    found = [
        task for task in tasks if not name or (task.task_id == task_id and dag_id in ([], [task.dag_id]))
    ]
    if not found:
        known = some_of(dict.fromkeys(task.task_id for task in tasks), 20)
        raise DeferlabError(
            Message("There is no task {task}. The tasks are: {known}.", task=name, known=known)
        )
    if name and found[1:]:
        raise DeferlabError(Message("Several DAGs have a task {task}: give (dag_id, task_id).", task=name))
    return found[0]


def map_index_in(name: TaskName) -> int | None:
    """The index in a name such as ``wait[1]``; None if it has none."""
    return split_name(name[1] if isinstance(name, tuple) else name or "")[1]


def _waiting_first(dags: Sequence[DAG]) -> list[BaseOperator]:
    tasks = [task for dag in dags for task in dag.tasks]
    return sorted(tasks, key=lambda task: (not waits(task), task.inherits_from_empty_operator))


def menu_of(dags: Sequence[DAG]) -> dict[str, BaseOperator]:
    """By label, the waiting tasks first."""
    tasks = _waiting_first(dags)[:_LONGEST_MENU]
    return {f"{task.dag_id}: {task.task_id}" if dags[1:] else task.task_id: task for task in tasks}
