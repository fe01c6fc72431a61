"""References to the results of tasks."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk.definitions.dependencies import Node
from deferlab.sdk.exceptions import XComNotFound

if TYPE_CHECKING:
    from deferlab.sdk.operator import BaseOperator

RETURN_VALUE = "return_value"
_UNSET: Any = object()


class XComArg(Node):
    """A task's future result. Passing it to another task makes that task wait for it."""

    def __init__(self, operator: "BaseOperator", key: str = RETURN_VALUE) -> None:
        self.operator = operator
        self.key = key

    @property
    def roots(self) -> "list[BaseOperator]":
        """The task that produces the result, so that ``>>`` works on a result as on a task."""
        return [self.operator]

    def resolve(self, context: dict[str, Any]) -> Any:
        """Pull the value. A missing result gives None; any other missing key raises `XComNotFound`.

        With `multiple_outputs`, every missing key gives None.
        """
        value = context["ti"].xcom_pull(self.operator.task_id, key=self.key, default=_UNSET, map_indexes=-1)
        if value is not _UNSET:
            return value
        if self.key == RETURN_VALUE or self.operator.multiple_outputs:
            return None
        raise XComNotFound(
            Message("Task {task} pushed no XCom {key!r}.", task=self.operator.task_id, key=self.key)
        )

    def __getitem__(self, key: str) -> "XComArg":
        if not isinstance(key, str):
            raise ValueError(Message("A task's result can be looked into only by a text key."))
        return XComArg(self.operator, key)

    def __iter__(self) -> NoReturn:
        raise TypeError(Message("A task's result does not exist yet while the DAG is being built."))

    def map(self, *args: object, **kwargs: object) -> NoReturn:
        """Raises `Unsupported`: dynamic task mapping is not simulated."""
        notes.refuse("dynamic task mapping (map, zip, concat)")

    zip = concat = map

    def __str__(self) -> str:
        return f"{{{{ task_instance.xcom_pull(task_ids='{self.operator.task_id}', key='{self.key}') }}}}"

    def __repr__(self) -> str:
        return f"XComArg({self.operator!r}, {self.key!r})"


def references(value: Any) -> Iterator[XComArg]:
    """Every `XComArg` in `value`, at any depth of lists, tuples, sets and dicts."""
    if isinstance(value, XComArg):
        yield value
    elif isinstance(value, list | tuple | set | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from references(item)
