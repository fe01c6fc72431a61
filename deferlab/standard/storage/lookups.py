"""Ask a bucket of the world what it holds, and add to it."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from deferlab.machine.notes import looked_for
from deferlab.machine.usercode import asks_outright
from deferlab.sdk import runtime
from deferlab.sdk.definitions.hooks import BaseHook
from deferlab.sdk.definitions.placeholders import Placeholder, carried, stop_at
from deferlab.world.buckets import StoredObject, url_of
from deferlab.world.clients import AsyncClient, Client
from deferlab.world.deployment import current_deployment
from deferlab.world.services import Services


def is_described(service: str, bucket: str) -> bool:
    """Whether the world brings some object to the bucket. If so, it holds no others."""
    return bool(current_deployment().services.script.buckets.of(service, bucket))


class Lookup(NamedTuple):
    """A question to a bucket. With `matches`, `key` is only how the record shows what was asked for."""

    service: str
    bucket: str
    key: str
    matches: Callable[[str], object] | None = None

    def ask(self) -> list[StoredObject]:
        """The objects that answer it, in the order of their keys. It blocks for the service's latency."""
        found: list[StoredObject] = Client(self.service)._call("exists", self._url, self._answer)
        return found

    async def ask_async(self) -> list[StoredObject]:
        """`ask`, for a trigger to await."""
        found: list[StoredObject] = await AsyncClient(self.service)._call("exists", self._url, self._answer)
        return found

    def then(self, convert: Callable[[list[StoredObject]], Any]) -> Any:
        """What a hook makes of the answer. No world answers while a file is parsed, so that is unknown."""
        return convert(self.ask()) if runtime.running_task() else carried(self._url)

    def put(self, size: int) -> None:
        """Make the object exist from now on. An upload to a bucket that is not described is not known."""
        if not (runtime.running_task() and is_described(self.service, self.bucket)):
            carried(self._url)
            return

        def store(services: Services) -> None:
            services.put_objects.add(self.service, self._url, current_deployment().clock.now, size)
            looked_for(self._url, True)

        Client(self.service)._call("put", self._url, store)

    @property
    def _url(self) -> str:
        return url_of(self.service, self.bucket, self.key)

    def _answer(self, services: Services) -> list[StoredObject]:
        both = [
            each.of(self.service, self.bucket) for each in (services.script.buckets, services.put_objects)
        ]
        if not any(both) and self.service not in services.script.windows:
            stop_at(self._url)
        now = current_deployment().clock.now
        found = {
            key: objects[key]
            for objects in both
            for key in (filter(self.matches, objects) if self.matches else objects.keys() & {self.key})
            if objects[key].at <= now
        }
        looked_for(self._url, bool(found))
        return sorted(found.values())


def under(service: str, bucket: str, prefix: str | None) -> Lookup:
    """The question for every key that begins so."""
    return Lookup(service, bucket, f"{prefix or ''}*", lambda key: key.startswith(prefix or ""))


def folders_and_keys(objects: list[StoredObject], prefix: str, delimiter: str) -> tuple[list[str], list[str]]:
    """A listing by `delimiter`: the common beginnings that follow `prefix`, and the keys that have none."""
    parts = [each.key[len(prefix) :].partition(delimiter or "\0") for each in objects]
    folders = dict.fromkeys(prefix + name + end for name, end, _ in parts if end)
    return list(folders), [prefix + name for name, end, _ in parts if not end]


class StorageHook(BaseHook):
    """It needs no connection. Each of the real hook's other methods is a placeholder."""

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name.startswith("__") or not asks_outright(sys._getframe(1)):
                raise AttributeError(name)
            return Placeholder(f"{type(self).__name__}.{name}")

    def get_conn(self) -> Any:
        """The provider's own client is not simulated."""
        return carried(f"{type(self).__name__}.get_conn()")
