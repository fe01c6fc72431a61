"""Triggers for an `AssetWatcher` that take a file as a signal. They delete it, so that it counts once."""

import glob
import os
from collections.abc import AsyncIterator
from typing import Any

from deferlab.sdk.trigger import BaseEventTrigger, TriggerEvent
from deferlab.standard.polling import pause
from deferlab.world.deployment import current_deployment

_MODULE = "airflow.providers.standard.triggers.file"


async def _take(path: str, poke_interval: float) -> None:
    disk = current_deployment().disk
    pattern = glob.escape(path)
    while not (disk.has_file(pattern, False) and os.path.isfile(path)):  # the first is quicker to say no
        await pause(poke_interval)
    os.remove(path)


class FileDeleteTrigger(BaseEventTrigger):
    """Fires once `filepath` exists, and deletes it. The event's payload is True."""

    def __init__(self, filepath: str, poke_interval: float = 5.0, **kwargs: Any) -> None:
        super().__init__()
        self.filepath = filepath
        self.poke_interval = poke_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Give Airflow's path of this class, and the arguments that build it again."""
        return f"{_MODULE}.FileDeleteTrigger", {
            "filepath": self.filepath,
            "poke_interval": self.poke_interval,
        }

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Check until the file exists, delete it, and yield one event."""
        await _take(self.filepath, self.poke_interval)
        yield TriggerEvent(True)


class DirectoryFileDeleteTrigger(BaseEventTrigger):
    """The same for `filename` in `directory`. The payload is ``{"filepath": path}``."""

    def __init__(self, *, directory: str, filename: str, poke_interval: float = 5.0) -> None:
        super().__init__()
        self.directory = directory
        self.filename = filename
        self.poke_interval = poke_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Give Airflow's path of this class, and the arguments that build it again."""
        arguments = {name: getattr(self, name) for name in ("directory", "filename", "poke_interval")}
        return f"{_MODULE}.DirectoryFileDeleteTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Check until the file exists, delete it, and yield one event."""
        path = os.path.join(self.directory, self.filename)
        await _take(path, self.poke_interval)
        yield TriggerEvent({"filepath": path})
