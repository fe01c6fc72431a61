"""Give each process its own copy of the user's plain data, as a real new process would have."""

from collections.abc import Iterable, Iterator, Mapping
from inspect import getattr_static
from types import FunctionType, MethodType, ModuleType
from typing import Any

from deferlab.machine.isolation.plaindata import (
    ATOMS,
    REPLACEMENTS,
    Frozen,
    is_foreign,
    is_plain,
    try_freezing,
)
from deferlab.machine.isolation.reach import Place, Reach, Survey, read_place, write_place
from deferlab.machine.isolation.tables import Lookup, Table, Tables

_CODE = (FunctionType, MethodType, type, ModuleType, Iterator)


def _is_tuple_of_atoms(value: object) -> bool:
    return type(value) is tuple and ATOMS.issuperset(map(type, value))


def _is_decorated(value: object) -> bool:
    return callable(value) and getattr_static(value, "__wrapped__", None) is not None


class Memory:
    """One process's values for the places that its code can change."""

    def __init__(self) -> None:
        self.places: dict[tuple[int, str], Place] = {}
        self._values: dict[tuple[int, str], Any] = {}

    def swap(self) -> None:
        """Exchange these values with those in place; a second call undoes the first."""
        values = self._values
        for key, place in self.places.items():
            value = values[key]
            values[key] = read_place(place)
            if value is not values[key]:
                write_place(place, value)

    def add(self, key: tuple[int, str], place: Place, value: object) -> None:
        """Make a place this process's own. `value` is what the next `swap` puts there."""
        if key not in self.places:
            self.places[key] = place
            self._values[key] = value
        elif type(self._values[key]) is Lookup:  # more code has come, which may need the dict itself
            self._values[key] = self._values[key].whole()

    def assign(self, key: tuple[int, str], place: Place, value: object) -> None:
        """While this memory is swapped in: put a value in a place, for this process alone."""
        self.add(key, place, read_place(place))
        write_place(place, value)

    def add_copy(self, holder: object, name: str) -> None:
        """While this memory is not swapped in: give it its own value for an attribute."""
        self.add((id(holder), name), (holder, name), Frozen(read_place((holder, name))).thaw())


class Snapshot:
    """An object's attributes and the data its code reaches, as they are now.

    `reaches` is a cache to share between the snapshots of one simulation.
    Attributes in `keep` are not copied. `also` holds more code that the object runs.
    With a `survey`, also shared, a large dict that the code only looks into is copied entry by entry.
    """

    reach: Reach

    def __init__(
        self,
        kind: type,
        attributes: Mapping[str, Any],
        reaches: dict[tuple[int, ...], Any],
        keep: tuple[str, ...] = (),
        also: Iterable[Any] = (),
        survey: Survey | None = None,
    ) -> None:
        self._constants = dict(attributes)
        own = {
            name: value
            for name, value in attributes.items()
            if type(value) not in ATOMS and name not in keep and not _is_tuple_of_atoms(value)
        }
        changeable = {
            name: value for name, value in own.items() if is_plain(value) or id(value) in REPLACEMENTS
        }
        roots = [kind, *also, *(value for name, value in own.items() if name not in changeable)]
        uncopied = []
        if changeable:
            if not (frozen := try_freezing(changeable)):
                uncopied = [changeable.pop(name) for name in [*changeable] if not try_freezing(own[name])]
            roots += (frozen or Frozen(changeable)).references
        held = [root for root in roots if is_foreign(root)]
        roots = [root for root in roots if isinstance(root, _CODE) or _is_decorated(root)] + uncopied
        key = tuple(map(id, roots))
        if key not in reaches:
            reach = Reach(roots, survey)
            reaches[key] = (roots, reach, reach.changeable())
        _, self.reach, self._places = reaches[key]
        self.foreign = [*self.reach.foreign, *held]
        tables = survey.tables if survey else None
        self._frozen = self._freeze(changeable, tables) if changeable or self._places else None

    def _freeze(self, changeable: dict[str, Any], tables: Tables | None) -> Frozen:
        """One pickle for all that may have parts in common, so that the copies have them in common too."""
        values = {key: read_place(place) for key, place in self._places.items()}
        self._tables: dict[tuple[int, str], Table] = {}
        for key, value in values.items():
            only_looked_into = key[1] not in self.reach.whole and key[1] not in self.reach.assigned
            if only_looked_into and tables and (table := tables.of(value)):
                self._tables[key] = table
        others = [None if key in self._tables else value for key, value in values.items()]
        entries: dict[int, dict[Any, Any]] = {id(table.original): {} for table in self._tables.values()}
        frozen = Frozen((changeable, others, entries))
        if not (tables and entries):
            return frozen
        if not entries.keys().isdisjoint(frozen.copied):  # the dict itself is held elsewhere
            return self._freeze(changeable, None)
        originals = {id(table.original): table.original for table in self._tables.values()}
        for owner, name in tables.entries_in(frozen):
            if owner in entries:
                entries[owner][name] = originals[owner][name]
        return Frozen((changeable, others, entries)) if any(entries.values()) else frozen

    def restore(self, memory: Memory) -> dict[str, Any]:
        """Put fresh copies in `memory`, which must not be swapped in, and return fresh attributes."""
        attributes = self._constants.copy()
        if self._frozen:
            changeable, values, entries = self._frozen.thaw()
            lookups = {
                id(one.original): Lookup(one, entries[id(one.original)]) for one in self._tables.values()
            }
            attributes.update(changeable)
            for (key, place), value in zip(self._places.items(), values, strict=True):
                table = self._tables.get(key)
                memory.add(key, place, lookups[id(table.original)] if table else value)
        return attributes
