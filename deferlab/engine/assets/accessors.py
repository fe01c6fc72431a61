"""What task code sees of assets: `outlet_events`, `inlet_events`, `triggering_asset_events` and stores."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from deferlab.engine.assets.catalog import AssetRow, Catalog, EventRow, assets_among
from deferlab.engine.execution import serialization
from deferlab.engine.execution.state_store import StateStore
from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions import timezone
from deferlab.sdk.definitions.assets import Asset, AssetAlias, AssetRef, BaseAsset, Dataset
from deferlab.sdk.definitions.xcom_arg import RETURN_VALUE
from deferlab.sdk.exceptions import AirflowRuntimeError

if TYPE_CHECKING:
    from deferlab.engine.task_instance import TaskInstance


_LONGEST_PARTITION_KEY = 250


def checked_partition_key(key: str) -> str:
    """:raises ValueError: if Airflow would not take it."""
    if not key.strip() or len(key) > _LONGEST_PARTITION_KEY:
        raise ValueError(Message("A partition key needs 1 to 250 characters, not {key!r}.", key=key))
    return key


def _wrong_key(key: object) -> TypeError:
    return TypeError(Message("Give an asset or an alias as the key, not {kind}.", kind=type(key).__name__))


class _SourceTask:
    """``event.source_task_instance``."""

    def __init__(self, ti: "TaskInstance") -> None:
        self._ti = ti
        self.dag_run = ti.run.for_tasks
        self.dag_id = ti.run.dag_id
        self.run_id = ti.run.run_id
        self.task_id = ti.task.task_id
        self.map_index = ti.map_index

    def xcom_pull(self, task_ids: str | None = None, *, key: str = RETURN_VALUE, default: Any = None) -> Any:
        """One of that task's XComs."""
        ti = self._ti.run.tis[task_ids] if task_ids else self._ti
        stored = ti.xcoms.get(key)
        return default if stored is None else serialization.load_in_database_order(stored, runtime.release())


class AssetEvent:
    """A reader's own copy of an event, with the attributes of both releases."""

    def __init__(self, event: EventRow) -> None:
        source = event.source and _SourceTask(event.source)
        self.id = event.id
        self.timestamp = event.timestamp
        self.extra = deepcopy(event.update.extra)
        self.partition_key = event.update.partition_key
        self.asset = event.row.asset
        self.source_aliases = [AssetAlias(name) for name in event.aliases]
        self.source_task_instance = source
        self.source_dag_run = source and source.dag_run
        self.source_dag_id = source and source.dag_id
        self.source_run_id = source and source.run_id
        self.source_task_id = source and source.task_id
        self.source_map_index = source.map_index if source else -1
        if runtime.release().assets_are_datasets:
            self.dataset = self.asset
            self.uri = self.asset.uri

    def model_dump(self, mode: str = "python") -> dict[str, Any]:
        """The event as plain data."""
        sources = ("source_task_id", "source_dag_id", "source_run_id", "source_map_index", "partition_key")
        return {
            "id": self.id,
            "timestamp": self.timestamp.isoformat().replace("+00:00", "Z")
            if mode == "json"
            else self.timestamp,
            "extra": self.extra,
            "asset": {name: getattr(self.asset, name) for name in ("name", "uri", "group", "extra")},
        } | {name: getattr(self, name) for name in sources}

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name == "created_dagruns":
                notes.refuse(f"AssetEvent.{name}")
            raise AttributeError(name)

    def __repr__(self) -> str:
        return f"AssetEvent(asset={self.asset.name!r}, extra={self.extra!r}, timestamp={self.timestamp})"


class _ByAsset(Mapping[Any, Any]):
    """A mapping whose keys are assets or aliases. A reference finds the asset that it refers to."""

    _catalog: Catalog

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("for_asset") and runtime.release().assets_are_datasets:
            raise AttributeError(name)
        return super().__getattribute__(name)

    def for_asset(self, *, name: str = "", uri: str = "") -> Any:
        """The entry for an asset, in Airflow 3. A template has no other way to name one."""
        return self[Asset(name, uri) if name and uri else Asset.ref(name=name, uri=uri)]

    def for_asset_alias(self, *, name: str) -> Any:
        """The entry for an alias."""
        return self[AssetAlias(name)]

    def _resolved(self, key: object) -> Asset | AssetAlias:
        if isinstance(key, str) and runtime.release().assets_are_datasets:
            return AssetAlias(key) if key in self._catalog.alias_rows else Dataset(key)
        if isinstance(key, AssetRef):
            return self._catalog.require(key).asset
        if not isinstance(key, Asset | AssetAlias):
            raise _wrong_key(key)
        return key


@dataclass
class OutletEvent:
    """What a task has to say about one outlet. It is sent only if this very execution succeeds."""

    _events: "OutletEvents" = field(repr=False)
    key: Asset | AssetAlias
    extra: dict[str, Any] = field(default_factory=dict)
    added: list[tuple[Asset, dict[str, Any]]] = field(default_factory=list)
    partition_keys: set[str] = field(default_factory=set)

    def add(self, asset: Any = None, extra: dict[str, Any] | None = None, *, dataset: Any = None) -> None:
        """For an alias: send an event of `asset` through it."""
        found = self._events._resolved(asset or dataset)
        if isinstance(found, Asset):
            self.added.append((found, extra or {}))

    def add_partitions(self, keys: str | Iterable[str]) -> None:
        """Send one event for each of these keys, in place of the usual one."""
        if runtime.release().assets_are_datasets:
            raise AttributeError("add_partitions")
        if isinstance(self.key, AssetAlias):
            raise TypeError(Message("An alias has no partitions."))
        self.partition_keys.update(map(checked_partition_key, [keys] if isinstance(keys, str) else keys))


class OutletEvents(_ByAsset):
    """``context["outlet_events"]``. An entry is made when it is first asked for."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._entries: dict[Asset | AssetAlias, OutletEvent] = {}

    def __getitem__(self, key: object) -> OutletEvent:
        found = self._resolved(key)
        return self._entries.setdefault(found, OutletEvent(self, found))

    def __iter__(self) -> Iterator[BaseAsset]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


class PastEvents(Sequence[AssetEvent]):
    """The events of one inlet, oldest first. Each filter narrows it, and returns it."""

    def __init__(self, events: list[EventRow]) -> None:
        self._events = events
        self._filters: dict[str, Any] = {}

    def _with(self, **filters: Any) -> Self:
        self._filters |= filters
        vars(self).pop("_found", None)
        return self

    def after(self, after: str | datetime) -> Self:
        """Only those at or after that time."""
        return self._with(after=timezone.parse(after) if isinstance(after, str) else after)

    def before(self, before: str | datetime) -> Self:
        """Only those at or before that time."""
        return self._with(before=timezone.parse(before) if isinstance(before, str) else before)

    def ascending(self, ascending: bool = True) -> Self:
        """With False, the newest comes first."""
        return self._with(descending=not ascending)

    def limit(self, limit: int) -> Self:
        """Only the first so many."""
        return self._with(limit=limit)

    def extra(self, key: str, value: object) -> Self:
        """Only those whose `extra` has that text under `key`."""
        return self._with(extra=self._filters.get("extra", {}) | {key: str(value)})

    def partition_key(self, key: str) -> Self:
        """Only those of that partition."""
        return self._with(partition_key=key)

    def partition_key_regexp_pattern(self, pattern: str) -> Self:
        """With Airflow's default settings, reading the events then raises."""
        return self._with(pattern=pattern)

    @cached_property
    def _found(self) -> list[EventRow]:
        wanted = self._filters.get
        if wanted("pattern") is not None:
            raise AirflowRuntimeError(
                Message(
                    "Airflow takes a pattern for partition keys only if [api] regexp_query_timeout is set."
                )
            )
        found = [
            event
            for event in self._events
            if wanted("after", event.timestamp) <= event.timestamp <= wanted("before", event.timestamp)
            and wanted("extra", {}).items() <= event.update.extra.items()
            and wanted("partition_key") in (None, event.update.partition_key)
        ]
        return found[:: -1 if wanted("descending") else 1][: wanted("limit") or None]

    def __getitem__(self, index: Any) -> Any:
        found = self._found[index]
        return list(map(AssetEvent, found)) if isinstance(index, slice) else AssetEvent(found)

    def __len__(self) -> int:
        return len(self._found)


class InletEvents(_ByAsset):
    """``context["inlet_events"]``: every event so far, of each of the task's inlets."""

    def __init__(self, catalog: Catalog, inlets: Sequence[Any]) -> None:
        self._catalog = catalog
        self._inlets = inlets

    def __getitem__(self, key: Any) -> PastEvents:
        wanted = self._resolved(self._inlets[key] if isinstance(key, int) else key)
        if wanted not in map(self._resolved, assets_among(self._inlets)):
            raise KeyError(key)
        if isinstance(wanted, AssetAlias):
            return PastEvents(self._catalog.alias_events[wanted.name])
        return PastEvents(self._catalog.add(wanted).events)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._inlets)

    def __len__(self) -> int:
        return len(self._inlets)


class TriggeringEvents(_ByAsset):
    """``context["triggering_asset_events"]``: those that started the run. Any other asset has none."""

    def __init__(self, catalog: Catalog, events: Sequence[EventRow]) -> None:
        self._catalog = catalog
        self._lists: defaultdict[BaseAsset, list[AssetEvent]] = defaultdict(list)
        for event in events:
            seen = AssetEvent(event)
            for key in (seen.asset, *seen.source_aliases):
                self._lists[key].append(seen)

    def __getitem__(self, key: object) -> list[AssetEvent]:
        return self._lists[self._resolved(key)]

    def __iter__(self) -> Iterator[BaseAsset]:
        return iter(self._lists)

    def __len__(self) -> int:
        return len(self._lists)

    def __repr__(self) -> str:
        return f"TriggeringEvents({dict(self._lists)})"


def events_by_uri(events: Sequence[EventRow]) -> dict[str, list[AssetEvent]]:
    """Airflow 2's ``context["triggering_dataset_events"]``."""
    found = defaultdict(list)
    for event in events:
        found[event.row.asset.uri].append(AssetEvent(event))
    return found


class AssetStores:
    """``context["asset_state_store"]``: ``stores[asset]`` is a `StateStore`. With one asset, so is this."""

    def __init__(self, catalog: Catalog, rows: Sequence[AssetRow]) -> None:
        self._catalog = catalog
        self._rows = dict.fromkeys(rows)

    def __getitem__(self, key: object) -> StateStore:
        if not isinstance(key, Asset | AssetRef):
            raise _wrong_key(key)
        row = self._catalog.find(key)
        if row is None or row not in self._rows:
            raise KeyError(key)
        return row.state_store

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(StateStore, name):
            raise AttributeError(name)
        if len(self._rows) != 1:
            raise ValueError(Message("Say which asset's store is meant: asset_state_store[asset]."))
        return getattr(next(iter(self._rows)).state_store, name)
