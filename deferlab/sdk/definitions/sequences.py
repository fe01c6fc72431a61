"""What a task receives in place of a list, when it is given mapped, zipped or joined results."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

UNSET: Any = object()


class LazyXComSequence(Sequence[Any]):
    """The results of a mapped task, by map index. It is no list: it reads each from the database on demand.

    :param stored: the values as the database keeps them.
    :param load: reads one of them.
    """

    def __init__(self, stored: Sequence[Any], load: Callable[[Any], Any]) -> None:
        self._stored = stored
        self._load = load

    def __getitem__(self, index: Any) -> Any:
        found = self._stored[index]
        return list(map(self._load, found)) if isinstance(index, slice) else self._load(found)

    def __len__(self) -> int:
        return len(self._stored)

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, Sequence) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}([{len(self)} item{'s' * (len(self) != 1)}])"


class LazySelectSequence(LazyXComSequence):
    """Airflow 2's name for it."""


class MapResult(Sequence[Any]):
    """The value of ``result.map(function)``. The function runs whenever an item is read."""

    def __init__(self, values: Sequence[Any], function: Callable[[Any], Any]) -> None:
        self._values = values
        self._function = function

    def __getitem__(self, index: Any) -> Any:
        return self._function(self._values[index])

    def __len__(self) -> int:
        return len(self._values)


class ZipResult(Sequence[Any]):
    """The value of ``result.zip(...)``: as long as the shortest part, or with a `fillvalue` the longest."""

    def __init__(self, parts: Sequence[Sequence[Any]], fillvalue: Any) -> None:
        self._parts = parts
        self._fillvalue = fillvalue

    def __getitem__(self, index: Any) -> Any:
        if index >= len(self):
            raise IndexError(index)
        return tuple(self._item(part, index) for part in self._parts)

    def _item(self, part: Sequence[Any], index: int) -> Any:
        try:
            return part[index]
        except LookupError:
            return self._fillvalue

    def __len__(self) -> int:
        return (min if self._fillvalue is UNSET else max)(map(len, self._parts))


class ConcatResult(Sequence[Any]):
    """The value of ``result.concat(...)``. A dict contributes its keys."""

    def __init__(self, parts: Sequence[Sequence[Any]]) -> None:
        self._parts = parts

    def __getitem__(self, index: Any) -> Any:
        left = range(len(self))[index]
        for part in self._parts:
            if left < len(part):
                return next(islice(part, left, None)) if isinstance(part, dict) else part[left]
            left -= len(part)
        raise IndexError(index)

    def __len__(self) -> int:
        return sum(map(len, self._parts))
