"""The question that every reason answers: one task of one run, at one time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from deferlab.analysis import facts
from deferlab.events import Event
from deferlab.messages import Message
from deferlab.results.record import Span, TaskRun
from deferlab.run import Run
from deferlab.sdk.operator import BaseOperator


class Reason(NamedTuple):
    code: str  # the same in every language
    message: Message


Reasons = Iterator[Reason]


@dataclass(frozen=True)
class Moment:
    run: Run
    task: TaskRun
    at: float

    @cached_property
    def span(self) -> Span:
        return next((span for span in reversed(self.task.spans) if span.start <= self.at), self.task.spans[0])

    @cached_property
    def operator(self) -> BaseOperator:
        return facts.operator_of(self.run, self.task)

    def events(self, kind: str) -> list[Event]:
        return facts.events_until(self.task, kind, self.at)

    def events_of_try(self, kind: str) -> list[Event]:
        return facts.events_of_try(self.task, kind, self.at)

    def states_of(self, tasks: list[TaskRun]) -> str:
        """Names with their states then; those of another DAG carry its id."""
        return facts.listed(
            f"{'' if other.dag_id == self.task.dag_id else f'{other.dag_id}.'}{other.task_id}"
            f" ({other.state_at(self.at)})"
            for other in tasks
        )
