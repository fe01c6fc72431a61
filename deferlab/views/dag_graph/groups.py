"""Which tasks share a box in the DAG graph."""

from collections.abc import Callable, Hashable, Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

from deferlab.messages import DeferlabError, Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator

_READABLE_BOXES = 24
MOST_BOXES = 150
MOST_ARROWS = 400


class TooLarge(DeferlabError):
    """The graph would be slow to lay out, and unreadable."""


class Graph(NamedTuple):
    """One DAG: the tasks in each box, and arrows as pairs of indexes into `boxes`."""

    dag_id: str
    boxes: list[list[BaseOperator]]
    arrows: list[tuple[int, int]]


def grouped(dags: Sequence[DAG]) -> list[Graph]:
    """A graph for each DAG that has tasks.

    :raises TooLarge: if they have more than `MOST_BOXES` boxes or `MOST_ARROWS` arrows in all.
    """
    graphs = [_graph(dag) for dag in dags if dag.tasks]
    boxes = sum(len(graph.boxes) for graph in graphs)
    arrows = sum(len(graph.arrows) for graph in graphs)
    if boxes > MOST_BOXES or arrows > MOST_ARROWS:
        raise TooLarge(
            Message(
                "Even with alike tasks grouped, the graph has {boxes} boxes and {arrows} arrows."
                " The limit is {most_boxes} and {most_arrows}; the timeline can show more.",
                boxes=boxes,
                arrows=arrows,
                most_boxes=MOST_BOXES,
                most_arrows=MOST_ARROWS,
            )
        )
    return graphs


def _graph(dag: DAG) -> Graph:
    """Group as little as possible: not at all, or else tasks with the same neighbours, or else by depth."""
    depths: dict[str, int] = {}
    parents = {task.task_id: task.upstream_task_ids for task in dag.tasks}
    for name in TopologicalSorter(parents).static_order():
        depths[name] = 1 + max((depths[parent] for parent in parents[name]), default=0)
    keys: list[Callable[[BaseOperator], Hashable]] = [
        lambda task: task.task_id,
        lambda task: (task.task_type, frozenset(task.upstream_task_ids), frozenset(task.downstream_task_ids)),
        lambda task: (task.task_type, depths[task.task_id]),
    ]
    for key in keys:
        boxes: dict[Hashable, list[BaseOperator]] = {}
        for task in dag.tasks:
            boxes.setdefault(key(task), []).append(task)
        if len(boxes) <= _READABLE_BOXES:
            break
    box_of = {task.task_id: number for number, box in enumerate(boxes.values()) for task in box}
    arrows = {(box_of[parent], box_of[name]) for name in parents for parent in parents[name]}
    return Graph(dag.dag_id, list(boxes.values()), sorted(arrows))
