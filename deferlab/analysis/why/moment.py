"""One task of one run at one time: what each part of `why` is asked about."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from deferlab.analysis import facts
from deferlab.events import Event, Kind, Value
from deferlab.messages import Message
from deferlab.results.record import Span, TaskRun
from deferlab.run import Run
from deferlab.sdk.operator import BaseOperator


class Reason(NamedTuple):
    """One sentence of an explanation."""

    code: str  # the same in every language
    message: Message


Reasons = Iterator[Reason]


@dataclass(frozen=True)
class Moment:
    """A task instance as it was `at` seconds from the start. Later events are left out."""

    run: Run
    task: TaskRun
    at: float

    @cached_property
    def span(self) -> Span:
        """The state that the task is in, with its start and end."""
        return next((span for span in reversed(self.task.spans) if span.start <= self.at), self.task.spans[0])

    @cached_property
    def operator(self) -> BaseOperator:
        """The task's operator, for reading its arguments."""
        return facts.operator_of(self.run, self.task)

    def events(self, kind: Kind[Value]) -> list[Event[Value]]:
        """The task's events of one kind so far."""
        return facts.events_until(self.task, kind, self.at)

    def events_of_try(self, kind: Kind[Value]) -> list[Event[Value]]:
        """The task's events of one kind so far, in its current try."""
        return facts.events_of_try(self.task, kind, self.at)

    def states_of(self, tasks: list[TaskRun]) -> str:
        """List tasks with their states at this moment. A task of another DAG gets that DAG's id in front."""
        return facts.listed(
            f"{'' if other.dag_id == self.task.dag_id else f'{other.dag_id}.'}{other.name}"
            f" ({other.state_at(self.at)})"
            for other in tasks
        )
