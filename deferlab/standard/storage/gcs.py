"""``GCSHook`` as far as it asks and uploads, and the sensors and triggers that wait for an object."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Sequence
from typing import Any

from deferlab.sdk.definitions.arguments import as_list
from deferlab.sdk.definitions.configured import DEFAULT_DEFERRABLE
from deferlab.sdk.exceptions import AirflowException
from deferlab.sdk.runtime import Context
from deferlab.sdk.trigger import BaseTrigger, TriggerEvent
from deferlab.standard.scripted import ScriptedSensor
from deferlab.standard.storage.lookups import Lookup, StorageHook, folders_and_keys, is_described, under
from deferlab.world.buckets import StoredObject

_TRIGGERS = "airflow.providers.google.cloud.triggers.gcs"
_DEFAULT_CONNECTION = "google_cloud_default"
_GLOB_PART = re.compile(r"\*\*/|\*\*|\[[^\]]+\]|\{[^{}]*\}|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def _as_regex(glob: str) -> str:
    """One star stays within a folder, and two do not."""

    def translated(found: re.Match[str]) -> str:
        part = found[0]
        if len(part) > 1 and part[0] == "[":
            return part.replace("[!", "[^", 1)
        if len(part) > 1 and part[0] == "{":
            return f"(?:{'|'.join(map(_as_regex, part[1:-1].split(',')))})"
        return _WILDCARDS.get(part, re.escape(part))

    return _GLOB_PART.sub(translated, glob)


def _lookup(bucket: str, name: str, use_glob: bool) -> Lookup:
    return Lookup("gcs", bucket, name, re.compile(_as_regex(name)).fullmatch if use_glob else None)


class GCSHook(StorageHook):
    """Sees the objects that ``World.file_arrives("gs://bucket/name", ...)`` brings."""

    conn_name_attr = "gcp_conn_id"
    default_conn_name = _DEFAULT_CONNECTION
    conn_type = "google_cloud_platform"

    def __init__(self, gcp_conn_id: str = default_conn_name, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        self.gcp_conn_id = gcp_conn_id

    def exists(self, bucket_name: str, object_name: str, retry: Any = None, user_project: Any = None) -> Any:
        """Whether the object is there."""
        return Lookup("gcs", bucket_name, object_name).then(bool)

    def upload(
        self,
        bucket_name: str,
        object_name: str,
        filename: str | None = None,
        data: str | bytes | None = None,
        *args: Any,
        **options: Any,
    ) -> None:
        """Upload a file, or else `data`. Only the size is kept."""
        content = data.encode() if isinstance(data, str) else data or b""
        Lookup("gcs", bucket_name, object_name).put(os.path.getsize(filename) if filename else len(content))

    def list(
        self,
        bucket_name: str,
        versions: bool | None = None,
        max_results: int | None = None,
        prefix: str | Sequence[str] | None = None,
        delimiter: str | None = None,
        match_glob: str | None = None,
        user_project: Any = None,
    ) -> Any:
        """The names under each prefix. With a `delimiter`, their beginnings up to it, if any has one."""
        prefixes = as_list(prefix) or [""]
        fits = re.compile(_as_regex(match_glob or "**")).fullmatch

        def names(found: Sequence[StoredObject]) -> Sequence[str]:
            result = []
            for each in prefixes:
                own = [one for one in found if one.key.startswith(each)]
                folders, keys = folders_and_keys(own, each, delimiter or "")
                result += (folders or keys)[:max_results]
            return result

        def matches(key: str) -> object:
            return key.startswith(tuple(prefixes)) and fits(key)

        return Lookup("gcs", bucket_name, match_glob or f"{prefixes[0]}*", matches).then(names)


async def _wait_for(lookup: Lookup, interval: float) -> dict[str, Any]:
    """The event of either trigger. An error, such as an outage, becomes one too."""
    try:
        while not (found := await lookup.ask_async()):
            await asyncio.sleep(interval)
    except Exception as error:
        return {"status": "error", "message": str(error)}
    return {"status": "success", "message": "success", "matches": [each.key for each in found]}


class GCSBlobTrigger(BaseTrigger):
    """Fires when an object is there."""

    def __init__(
        self,
        bucket: str,
        object_name: str,
        use_glob: bool = False,
        poke_interval: float = 60,
        google_cloud_conn_id: str = _DEFAULT_CONNECTION,
        hook_params: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.bucket = bucket
        self.object_name = object_name
        self.use_glob = use_glob
        self.poke_interval = poke_interval
        self.google_cloud_conn_id = google_cloud_conn_id
        self.hook_params = hook_params

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Give Airflow's path of this class, and the arguments that build it again."""
        names = ("bucket", "object_name", "use_glob", "poke_interval", "google_cloud_conn_id", "hook_params")
        return f"{_TRIGGERS}.GCSBlobTrigger", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Poll, then yield one event."""
        event = await _wait_for(_lookup(self.bucket, self.object_name, self.use_glob), self.poke_interval)
        yield TriggerEvent({name: event[name] for name in ("status", "message")})


class GCSPrefixBlobTrigger(GCSBlobTrigger):
    """Fires with the names that begin with `prefix`, once there is one."""

    def __init__(
        self,
        bucket: str,
        prefix: str,
        poke_interval: float = 60,
        google_cloud_conn_id: str = _DEFAULT_CONNECTION,
        hook_params: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(bucket, prefix, False, poke_interval, google_cloud_conn_id, hook_params)
        self.prefix = prefix

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Give Airflow's path of this class, and the arguments that build it again."""
        names = ("bucket", "prefix", "poke_interval", "google_cloud_conn_id", "hook_params")
        return f"{_TRIGGERS}.GCSPrefixBlobTrigger", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Poll, then yield one event."""
        yield TriggerEvent(await _wait_for(under("gcs", self.bucket, self.prefix), self.poke_interval))


class _BucketSensor(ScriptedSensor):
    """It returns what its last poke found, or else what its trigger did."""

    bucket: str
    _matches: Any = None

    def _world_describes_it(self) -> bool:
        return is_described("gcs", self.bucket)

    def execute(self, context: Context) -> Any:
        """Poke in a loop, or poke once and defer."""
        super().execute(context)
        return self._matches

    def execute_complete(self, context: Context, event: Any = None) -> Any:
        """Fail if the trigger met an error. A stand-in gets no event."""
        if event and event["status"] == "error":
            raise AirflowException(event["message"])
        return event and event.get("matches", True)


class GCSObjectExistenceSensor(_BucketSensor):
    """Waits for an object, and returns True. It is a stand-in if the world brings nothing to its bucket."""

    _real_classpath = "airflow.providers.google.cloud.sensors.gcs.GCSObjectExistenceSensor"
    template_fields: Sequence[str] = ("bucket", "object", "google_cloud_conn_id")

    def __init__(
        self,
        *,
        bucket: str,
        object: str,
        use_glob: bool = False,
        google_cloud_conn_id: str = _DEFAULT_CONNECTION,
        deferrable: bool = DEFAULT_DEFERRABLE,
        **kwargs: Any,
    ) -> None:
        super().__init__(deferrable=deferrable, **kwargs)
        self.bucket = bucket
        self.object = object
        self.use_glob = use_glob
        self.google_cloud_conn_id = google_cloud_conn_id

    def _poke_world(self, context: Context) -> bool:
        self.log.info("Poking for gs://%s/%s", self.bucket, self.object)
        self._matches = found = bool(_lookup(self.bucket, self.object, self.use_glob).ask())
        return found

    def _trigger_for_world(self) -> GCSBlobTrigger:
        return GCSBlobTrigger(
            self.bucket, self.object, self.use_glob, self.poke_interval, self.google_cloud_conn_id
        )


class GCSObjectsWithPrefixExistenceSensor(_BucketSensor):
    """Waits for any name that begins with `prefix`, and returns those that do."""

    _real_classpath = "airflow.providers.google.cloud.sensors.gcs.GCSObjectsWithPrefixExistenceSensor"
    template_fields: Sequence[str] = ("bucket", "prefix", "google_cloud_conn_id")

    def __init__(
        self,
        *,
        bucket: str,
        prefix: str,
        google_cloud_conn_id: str = _DEFAULT_CONNECTION,
        deferrable: bool = DEFAULT_DEFERRABLE,
        **kwargs: Any,
    ) -> None:
        super().__init__(deferrable=deferrable, **kwargs)
        self.bucket = bucket
        self.prefix = prefix
        self.google_cloud_conn_id = google_cloud_conn_id

    def _poke_world(self, context: Context) -> bool:
        self.log.info("Poking for gs://%s/%s*", self.bucket, self.prefix)
        self._matches = [each.key for each in under("gcs", self.bucket, self.prefix).ask()]
        return bool(self._matches)

    def _trigger_for_world(self) -> GCSPrefixBlobTrigger:
        return GCSPrefixBlobTrigger(self.bucket, self.prefix, self.poke_interval, self.google_cloud_conn_id)
