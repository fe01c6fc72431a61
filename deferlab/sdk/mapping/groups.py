"""Mapped task groups. Every task in one gets an instance for each item, and each item runs on by itself."""

from typing import Any

from deferlab.machine import notes
from deferlab.machine.isolation.plaindata import Frozen
from deferlab.messages import Message
from deferlab.sdk.definitions.task_group import TaskGroup
from deferlab.sdk.definitions.xcom_arg import Reference, XComArg
from deferlab.sdk.mapping import inputs
from deferlab.sdk.runtime import Context
from deferlab.sdk.states import TriggerRule


class MappedTaskGroup(TaskGroup):
    """The group that ``@task_group`` makes for `expand` and `expand_kwargs`."""

    def __init__(self, expand_input: inputs.ExpandInput, **options: Any) -> None:
        super().__init__(**options)
        if self.mapped_group:
            notes.refuse("a mapped task group inside another (expand)")
        self.mapped_group = self
        self.expand_input = expand_input

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        if exception[0] is None:
            if any(task.trigger_rule == TriggerRule.ALWAYS for task in self):
                raise ValueError(rule_always())
            self.set_upstream(inputs.results_in(self.expand_input))


def rule_always() -> Message:
    """The error for a task that would start before it is known what it expands over."""
    return Message("The trigger rule always is not allowed in a mapped group, or in mapping over a result.")


class MappedArgument(Reference):
    """An argument of a mapped group's function. It gets its value only in a task's templated fields."""

    def __init__(self, expand_input: inputs.ExpandInput, name: str) -> None:
        self._input = expand_input
        self._name = name

    @property
    def sources(self) -> list[XComArg]:
        """The results that the group expands over."""
        return inputs.results_in(self._input)

    def resolve(self, context: Context) -> Any:
        """The running instance's own copy of its item."""
        return Frozen(inputs.arguments_of(self._input, context)[0][self._name]).thaw()

    def __repr__(self) -> str:
        return f"MappedArgument({self._name!r})"
