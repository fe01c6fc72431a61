"""Assets, which Airflow 2 calls datasets: names for data that one task updates and other DAGs wait for."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar
from urllib.parse import parse_qsl, urlencode, urlsplit

from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk import runtime


def _invalid(name: str, value: object, reason: Message) -> ValueError:
    return ValueError(
        Message("{name}={value!r} is not valid: {reason}.", name=name, value=value, reason=reason)
    )


def _identifier(name: str, value: object, reserved: Collection[str] = ()) -> str:
    if not isinstance(value, str) or not value.strip():
        raise _invalid(name, value, Message("give text that is not blank"))
    if value in reserved:
        raise _invalid(name, value, Message("Airflow reserves it"))
    return value


def _checked_watchers(watchers: Any) -> "list[AssetWatcher]":
    """Airflow fails on anything else when it serializes the DAG, which then does not load."""
    if not isinstance(watchers, Iterable) or isinstance(watchers, str):
        wrong = [watchers]
    else:
        watchers = list(watchers)
        wrong = [each for each in watchers if not hasattr(each, "trigger")]
    if wrong:
        raise TypeError(
            Message(
                "watchers must be a list of AssetWatcher; got {kind}. Write"
                " watchers=[AssetWatcher(name=..., trigger=...)].",
                kind=type(wrong[0]).__name__,
            )
        )
    return list(watchers)


def normalized(uri: object) -> str:
    """The form in which Airflow compares URIs: no password, last slash or fragment, and a sorted query."""
    text = _identifier("uri", str(uri))
    parts = urlsplit(text)
    if not parts.scheme or parts.scheme.startswith("x-"):
        return text
    if parts.scheme == "airflow":
        raise _invalid("uri", text, Message("Airflow reserves it"))
    drops_user = parts.password or runtime.release().assets_are_datasets
    return parts._replace(
        netloc=parts.netloc.rpartition("@")[2] if drops_user else parts.netloc,
        path=parts.path.rstrip("/") or "/",
        query=urlencode(sorted(parse_qsl(parts.query))),
        fragment="",
    ).geturl()


class BaseAsset:
    """Whatever a DAG can be scheduled on. ``a & b`` waits for both, and ``a | b`` for either."""

    def __and__(self, other: "BaseAsset") -> "BaseAsset":
        return AssetAll(self, other) if isinstance(other, BaseAsset) else NotImplemented

    def __or__(self, other: "BaseAsset") -> "BaseAsset":
        return AssetAny(self, other) if isinstance(other, BaseAsset) else NotImplemented

    @property
    def requires_batching(self) -> bool:
        """Whether one event is not always enough for a run."""
        return False

    @property
    def label(self) -> str:
        """How messages name it."""
        raise NotImplementedError

    def parts(self) -> "Iterator[BaseAsset]":
        """The assets, aliases and references that it is made of."""
        yield self

    def is_met(self, has_event: "Callable[[BaseAsset], bool]") -> bool:
        """Whether it holds, given which of its `parts` have an event."""
        return has_event(self)


class Asset(BaseAsset):
    """A name for some data. A task that lists it in `outlets` sends an event each time that it succeeds.

    A DAG with ``schedule=[asset]`` runs when such an event comes. Until then it has no run, and so holds no
    slot: this is the alternative to a sensor. Airflow never looks at the data itself.

    :param name: by default the URI.
    :param uri: by default the name. Airflow 2 knows a dataset by this alone.
    :param group: a heading for Airflow's UI.
    :param extra: facts about the asset. Each event has an `extra` of its own.
    :param watchers: each an `AssetWatcher`, whose trigger sends events from the triggerer.
    :param access_control: accepted, and not used.

    Example::

        from deferlab import DAG, Asset, BashOperator, simulate

        orders = Asset("orders")
        with DAG("export") as export:
            BashOperator(task_id="write", bash_command="sleep 600", outlets=[orders])
        with DAG("report", schedule=[orders]) as report:
            BashOperator(task_id="read", bash_command="sleep 60")
        print(simulate(export, report).runs[1].started_at // 60)  # 10.0
    """

    asset_type: ClassVar[str] = "asset"

    def __init__(
        self,
        name: str | None = None,
        uri: object = None,
        *,
        group: str | None = None,
        extra: dict[str, Any] | None = None,
        watchers: "list[AssetWatcher] | None" = None,
        access_control: object = None,
    ) -> None:
        if name is None and uri is None:
            raise TypeError(Message("An asset needs a name or a URI."))
        self.name = _identifier("name", str(uri) if name is None else name, reserved=("self", "context"))
        self.uri = normalized(name if uri is None else uri)
        self.group = group or self.asset_type
        self.extra = extra or {}
        self.watchers = _checked_watchers(watchers or [])
        self.access_control = access_control

    @staticmethod
    def ref(*, name: str = "", uri: str = "") -> "AssetRef":
        """A reference to an asset that is defined elsewhere, by its name or by its URI."""
        if bool(name) == bool(uri):
            raise TypeError(Message("Asset.ref takes either name or uri."))
        return AssetNameRef(name) if name else AssetUriRef(uri)

    @property
    def label(self) -> str:
        """Its name."""
        return self.name

    def __fspath__(self) -> str:
        return self.uri

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Asset) and (self.name, self.uri) == (other.name, other.uri)

    def __hash__(self) -> int:
        return hash(self.uri)

    def __repr__(self) -> str:
        return f"Asset(name={self.name!r}, uri={self.uri!r})"


class Dataset(Asset):
    """Airflow 2's asset, which has a URI and no other name."""

    asset_type = "dataset"

    def __init__(self, uri: str, extra: dict[str, Any] | None = None) -> None:
        super().__init__(normalized(uri), extra=extra)

    def __repr__(self) -> str:
        return f"Dataset(uri={self.uri!r}, extra={self.extra or None!r})"


@dataclass(frozen=True)
class AssetAlias(BaseAsset):
    """An outlet whose assets the task chooses as it runs, with ``outlet_events[alias].add(asset)``."""

    name: str
    group: str = field(default="asset", kw_only=True, compare=False)

    @property
    def label(self) -> str:
        """Its name."""
        return self.name


class AssetRef(BaseAsset):
    """What `Asset.ref` gives."""


@dataclass(frozen=True)
class AssetNameRef(AssetRef):
    """The asset that has this name."""

    name: str

    @property
    def label(self) -> str:
        """The name."""
        return self.name


@dataclass(frozen=True)
class AssetUriRef(AssetRef):
    """The asset that has this URI."""

    uri: str

    @property
    def label(self) -> str:
        """The URI."""
        return self.uri


class _Combination(BaseAsset):
    _sign: ClassVar[str]

    def __init__(self, *objects: BaseAsset) -> None:
        if not all(isinstance(each, BaseAsset) for each in objects):
            raise TypeError(Message("A condition on assets may hold only assets, aliases and references."))
        # Flat, so that a chain of a thousand operators does not nest a thousand deep.
        self.objects: tuple[BaseAsset, ...] = tuple(
            part for each in objects for part in (each.objects if isinstance(each, type(self)) else [each])
        )

    @property
    def requires_batching(self) -> bool:
        return any(each.requires_batching for each in self.objects)

    @property
    def label(self) -> str:
        return f" {self._sign} ".join(
            f"({each.label})" if isinstance(each, _Combination) else each.label for each in self.objects
        )

    def parts(self) -> Iterator[BaseAsset]:
        for each in self.objects:
            yield from each.parts()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.objects))})"


class AssetAll(_Combination):
    """``a & b``, which is also what a list means as a schedule."""

    _sign = "&"

    @property
    def requires_batching(self) -> bool:
        """Whether one event is not always enough for a run."""
        return len(self.objects) > 1 or super().requires_batching

    def is_met(self, has_event: Callable[[BaseAsset], bool]) -> bool:
        """Whether all its members are."""
        return all(each.is_met(has_event) for each in self.objects)


class AssetAny(_Combination):
    """``a | b``."""

    _sign = "|"

    def is_met(self, has_event: Callable[[BaseAsset], bool]) -> bool:
        """Whether one of its members is."""
        return any(each.is_met(has_event) for each in self.objects)


class AssetWatcher:
    """Has a triggerer run `trigger` again and again. Each event that it yields is an event of the asset."""

    def __init__(self, name: str, trigger: Any) -> None:
        if not hasattr(trigger, "shared_stream_key"):
            raise _invalid("trigger", type(trigger).__name__, Message("give a BaseEventTrigger"))
        if trigger.shared_stream_key() is not None:
            notes.refuse("BaseEventTrigger.shared_stream_key")
        if getattr(trigger, "queue", None):
            notes.refuse("BaseEventTrigger(queue=...)")
        self.name = name
        self.trigger = trigger
        self.serialized: tuple[str, dict[str, Any]] = trigger.serialize()  # Airflow does so as it parses
        self.defined_at = notes.here()


@dataclass
class AssetAccessControl:
    """Which teams may update an asset. It has no effect in a deployment without teams, such as this."""

    producer_teams: list[str] = field(default_factory=list)
    consumer_teams: list[str] | None = None
    allow_global: bool = True


@dataclass
class Metadata:
    """What a task's function yields to give an event its `extra`, or to add an asset to an `alias`."""

    asset: Any
    extra: dict[str, Any] = field(default_factory=dict)
    alias: Any = None

    def add_to(self, outlet_events: Any) -> None:
        """Do what yielding it stands for."""
        outlet_events[self.asset].extra.update(self.extra)
        if self.alias:
            outlet_events[self.alias].add(self.asset, extra=self.extra)


class DatasetMetadata(Metadata):
    """Airflow 2's `Metadata`, whose first argument has another name."""

    def __init__(self, target: Any, extra: dict[str, Any], alias: Any = None) -> None:
        super().__init__(target, extra, alias)
