"""Decide which tasks get a lane of their own and which share one, and what each is called."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import takewhile
from typing import NamedTuple

from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.views.svg.states import ASSUMED_MARK

FEW = 12
_MOST_LANES = 40
_SMALLEST_GROUP = 4


class Lane(NamedTuple):
    """One row of the timeline: a task, or several similar ones."""

    name: str
    tasks: Sequence[TaskRun]


def task_names(run: Run) -> list[str]:
    """By index: the task id, with its DAG or the number of its run where those tell tasks apart."""
    owners = Counter(task_id for _dag, task_id in {(task.dag_id, task.task_id) for task in run.tasks})
    runs = Counter(dag_run.dag_id for dag_run in run.runs)
    seen: Counter[str] = Counter()
    names = []
    for dag_run in run.runs:
        seen[dag_run.dag_id] += 1
        which = f" #{seen[dag_run.dag_id]}" if runs[dag_run.dag_id] > 1 else ""
        for task in dag_run.tasks.values():
            mark = f"{ASSUMED_MARK} " * task.assumed
            names.append(mark + f"{task.dag_id}." * (owners[task.task_id] > 1) + task.name + which)
    return names


def _family(task: TaskRun) -> Hashable:
    return task.dag_id, task.assumed, re.sub(r"\d+", "*", task.name)


# From the finest grouping to the coarsest.
_KEYS: list[Callable[[TaskRun], Hashable]] = [
    _family,
    lambda task: (task.dag_id, task.assumed, task.operator),
    lambda task: (task.assumed, task.operator),
    lambda task: task.assumed,
]


def lanes(run: Run, names: Sequence[str]) -> list[Lane]:
    """A lane for each of a few tasks, or for each group of many. `names` come from `task_names`."""
    groups: list[list[TaskRun]] = [[task] for task in run.tasks]
    for key in _KEYS if len(groups) > FEW else ():
        alike: dict[Hashable, list[TaskRun]] = {}
        for task in run.tasks:
            alike.setdefault(key(task), []).append(task)
        groups = [part for tasks in alike.values() for part in _split(tasks)]
        if len(groups) <= _MOST_LANES:
            break
    return [Lane(_name(tasks, names), tasks) for tasks in groups]


def _split(tasks: list[TaskRun]) -> list[list[TaskRun]]:
    """Give tasks with a rare final state their own lanes, so one failure among thousands still shows."""
    endings = Counter(task.state for task in tasks)
    usual = [task for task in tasks if endings[task.state] >= _SMALLEST_GROUP]
    odd = [[task] for task in tasks if endings[task.state] < _SMALLEST_GROUP]
    return [usual, *odd] if usual else odd


def _name(tasks: Sequence[TaskRun], names: Sequence[str]) -> str:
    if len(tasks) == 1:
        return names[tasks[0].index]
    patterns = {re.sub(r"\d+", "*", names[task.index]) for task in tasks}
    stem = common_start([names[task.index] for task in tasks])
    if len(patterns) == 1:
        return stem.removesuffix(" #") if stem.endswith(" #") else patterns.pop()
    operators = {task.operator for task in tasks}
    return f"{ASSUMED_MARK} " * tasks[0].assumed + operators.pop() if len(operators) == 1 else f"{stem}*"


def common_start(names: Sequence[str]) -> str:
    """The longest prefix of all the names."""
    pairs = zip(min(names), max(names), strict=False)
    return "".join(letter for letter, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
