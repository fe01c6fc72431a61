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
    def __init__(self) -> None:
        self._watched: dict[int, _Watched] = {}

    def watch(self, ti: TaskInstance, value: object, kind: str) -> None:
        """A new process of this task can reach `value`, and has no copy of it."""
        if id(value) not in self._watched:
            self._watched[id(value)] = _Watched(value, kind, fingerprint(value))
        self._watched[id(value)].users.add(ti)

    def mark_changed(self) -> None:
        for watched in self._watched.values():
            if fingerprint(watched.value) != watched.before:
                for ti in watched.users:
                    mark(ti, watched.kind)


def mark(ti: TaskInstance, kind: str) -> None:
    message = Message(
        "This task reaches a {kind} that deferlab cannot copy. Here it keeps its state between"
        " executions; in Airflow it would start afresh.",
        kind=kind,
    )
    ti.worker_log.add_note(Note("assumed", "not-isolated", message))
