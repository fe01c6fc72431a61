"""``S3KeySensor`` and its trigger."""

import inspect
from collections.abc import AsyncIterator, Callable, Sequence
from functools import cached_property
from typing import Any

from deferlab.sdk.definitions.arguments import as_list
from deferlab.sdk.definitions.configured import DEFAULT_DEFERRABLE
from deferlab.sdk.exceptions import AirflowException
from deferlab.sdk.runtime import Context
from deferlab.sdk.trigger import BaseTrigger, TriggerEvent
from deferlab.standard.polling import pause
from deferlab.standard.scripted import ScriptedSensor
from deferlab.standard.storage.lookups import Lookup, is_described
from deferlab.standard.storage.s3_hook import S3Hook, head_of, listed, lookup_of
from deferlab.world.buckets import StoredObject, bucket_and_key

_ARGUMENTS = ("bucket_name", "bucket_key", "wildcard_match", "aws_conn_id", "use_regex", "metadata_keys")


def _lookups(asker: "S3KeySensor | S3KeyTrigger") -> list[Lookup]:
    return [
        lookup_of(asker.bucket_name, key, wildcard=asker.wildcard_match, regex=asker.use_regex)
        for key in as_list(asker.bucket_key)
    ]


def _metadata(found: StoredObject, names: list[str], *, has_key: bool) -> dict[str, Any]:
    """What `check_fn` is told of one object. S3 names no key in its answer about a single one."""
    known = head_of(found) | listed(found) | ({} if has_key else {"Key": None})
    return head_of(found) if "*" in names else {name: known.get(name) for name in names}


class S3KeyTrigger(BaseTrigger):
    """Fires when each key has an object. An error, such as an outage, becomes an event too."""

    def __init__(
        self,
        bucket_name: str | None,
        bucket_key: str | list[str],
        wildcard_match: bool = False,
        aws_conn_id: str | None = "aws_default",
        poke_interval: float = 5.0,
        should_check_fn: bool = False,
        use_regex: bool = False,
        metadata_keys: list[str] | None = None,
        **hook_params: Any,
    ) -> None:
        super().__init__()
        self.bucket_name = bucket_name
        self.bucket_key = bucket_key
        self.wildcard_match = wildcard_match
        self.aws_conn_id = aws_conn_id
        self.poke_interval = poke_interval
        self.should_check_fn = should_check_fn
        self.use_regex = use_regex
        self.metadata_keys = metadata_keys or ["Size", "Key"]
        self.hook_params = hook_params
        self.hook = S3Hook(aws_conn_id)

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Give Airflow's path of this class, and the arguments that build it again."""
        arguments = {name: getattr(self, name) for name in (*_ARGUMENTS, "poke_interval", "should_check_fn")}
        return "airflow.providers.amazon.aws.triggers.s3.S3KeyTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Yield "success", "error", or "running" with the files for the worker to check."""
        event: dict[str, Any] = {"status": "success"}
        try:
            while not all(answers := [await lookup.ask_async() for lookup in _lookups(self)]):
                await pause(self.poke_interval)
            if self.should_check_fn:
                files = [
                    _metadata(each, self.metadata_keys, has_key=True) | {"Key": each.key}
                    for answer in answers
                    for each in answer
                ]
                await pause(self.poke_interval)
                event = {"status": "running", "files": files}
        except Exception as error:
            event = {"status": "error", "message": str(error)}
        yield TriggerEvent(event)


class S3KeySensor(ScriptedSensor):
    """Waits until each key has an object. It is a stand-in if the world brings nothing to its bucket.

    :param bucket_key: one or several: URLs, or with `bucket_name` keys.
    :param wildcard_match: take each as a pattern with ``*``, ``?`` or ``[]``.
    :param use_regex: take each as a regular expression.
    :param check_fn: gets a list with the `metadata_keys` of each object, and says whether they will do.
    """

    _real_classpath = "airflow.providers.amazon.aws.sensors.s3.S3KeySensor"
    template_fields: Sequence[str] = ("bucket_key", "bucket_name", "aws_conn_id")

    def __init__(
        self,
        *,
        bucket_key: str | list[str],
        bucket_name: str | None = None,
        wildcard_match: bool = False,
        check_fn: Callable[..., Any] | None = None,
        use_regex: bool = False,
        metadata_keys: list[str] | None = None,
        aws_conn_id: str | None = "aws_default",
        deferrable: bool = DEFAULT_DEFERRABLE,
        **kwargs: Any,
    ) -> None:
        super().__init__(deferrable=deferrable, **kwargs)
        self.bucket_key = bucket_key
        self.bucket_name = bucket_name
        self.wildcard_match = wildcard_match
        self.check_fn = check_fn
        self.use_regex = use_regex
        self.metadata_keys = metadata_keys or ["Size", "Key"]
        self.aws_conn_id = aws_conn_id

    @cached_property
    def hook(self) -> S3Hook:
        """For a subclass that pokes in its own way."""
        return S3Hook(self.aws_conn_id)

    def _world_describes_it(self) -> bool:
        buckets = [str(self.bucket_name or bucket_and_key(str(key))[0]) for key in as_list(self.bucket_key)]
        return any(is_described("s3", bucket.partition(".s3.")[0]) for bucket in buckets)

    def _poke_world(self, context: Context) -> bool:
        return all(self.__is_met(lookup, context) for lookup in _lookups(self))

    def __is_met(self, lookup: Lookup, context: Context) -> Any:
        self.log.info("Poking for s3://%s/%s", lookup.bucket, lookup.key)
        found = lookup.ask()
        if not found or not self.check_fn or (self.use_regex and not self.wildcard_match):
            return found
        files = [_metadata(each, self.metadata_keys, has_key=self.wildcard_match) for each in found]
        return self.__accepts(files, context)

    def __accepts(self, files: list[dict[str, Any]], context: Context) -> Any:
        assert self.check_fn
        parameters = inspect.signature(self.check_fn).parameters.values()
        takes_context = any(each.kind is each.VAR_KEYWORD for each in parameters)
        return self.check_fn(files, **(context if takes_context else {}))

    def _trigger_for_world(self) -> S3KeyTrigger:
        arguments = {name: getattr(self, name) for name in _ARGUMENTS}
        return S3KeyTrigger(
            **arguments, poke_interval=self.poke_interval, should_check_fn=bool(self.check_fn)
        )

    def execute(self, context: Context) -> None:
        """As in the provider, what `poke` gives is not returned."""
        super().execute(context)

    def execute_complete(self, context: Context, event: Any = None) -> None:
        """Defer again, with a whole new timeout, if `check_fn` says no."""
        status = event and event["status"]
        if status == "error":
            raise AirflowException(event["message"])
        if status == "running" and not self.__accepts(event["files"], context):
            self._defer_to_world()
