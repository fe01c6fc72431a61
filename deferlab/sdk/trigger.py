"""Triggers: small pieces of async code that wait in place of a task."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar

from deferlab.sdk.definitions.logger import LoggingMixin
from deferlab.sdk.states import FAILED, SKIPPED, SUCCESS, TaskInstanceState


@dataclass
class TriggerEvent:
    """Resumes the task, whose method gets `payload` as `event`."""

    payload: Any


class BaseTaskEndEvent(TriggerEvent):
    """Ends the task from the triggerer, with no worker."""

    task_instance_state: ClassVar[TaskInstanceState]

    def __init__(self, *, xcoms: dict[str, Any] | None = None) -> None:
        super().__init__(str(self.task_instance_state))
        self.xcoms = xcoms


class TaskSuccessEvent(BaseTaskEndEvent):
    task_instance_state = SUCCESS


class TaskFailedEvent(BaseTaskEndEvent):
    task_instance_state = FAILED


class TaskSkippedEvent(BaseTaskEndEvent):
    task_instance_state = SKIPPED


@dataclass
class StartTriggerArgs:
    """What the scheduler needs to defer a task that has ``start_from_trigger = True``."""

    trigger_cls: str
    next_method: str
    trigger_kwargs: dict[str, Any] | None = None
    next_kwargs: dict[str, Any] | None = None
    timeout: timedelta | None = None


class BaseTrigger(ABC, LoggingMixin):
    """The object that a task passes to ``defer`` never runs: the triggerer builds its own."""

    task_instance: Any = None
    trigger_id: int | None = None

    def __init__(self, **kwargs: Any) -> None:
        super().__init__()

    @abstractmethod
    def serialize(self) -> tuple[str, dict[str, Any]]:
        """The class's import path, and every argument needed to build it again."""

    @abstractmethod
    def run(self) -> AsyncIterator[TriggerEvent]:
        """An async generator: wait with ``await``, yield one event, then return."""

    async def cleanup(self) -> None:
        """Runs however `run` ends, a triggerer's shutdown included, unless the triggerer is killed."""

    async def on_kill(self) -> None:
        """Runs only when the task is taken away from a trigger that is still running."""
