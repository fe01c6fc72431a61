"""The assets that Airflow knows, and the events that each has had."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from deferlab.engine.execution.state_store import StateStore
from deferlab.engine.schedules.timetable import Partition
from deferlab.events import AssetUpdate
from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk.definitions.assets import Asset, AssetAlias, AssetNameRef, AssetUriRef, BaseAsset
from deferlab.sdk.exceptions import AirflowRuntimeError
from deferlab.sdk.releases import Release

if TYPE_CHECKING:
    from deferlab.engine.task_instance import TaskInstance


@dataclass(eq=False)
class AssetRow:
    """One asset, however many objects in DAG files name it."""

    asset: Asset
    events: "list[EventRow]" = field(default_factory=list)
    state_store: StateStore = field(default_factory=StateStore)


class EventRow(NamedTuple):
    """One update of an asset."""

    id: int  # counts all events, from 1
    row: AssetRow
    timestamp: datetime
    source: "TaskInstance | None"
    aliases: tuple[str, ...]  # the names of those through which it was sent
    update: AssetUpdate  # as the record shows it
    partition: Partition | None


def assets_among(given: Iterable[object]) -> list[BaseAsset]:
    """Inlets and outlets may also hold objects for lineage, which take no part in scheduling."""
    return [each for each in given if isinstance(each, Asset | AssetAlias | AssetNameRef | AssetUriRef)]


class Catalog:
    """Finds the row for an asset or a reference."""

    def __init__(self, release: Release) -> None:
        self._by_uri_alone = release.assets_are_datasets
        self._rows: dict[tuple[str, str], AssetRow] = {}
        # Of assets that share a name or a URI only the first is active, and can be referred to.
        self._active: dict[BaseAsset, AssetRow] = {}
        self.alias_rows: defaultdict[str, dict[AssetRow, None]] = defaultdict(dict)  # sets that keep order
        self.alias_events: defaultdict[str, list[EventRow]] = defaultdict(list)

    def key(self, asset: Asset) -> tuple[str, str]:
        """What tells it from other assets."""
        return asset.uri if self._by_uri_alone else asset.name, asset.uri

    def add(self, asset: Asset) -> AssetRow:
        """The asset's row, which is made if there is none."""
        key = self.key(asset)
        if key not in self._rows:
            self._rows[key] = AssetRow(asset)
            references = references_to(asset)
            if not any(each in self._active for each in references):
                self._active |= dict.fromkeys(references, self._rows[key])
        return self._rows[key]

    def find(self, given: BaseAsset) -> AssetRow | None:
        """The row of an asset or a reference; None if there is none, and for an alias."""
        return self._rows.get(self.key(given)) if isinstance(given, Asset) else self._active.get(given)

    def require(self, given: BaseAsset) -> AssetRow:
        """`find`, as a task asks for it.

        :raises AirflowRuntimeError: if there is none.
        """
        if row := self.find(given):
            return row
        message = Message("None of the given DAGs defines the asset {asset}.", asset=given.label)
        notes.note("assumed", "unknown-asset", message)  # a file that was not given may
        raise AirflowRuntimeError(message)

    def rows_of(self, given: BaseAsset) -> Iterable[AssetRow]:
        """The rows that it stands for at this moment."""
        if isinstance(given, AssetAlias):
            return self.alias_rows[given.name]
        return [row] if (row := self.find(given)) else []

    def is_active(self, row: AssetRow) -> bool:
        """False if an earlier asset has its name or its URI."""
        return self._by_uri_alone or self._active.get(AssetUriRef(row.asset.uri)) is row


def references_to(asset: Asset) -> tuple[BaseAsset, BaseAsset]:
    """The two ways to refer to it."""
    return AssetNameRef(asset.name), AssetUriRef(asset.uri)
