"""What happens to a value on its way from one Airflow process to another.

Airflow writes such values as JSON. Here they stay Python objects, and only the effects are reproduced: the
value is copied, some types change, and some are refused.
"""

import dataclasses
import json
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any, NamedTuple
from uuid import UUID

from deferlab.machine.usercode import without_addresses
from deferlab.messages import Message
from deferlab.sdk.definitions.sequences import LazyXComSequence
from deferlab.sdk.exceptions import AirflowRuntimeError
from deferlab.sdk.releases import Release

_JSON = (str, int, float, bool, type(None))
_COLLECTIONS = (tuple, set, frozenset)
_KEPT = (date, timedelta, Decimal, UUID)  # not JSON, but Airflow can write them and read them back


class _OwnClass(NamedTuple):
    """An instance of the user's class: Airflow writes it, then refuses to read it back."""

    name: str
    data: Any


def _convert(value: Any, convert_other: Callable[[Any], Any]) -> Any:
    """Copy the JSON parts of `value`, and pass each other part through `convert_other`."""
    if type(value) in _JSON:
        return value
    if isinstance(value, dict):
        return {str(key): _convert(item, convert_other) for key, item in value.items()}
    if isinstance(value, list):
        return [_convert(item, convert_other) for item in value]
    if isinstance(value, _JSON):
        return value.value if isinstance(value, Enum) else value
    return convert_other(value)


def _rebuilt(collection: Any, convert: Callable[[Any], Any]) -> Any:
    """A tuple, set or frozenset like `collection`, with `convert` applied to each item."""
    kind = next(kind for kind in _COLLECTIONS if isinstance(collection, kind))
    return kind(map(convert, collection))


def _cannot_store(value: object) -> TypeError:
    return TypeError(
        Message(
            "Airflow cannot serialize an object of type {kind}. Pass plain data, such as an id or a dict.",
            kind=type(value).__name__,
        )
    )


def _is_dataclass(value: object) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def store_arguments(value: Any, release: Release) -> Any:
    """Write the arguments of a trigger or of a resume method to the database, as that release does."""
    return store(value) if release.unserializable_argument_is_error else store_loosely(value)


def store(value: Any) -> Any:
    """A copy of `value` as the database keeps it. Dictionary keys become text.

    :raises TypeError: if it holds something that Airflow cannot serialize.
    """

    def convert_other(item: Any) -> Any:
        if isinstance(item, _COLLECTIONS):
            return _rebuilt(item, store)
        if isinstance(item, _KEPT):
            return item
        if isinstance(item, LazyXComSequence):
            return LazyXComSequence(store(list(item)), load)
        if _is_dataclass(item) or hasattr(item, "serialize"):
            data = item.serialize() if hasattr(item, "serialize") else dataclasses.asdict(item)
            return _OwnClass(type(item).__qualname__, store(data))
        raise _cannot_store(item)

    return _convert(value, convert_other)


def store_xcom(value: Any, release: Release) -> Any:
    """A copy of `value` as that release keeps an XCom.

    :raises TypeError: if it holds something that Airflow cannot serialize.
    :raises AirflowRuntimeError: in Airflow 3, if it holds what strict JSON does not allow, such as NaN.
    """

    def as_airflow_2(item: Any) -> Any:
        if isinstance(item, UUID):
            raise _cannot_store(item)
        if isinstance(item, LazyXComSequence):
            return store(list(item))
        return Decimal(str(float(item))) if isinstance(item, Decimal) else store(item)

    if not release.xcom_is_strict_json:
        return _convert(value, as_airflow_2)
    stored = store(value)
    try:  # as the request to the API server is written
        json.dumps(stored, allow_nan=False, ensure_ascii=False, default=_as_list).encode()
    except ValueError as error:
        raise AirflowRuntimeError(
            Message("Airflow 3 sends an XCom as strict JSON, which this is not: {reason}", reason=error)
        ) from None
    return stored


def _as_list(item: Any) -> list[Any]:
    return list(item) if isinstance(item, _COLLECTIONS) else []


def store_loosely(value: Any) -> Any:
    """Like `store`, but what cannot be serialized becomes text, as with Airflow 2's trigger arguments."""

    def convert_other(item: Any) -> Any:
        if isinstance(item, tuple | set):
            return _rebuilt(item, store_loosely)
        if isinstance(item, datetime):
            return item.astimezone(UTC)
        return item if isinstance(item, timedelta) else without_addresses(str(item))

    return _convert(value, convert_other)


def load(stored: Any) -> Any:
    """A new copy of a stored value. Raises ImportError for an instance of the user's own class."""

    def convert_other(item: Any) -> Any:
        if isinstance(item, _OwnClass):
            raise ImportError(
                Message("{name} is not in Airflow's allowed_deserialization_classes.", name=item.name)
            )
        if isinstance(item, LazyXComSequence):  # it was written with its items
            return list(item)
        return _rebuilt(item, load) if isinstance(item, _COLLECTIONS) else item

    return _convert(stored, convert_other)


def is_class_not_allowed(error: BaseException) -> bool:
    """Whether it is that error of `load`."""
    return isinstance(error, ImportError) and "allowed_deserialization_classes" in str(error)


def load_in_database_order(stored: Any, release: Release) -> Any:
    """`load`, for XComs and resume arguments.

    Airflow 3 keeps those as JSONB, and PostgreSQL sorts its keys, shortest first.
    """

    def reordered(value: Any) -> Any:
        if isinstance(value, dict):
            return {
                key: reordered(value[key]) for key in sorted(value, key=lambda key: (len(key.encode()), key))
            }
        return type(value)(map(reordered, value)) if type(value) in (list, tuple) else value

    return reordered(load(stored)) if release.database_sorts_json_keys else load(stored)


def load_resume_kwargs(stored: dict[str, Any], release: Release) -> Any:
    """The arguments for a resume method. Where `load` raises ImportError, this raises KeyError."""
    try:
        return load_in_database_order(stored, release)
    except ImportError as error:  # Airflow goes on to try an older format, which fails like this
        raise KeyError(*error.args) from error


def send_payload(value: Any, release: Release) -> Any:
    """The payload of a `TriggerEvent` as the task will get it. Raises TypeError if it cannot be sent."""
    return _send(value) if release.trigger_payload_is_json else store_loosely(value)


def _send(value: Any) -> Any:
    """An event's payload crosses a JSON channel, which keeps little but JSON and aware datetimes."""

    def convert_other(item: Any) -> Any:
        if isinstance(item, _COLLECTIONS):
            return _send(_in_order(item))
        if isinstance(item, datetime) and item.tzinfo:  # one of pendulum's arrives as a plain one
            return datetime.combine(item.date(), item.time(), item.tzinfo).replace(fold=item.fold)
        if isinstance(item, date | time):
            return item.isoformat()
        if isinstance(item, timedelta):
            return _iso_duration(item)
        if isinstance(item, Decimal | UUID):
            return str(item)
        if isinstance(item, Enum):
            return _send(item.value)
        if _is_dataclass(item):
            return _send(dataclasses.asdict(item))
        raise _cannot_store(item)

    return _convert(value, convert_other)


def as_json(stored: Any) -> Any:
    """A stored value as Airflow's database shows it."""

    def convert_other(item: Any) -> Any:
        name = f"{type(item).__module__}.{type(item).__qualname__}"
        version = 1
        if isinstance(item, _OwnClass):
            name = item.name
            version = 0
            data = as_json(item.data)
        elif isinstance(item, LazyXComSequence):
            name = "airflow.sdk.execution_time.lazy_sequence.LazyXComSequence"
            data = as_json(list(item))
        elif isinstance(item, _COLLECTIONS):
            data = as_json(_in_order(item))
        elif isinstance(item, datetime):
            version = 2
            data = {"timestamp": item.timestamp(), "tz": item.tzname()}
        elif isinstance(item, date | timedelta):
            version = 2
            data = item.isoformat() if isinstance(item, date) else item.total_seconds()
        else:
            data = str(item)
        return {"__classname__": name, "__version__": version, "__data__": data}

    # JSON has no NaN or Infinity, so they become text.
    return json.loads(json.dumps(_convert(stored, convert_other)), parse_constant=str)


def _in_order(collection: Any) -> list[Any]:
    # The order of a set varies from one Python process to the next.
    return list(collection) if isinstance(collection, tuple) else sorted(collection, key=repr)


def _iso_duration(delta: timedelta) -> str:
    size = abs(delta)
    seconds = f"{size.seconds + size.microseconds / 1e6:.6f}".rstrip("0").rstrip(".")
    clock = f"T{seconds}S" if seconds != "0" or not size.days else ""
    return f"{'-' if delta < timedelta() else ''}P{f'{size.days}D' if size.days else ''}{clock}"
