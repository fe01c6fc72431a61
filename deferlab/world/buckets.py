"""The objects in S3 and Google Cloud Storage, which are the services "s3" and "gcs"."""

from typing import NamedTuple

SCHEMES = {"s3": "s3", "gcs": "gs"}  # by service
_SERVICES = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gcs", "gcs": "gcs"}  # by scheme


class StoredObject(NamedTuple):
    """An object that is in its bucket from the second `at` on."""

    key: str
    at: float
    size: int


def service_of(path: str) -> str | None:
    """The service that holds a URL such as ``s3://bucket/key``; None for any other path."""
    scheme, found, _ = path.partition("://")
    return _SERVICES.get(scheme.lower()) if found else None


def bucket_and_key(path: str) -> tuple[str, str]:
    """The parts of ``s3://bucket/key``, or of ``bucket/key``."""
    bucket, _, key = path.split("://", 1)[-1].partition("/")
    return bucket, key


def url_of(service: str, bucket: str, key: str) -> str:
    """The one spelling under which an object arrives and is asked for."""
    return f"{SCHEMES[service]}://{bucket}/{key}"


class Buckets:
    """Every object that is there, or is to come."""

    def __init__(self) -> None:
        self._objects: dict[tuple[str, str], dict[str, StoredObject]] = {}

    def add(self, service: str, path: str, at: float, size: int) -> None:
        """Keep an object, if the service is a store. Of two with one key, the earlier counts."""
        if service in SCHEMES:
            bucket, key = bucket_and_key(path)
            objects = self._objects.setdefault((service, bucket), {})
            if key not in objects or at < objects[key].at:
                objects[key] = StoredObject(key, at, size)

    def of(self, service: str, bucket: str) -> dict[str, StoredObject]:
        """Those of one bucket, by key, whenever they come. It is empty if nothing is known of the bucket."""
        return self._objects.get((service, bucket), {})
