"""Where the engine lets a stand-in replace a task's own code. `deferlab.standard.assumptions` does that."""

from typing import Protocol

from deferlab.engine.task_instance import TaskInstance
from deferlab.machine.owner import Owner
from deferlab.sdk.operator import BaseOperator


class StandIns(Protocol):
    """In each method, `task` is the copy of the operator that one execution runs."""

    def replaces(self, ti: TaskInstance) -> bool:
        """Whether it is known before the task starts that its own code will not run."""

    def prepare(self, ti: TaskInstance, task: BaseOperator, *, resuming: bool) -> None:
        """As an execution starts: if so, replace the methods of `task`."""

    def take_over(self, ti: TaskInstance, task: BaseOperator, ending: BaseException | None) -> bool:
        """Once its code has ended: if it reached something unscripted, replace them now and say so."""

    async def wait_for_trigger(self, owner: Owner) -> bool:
        """Wait in place of a trigger that reached something unscripted. False if that must fail instead."""
