"""Assets can be named and passed around. Whatever would schedule on one is refused."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NoReturn

from deferlab.machine import notes
from deferlab.sdk.trigger import BaseTrigger


class Asset:
    """For a stand-in such as AssetEventSensor. Scheduling on it, or updating it, is refused."""

    asset_type = "asset"

    def __init__(
        self,
        name: str | None = None,
        uri: object = None,
        *,
        group: str = "asset",
        extra: dict[str, Any] | None = None,
        watchers: object = None,
        access_control: object = None,
    ) -> None:
        if watchers:
            notes.refuse("assets (Asset(watchers=...))")
        self.name = str(name or uri)
        self.uri = str(uri or name)
        self.group = group
        self.extra = extra or {}

    def __and__(self, other: object) -> NoReturn:
        notes.refuse("assets (Asset & Asset)")

    def __or__(self, other: Any) -> NoReturn:
        notes.refuse("assets (Asset | Asset)")

    @staticmethod
    def ref(**reference: str) -> NoReturn:
        """Refused: a reference to an asset serves only to schedule on it."""
        notes.refuse("assets (Asset.ref)")

    def __repr__(self) -> str:
        return f"Asset(name={self.name!r}, uri={self.uri!r})"


class BaseEventTrigger(BaseTrigger):
    """A trigger that may also watch for an asset, which is refused. A task can defer to it as usual."""

    asset_state_store = None

    def __init__(self, *, queue: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.queue = queue


@dataclass(frozen=True, kw_only=True)
class TimeBound:
    """`DataIntervalEnd`, `RunStart` and the like, which tell `AssetEventSensor` which events count."""

    offset: timedelta = timedelta()
