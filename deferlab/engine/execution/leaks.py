"""Mark the tasks that reach state which outlives their processes here, and would not in Airflow."""

from dataclasses import dataclass, field
from typing import Any

from deferlab.engine.task_instance import TaskInstance
from deferlab.machine.isolation.fingerprint import fingerprint
from deferlab.machine.owner import Note
from deferlab.messages import Message


@dataclass
class _Watched:
    value: Any
    kind: str
    before: bytes | None
    users: set[TaskInstance] = field(default_factory=set)


class Leaks:
    """The values that tasks share because they could not be copied, and which tasks can reach each."""

    def __init__(self) -> None:
        self._watched: dict[int, _Watched] = {}

    def watch(self, ti: TaskInstance, value: object, kind: str) -> None:
        """A new process of this task can reach `value`, and has no copy of it."""
        if id(value) not in self._watched:
            self._watched[id(value)] = _Watched(value, kind, fingerprint(value))
        self._watched[id(value)].users.add(ti)

    def mark_changed(self) -> None:
        """When the simulation ends, mark every task that could reach a value which has changed."""
        for watched in self._watched.values():
            if fingerprint(watched.value) != watched.before:
                for ti in watched.users:
                    mark(ti, watched.kind)


def mark(ti: TaskInstance, kind: str) -> None:
    """Note that the task's outcome is only assumed, because it reaches a shared value of the type `kind`."""
    message = Message(
        "This task reaches a {kind} that deferlab cannot copy. Here it keeps its state between"
        " executions; in Airflow it would start afresh.",
        kind=kind,
    )
    ti.worker_log.add_note(Note("assumed", "not-isolated", message))
