"""References to the results of tasks."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from deferlab.messages import Message
from deferlab.sdk.definitions.dependencies import Node
from deferlab.sdk.definitions.sequences import UNSET, ConcatResult, MapResult, ZipResult
from deferlab.sdk.exceptions import XComNotFound
from deferlab.sdk.runtime import Context

if TYPE_CHECKING:
    from deferlab.sdk.operator import BaseOperator

RETURN_VALUE = "return_value"
LengthOf = Callable[[str], int | None]  # by task id: how many items its result has; None if it has none yet


class Reference(Node):
    """A value that exists only once the DAG runs. A task that is given one waits for its `sources`."""

    @property
    def sources(self) -> "list[XComArg]":
        """The results that it is made from."""
        raise NotImplementedError

    @property
    def roots(self) -> "list[BaseOperator]":
        """The tasks that produce it, so that ``>>`` works on a result as on a task."""
        return [source.operator for source in self.sources]

    def resolve(self, context: Context) -> Any:
        """The value, for the task whose context that is."""
        raise NotImplementedError


class XComArg(Reference):
    """A task's future result. Passing it to another task makes that task wait for it."""

    def __init__(self, operator: "BaseOperator", key: str = RETURN_VALUE) -> None:
        self.operator = operator
        self.key = key

    @property
    def sources(self) -> "list[XComArg]":
        """Only itself."""
        return [self]

    def resolve(self, context: Context) -> Any:
        """Pull the value. A missing result gives None; any other missing key raises `XComNotFound`.

        With `multiple_outputs`, every missing key gives None. A mapped task gives a sequence of values.
        """
        value = context["ti"]._pull_argument(self.operator, self.key)
        if value is not UNSET:
            return value
        if self.key == RETURN_VALUE or self.operator.multiple_outputs:
            return None
        raise XComNotFound(
            Message("Task {task} pushed no XCom {key!r}.", task=self.operator.task_id, key=self.key)
        )

    def resolve_lazily(self, context: Context) -> Any:
        """Like `resolve`, for a mapped instance, which reads only its own item of a long list."""
        return context["ti"]._pull_argument(self.operator, self.key, lazily=True)

    def map_length(self, length_of: LengthOf) -> int | None:
        """How many instances a task gets by expanding over it; None if that cannot be told."""
        return length_of(self.operator.task_id)

    def __getitem__(self, key: str) -> "XComArg":
        if not isinstance(key, str):
            raise ValueError(Message("A task's result can be looked into only by a text key."))
        return XComArg(self.operator, key)

    def __iter__(self) -> NoReturn:
        raise TypeError(Message("A task's result does not exist yet while the DAG is being built."))

    def map(self, f: Callable[[Any], Any]) -> "XComArg":
        """The result with `f` applied to each item. `f` runs in the task that is given it."""
        if not callable(f) or hasattr(f, "override"):
            raise ValueError(Message("map takes a plain function, not a task."))
        return DerivedXComArg([self], lambda parts: MapResult(parts[0], f), f)

    def zip(self, *others: "XComArg", fillvalue: Any = UNSET) -> "XComArg":
        """Tuples with one item of each result, as `zip` or, with a `fillvalue`, `zip_longest` gives."""
        return DerivedXComArg([self, *others], lambda parts: ZipResult(parts, fillvalue))

    def concat(self, *others: "XComArg") -> "XComArg":
        """The items of this result, followed by those of the others."""
        return DerivedXComArg([self, *others], ConcatResult)

    def __str__(self) -> str:
        return f"{{{{ task_instance.xcom_pull(task_ids='{self.operator.task_id}', key='{self.key}') }}}}"

    def __repr__(self) -> str:
        return f"XComArg({self.operator!r}, {self.key!r})"


class DerivedXComArg(XComArg):
    """What `map`, `zip` and `concat` give.

    :param combine: makes its value from those of the `parts`.
    :param function: the user's function, if `combine` calls one.
    """

    def __init__(
        self,
        parts: Sequence[XComArg],
        combine: Callable[[list[Any]], Sequence[Any]],
        function: Callable[[Any], Any] | None = None,
    ) -> None:
        check_whole_results(parts[0])
        super().__init__(parts[0].operator)
        self._parts = parts
        self._combine = combine
        self._sources = [source for part in parts for source in part.sources]
        self.functions: list[Any] = [each for part in parts for each in getattr(part, "functions", ())]
        self.functions += [function] if function else []

    @property
    def sources(self) -> list[XComArg]:
        """The results of tasks that its parts are made from."""
        return self._sources

    def resolve(self, context: Context) -> Any:
        """A sequence that computes each item as it is read."""
        return self._combined([part.resolve(context) for part in self._parts])

    def resolve_lazily(self, context: Context) -> Any:
        """The same, with each part read lazily too."""
        return self._combined([part.resolve_lazily(context) for part in self._parts])

    def _combined(self, values: list[Any]) -> Sequence[Any]:
        for value in values:
            if not isinstance(value, Sequence | dict):
                raise ValueError(not_mappable(value))
        return self._combine(values)

    def map_length(self, length_of: LengthOf) -> int | None:
        """The length that it would have with parts of their lengths."""
        lengths = [length for part in self._parts if (length := part.map_length(length_of)) is not None]
        return len(self._combine(list(map(range, lengths)))) if len(lengths) == len(self._parts) else None

    def __repr__(self) -> str:
        return f"XComArg({', '.join(map(repr, self._parts))})"

    __str__ = __repr__


def not_mappable(value: object) -> Message:
    """The error for a value that is neither a list nor a dict."""
    return Message("Only a list or a dict can be mapped over, not {kind}.", kind=type(value).__name__)


def check_whole_results(value: Any) -> None:
    """:raises ValueError: if `value` refers to any XCom but a task's whole result."""
    for source in (source for reference in references(value) for source in reference.sources):
        if source.key != RETURN_VALUE:
            raise ValueError(
                Message("Only a task's whole result can be mapped over, not its key {key!r}.", key=source.key)
            )


def references(value: Any) -> Iterator[Reference]:
    """Every `Reference` in `value`, at any depth of lists, tuples, sets and dicts."""
    if isinstance(value, Reference):
        yield value
    elif isinstance(value, list | tuple | set | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from references(item)
