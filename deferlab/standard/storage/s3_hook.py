"""``S3Hook``, as far as it asks what exists and uploads."""

import os
import re
from contextlib import AbstractAsyncContextManager, nullcontext
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from deferlab.messages import Message
from deferlab.sdk.definitions.placeholders import Placeholder, carried
from deferlab.sdk.exceptions import AirflowException
from deferlab.standard.storage.lookups import Lookup, StorageHook, folders_and_keys, under
from deferlab.world.buckets import StoredObject
from deferlab.world.deployment import current_deployment

# Each gives the bucket and the key.
_URLS = (
    r"(?i)s3[an]?://([^/]+)/*(.*)",
    r"https://s3\.[^/]*/([^/]+)/(.*)",
    r"https://([^./]+)\.s3\.[^/]*/?(.*)",
)


class S3HookUriParseFailure(AirflowException):
    """A key was given without a bucket, and is no URL."""


def lookup_of(bucket: str | None, key: str, *, wildcard: bool = False, regex: bool = False) -> Lookup:
    """The question that `S3KeySensor` asks for one key."""
    bucket, key = S3Hook.get_s3_bucket_key(bucket, key, "bucket_name", "bucket_key")
    if wildcard:
        return Lookup("s3", bucket, key, partial(fnmatchcase, pat=key))
    return Lookup("s3", bucket, key, re.compile(key).match if regex else None)


def listed(found: StoredObject) -> dict[str, Any]:
    """An object as a listing shows it."""
    return {"Key": found.key, "Size": found.size, "LastModified": current_deployment().date_at(found.at)}


def head_of(found: StoredObject) -> dict[str, Any]:
    """An object as `head_object` shows it."""
    return {"ContentLength": found.size, "LastModified": current_deployment().date_at(found.at)}


def _first_head(found: list[StoredObject]) -> dict[str, Any] | None:
    return head_of(found[0]) if found else None


class S3Hook(StorageHook):
    """Sees the objects that ``World.file_arrives("s3://bucket/key", ...)`` brings."""

    conn_name_attr = "aws_conn_id"
    default_conn_name = "aws_default"
    conn_type = "aws"

    def __init__(self, aws_conn_id: str | None = default_conn_name, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        self.aws_conn_id = aws_conn_id

    @staticmethod
    def parse_s3_url(s3url: str) -> tuple[str, str]:
        """The bucket and the key of a URL."""
        if found := next(filter(None, (re.fullmatch(form, s3url) for form in _URLS)), None):
            return found[1], found[2]
        raise S3HookUriParseFailure(
            Message("{key!r} names no bucket. Give bucket_name, or write s3://bucket/key.", key=s3url)
        )

    @staticmethod
    def get_s3_bucket_key(
        bucket: str | None, key: str, bucket_param_name: str, key_param_name: str
    ) -> tuple[str, str]:
        """The bucket and the key, given either both or one URL."""
        if bucket is None:
            return S3Hook.parse_s3_url(key)
        if re.match(r"[a-zA-Z][a-zA-Z0-9+.-]*:|//", key):
            raise TypeError(
                Message(
                    "With {bucket}, {key} must be a path inside the bucket, and not a URL.",
                    bucket=bucket_param_name,
                    key=key_param_name,
                )
            )
        return bucket, key

    def __bucket(self, bucket_name: str | None) -> str:
        """The real hook then takes the one in its connection's settings."""
        return bucket_name or carried("S3Hook(bucket_name)")

    def __lookup(self, key: str, bucket_name: str | None) -> Lookup:
        if bucket_name is None and "://" in key:
            return lookup_of(None, key)
        return Lookup("s3", self.__bucket(bucket_name), key)

    def head_object(self, key: str, bucket_name: str | None = None) -> Any:
        """The object's size and date; None if it is not there."""
        return self.__lookup(key, bucket_name).then(_first_head)

    def check_for_key(self, key: str, bucket_name: str | None = None) -> Any:
        """Whether the object is there."""
        return self.__lookup(key, bucket_name).then(bool)

    def check_for_wildcard_key(
        self, wildcard_key: str, bucket_name: str | None = None, delimiter: str = ""
    ) -> Any:
        """Whether some key fits a pattern with ``*``, ``?`` or ``[]``."""
        lookup = self.__lookup(wildcard_key, bucket_name)
        fixed = len(re.split(r"[*?[]", lookup.key)[0])

        def matches(key: str) -> bool:
            return fnmatchcase(key, lookup.key) and not (delimiter and delimiter in key[fixed:])

        return lookup._replace(matches=matches).then(bool)

    def check_for_prefix(self, prefix: str, delimiter: str, bucket_name: str | None = None) -> Any:
        """Whether there is such a folder."""
        return under("s3", self.__bucket(bucket_name), prefix.removesuffix(delimiter) + delimiter).then(bool)

    def check_for_bucket(self, bucket_name: str | None = None) -> Any:
        """True of a bucket that the world describes."""
        return under("s3", self.__bucket(bucket_name), "").then(lambda found: True)

    def list_prefixes(
        self,
        bucket_name: str | None = None,
        prefix: str | None = None,
        delimiter: str | None = None,
        **paging: Any,
    ) -> Any:
        """The folders directly under `prefix`."""
        lookup = under("s3", self.__bucket(bucket_name), prefix)
        return lookup.then(lambda found: folders_and_keys(found, prefix or "", delimiter or "")[0])

    def list_keys(
        self,
        bucket_name: str | None = None,
        prefix: str | None = None,
        delimiter: str | None = None,
        page_size: int | None = None,
        max_items: int | None = None,
        start_after_key: str | None = None,
        from_datetime: Any = None,
        to_datetime: Any = None,
        object_filter: Any = None,
        apply_wildcard: bool = False,
    ) -> Any:
        """The keys under `prefix`, in order."""
        pattern = prefix if apply_wildcard and prefix and "*" in prefix else None
        beginning = pattern.partition("*")[0] if pattern else prefix or ""

        def keys(found: list[StoredObject]) -> Any:
            direct = set(folders_and_keys(found, beginning, delimiter or "")[1])
            rows = [
                listed(each) for each in found if each.key in direct and each.key > (start_after_key or "")
            ]
            rows = [row for row in rows[:max_items] if fnmatchcase(row["Key"], pattern or "*")]
            if object_filter:
                return object_filter(rows, from_datetime, to_datetime)
            dates = {row["Key"]: row["LastModified"] for row in rows}
            return [key for key, at in dates.items() if (from_datetime or at) <= at <= (to_datetime or at)]

        return under("s3", self.__bucket(bucket_name), beginning).then(keys)

    def get_file_metadata(self, prefix: str, bucket_name: str | None = None, **paging: Any) -> Any:
        """The key, size and date of each object under `prefix`."""
        return under("s3", self.__bucket(bucket_name), prefix).then(lambda found: list(map(listed, found)))

    iter_file_metadata = get_file_metadata

    def load_bytes(
        self,
        bytes_data: bytes,
        key: str,
        bucket_name: str | None = None,
        replace: bool = False,
        **options: Any,
    ) -> None:
        """Upload an object. Only its size is kept."""
        self.__upload(len(bytes_data), key, bucket_name, replace)

    def load_string(
        self,
        string_data: str,
        key: str,
        bucket_name: str | None = None,
        replace: bool = False,
        **options: Any,
    ) -> None:
        """`load_bytes`, for text."""
        self.__upload(len(string_data.encode()), key, bucket_name, replace)

    def load_file(
        self, filename: Any, key: str, bucket_name: str | None = None, replace: bool = False, **options: Any
    ) -> None:
        """`load_bytes`, for a file's path."""
        self.__upload(os.path.getsize(filename), key, bucket_name, replace)

    def load_file_obj(
        self, file_obj: Any, key: str, bucket_name: str | None = None, replace: bool = False, **options: Any
    ) -> None:
        """`load_bytes`, for an open file."""
        self.__upload(len(file_obj.read()), key, bucket_name, replace)

    def __upload(self, size: int, key: str, bucket_name: str | None, replace: bool) -> None:
        lookup = self.__lookup(key, bucket_name)
        if not replace and lookup.then(bool) is True:
            raise ValueError(Message("The key {key} exists already. Pass replace=True.", key=lookup.key))
        lookup.put(size)

    @property
    def async_conn(self) -> AbstractAsyncContextManager[Any]:
        """For ``async with``: a placeholder for the client that the async methods take."""
        return nullcontext(Placeholder("S3Hook.async_conn"))

    async def get_async_conn(self) -> AbstractAsyncContextManager[Any]:
        """`async_conn`, under its newer name."""
        return self.async_conn

    async def get_head_object_async(self, client: Any, key: str, bucket_name: str | None = None) -> Any:
        """`head_object`, for a trigger to await."""
        return _first_head(await self.__lookup(key, bucket_name).ask_async())

    async def check_key_async(
        self,
        client: Any,
        bucket: str | None,
        bucket_keys: str | list[str],
        wildcard_match: bool,
        use_regex: bool = False,
    ) -> bool:
        """Whether each of the keys or patterns has an object."""
        keys = [bucket_keys] if isinstance(bucket_keys, str) else bucket_keys
        lookups = [lookup_of(bucket, key, wildcard=wildcard_match, regex=use_regex) for key in keys]
        return all([await lookup.ask_async() for lookup in lookups])
