"""Copy a large dict one entry at a time, for code that only looks entries up.

A thousand tasks that each read one entry of a shared dict would otherwise copy a million entries.
"""

from collections.abc import Iterator
from typing import Any

from deferlab.machine.isolation.plaindata import ATOMS, Frozen, try_freezing

_FEWEST_ENTRIES = 32


class Table:
    """A dict whose entries have nothing changeable in common, each frozen by itself."""

    def __init__(self, original: dict[Any, Any], entries: dict[Any, Frozen]) -> None:
        self.original = original
        self.entries = entries
        held = {id(each): each for entry in entries.values() for each in entry.references}
        self.references = [each for each in held.values() if type(each) not in ATOMS]


class Tables:
    """The tables that one simulation has met."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[object, Table | None]] = {}  # holding the dict keeps its id in use
        self._owners: dict[int, tuple[int, Any]] = {}  # by a changeable object: its dict's id, and its key

    def of(self, value: Any) -> Table | None:
        """None for anything but a large dict whose entries can be copied apart."""
        if type(value) is not dict or len(value) < _FEWEST_ENTRIES:
            return None
        if id(value) not in self._known:
            self._known[id(value)] = (value, self._split(value))
        return self._known[id(value)][1]

    def _split(self, value: dict[Any, Any]) -> Table | None:
        entries = {}
        owners: dict[int, tuple[int, Any]] = {}
        for key, entry in value.items():
            frozen = try_freezing(entry) if type(key) in ATOMS else None
            if not frozen or any(part in owners or part in self._owners for part in frozen.copied):
                return None
            entries[key] = frozen
            owners |= dict.fromkeys(frozen.copied, (id(value), key))
        self._owners |= owners
        return Table(value, entries)

    def entries_in(self, frozen: Frozen) -> list[tuple[int, Any]]:
        """The entries of which `frozen` holds a part, each as its dict's id and its key."""
        return [self._owners[part] for part in frozen.copied if part in self._owners]


class Lookup:
    """One process's copy of a `Table`. `copies` are the entries that it has already."""

    def __init__(self, table: Table, copies: dict[Any, Any]) -> None:
        self._entries = table.entries
        self._copies = copies
        self._is_whole = False

    def __contains__(self, key: object) -> bool:
        return key in (self._copies if self._is_whole else self._entries)

    def __getitem__(self, key: Any) -> Any:
        if key not in self._copies and not self._is_whole:
            self._copies[key] = self._entries[key].thaw()
        return self._copies[key]

    def get(self, key: Any, default: Any = None, /) -> Any:
        """As `dict.get`."""
        return self[key] if key in self else default  # noqa: SIM401 - this is `get`

    def whole(self) -> dict[Any, Any]:
        """The process's copy as a real dict, for code that turns out to do more than look up."""
        if not self._is_whole:
            self._copies = {key: self[key] for key in self._entries}
            self._is_whole = True
        return self._copies

    # A module that is imported during the task runs before its code has been read.

    def __getattr__(self, name: str) -> Any:
        return getattr(self.whole(), name)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.whole())

    def __len__(self) -> int:
        return len(self.whole())
