"""Find what task code could change on its DAG and on the other tasks.

In Airflow such a change stays in the task's own process. Here the DAG is shared, so each process needs its
own copy of those attributes. Most code can change none.
"""

from functools import lru_cache
from typing import Any, NamedTuple

from deferlab.machine.isolation.plaindata import try_freezing
from deferlab.machine.isolation.reach import Place, Reach
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator

_CONTAINERS = (list, dict, set)
_WAYS_TO_TASKS = {
    *("get_task", "task_dict", "tasks", "roots", "leaves", "upstream_list", "downstream_list"),
    *("get_direct_relatives", "get_flat_relatives"),
}
_COPIED_WHEN_CHANGED = {"task_dict", "upstream_task_ids", "downstream_task_ids"}
_MOST_PLACES = 64  # each costs time at every wait of every task


class Exposed(NamedTuple):
    """The attributes of a DAG and its tasks that some code can reach."""

    places: list[Place]  # each process gets its own
    watched: list[dict[str, Any]]  # the attributes of tasks, when they are too many to copy


class DagState:
    """``exposed_to(dag, reach)`` gives what that code can reach, and remembers it for one simulation."""

    def __init__(self) -> None:
        self.exposed_to = lru_cache(maxsize=None)(self._exposed_to)
        self._on_every_task = lru_cache(maxsize=None)(_on_every_task)

    def _exposed_to(self, dag: DAG, reach: Reach) -> Exposed:
        names = frozenset(reach.names)
        assigned = frozenset(reach.attributes)
        named = [each for each in (dag, *reach.shared) if isinstance(each, DAG | BaseOperator)]
        many = len(named) > _MOST_PLACES
        reaches_all = many or names & _WAYS_TO_TASKS
        tasks = self._on_every_task(dag, names, assigned) if reaches_all else Exposed([], [])
        return Exposed([*_places([dag] if many else named, names, assigned), *tasks.places], tasks.watched)


def _on_every_task(dag: DAG, names: frozenset[str], assigned: frozenset[str]) -> Exposed:
    places = _places([*dag.tasks], names, assigned)
    return Exposed(places, []) if len(places) <= _MOST_PLACES else Exposed([], [*map(vars, dag.tasks)])


def _places(
    holders: list[DAG | BaseOperator], names: frozenset[str], assigned: frozenset[str]
) -> list[Place]:
    """The attributes of `holders` that are assigned to, or are containers that the code names."""
    places = []
    for holder in holders:
        attributes = vars(holder)
        containers = {name for name in names & attributes.keys() if type(attributes[name]) in _CONTAINERS}
        data = {name for name in assigned if not hasattr(getattr(type(holder), name, None), "__get__")}
        for name in sorted((containers | data) - _COPIED_WHEN_CHANGED):
            if try_freezing(attributes.get(name)):
                places.append((holder, name))
    return places
