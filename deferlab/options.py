"""Check the options that `simulate`, its relatives and the command line share."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, TypedDict

from deferlab.configuration.reading import read_settings
from deferlab.configuration.sources import ConfigOption
from deferlab.durations import Duration, seconds
from deferlab.engine.schedules.timetable import plain_utc
from deferlab.engine.settings import START, Pool, Settings
from deferlab.machine.limits import Limits
from deferlab.messages import DeferlabError, Message
from deferlab.sdk.definitions import timezone
from deferlab.sdk.definitions.connections import Connection
from deferlab.sdk.releases import DEFAULT_RELEASE, release_named

Pools = Mapping[str, int | str | Pool] | Iterable[str] | str
_MOST_TRIGGERERS = 1000
_YEARS = range(1971, 2200)
# The setting that each option replaces.
_SETTINGS = {
    "parallelism": "core.parallelism",
    "triggerer_capacity": "triggerer.capacity",
    "default_pool": "core.default_pool_task_slot_count",
}


class Options(TypedDict, total=False):
    """The keyword arguments of `simulate`, whose docstring describes each."""

    airflow: str  # "3.4" or "2.11"
    config: ConfigOption  # {"operators.default_deferrable": True}, or the path of an airflow.cfg
    pools: Pools  # {"small": 2, "strict": "2+deferred"}
    pool: Pools  # the same, as the command line spells it: "small=2"
    parallelism: int
    triggerers: int
    triggerer_capacity: int
    until: Duration | None
    start: datetime | str | None  # text is read as ISO 8601
    backlog: bool | None
    variables: Mapping[str, Any]
    connections: Mapping[str, str | Mapping[str, Any] | Connection]  # a URI, JSON, or its fields
    conf: Mapping[str, Any] | str  # the runs' conf, which also sets their params; text is read as JSON
    seed: int
    allow_io: bool
    assume: bool
    limits: Limits


def settings_from(options: Options, dag_paths: Sequence[Path] = ()) -> Settings:
    """Check the options, and fill in the rest from the settings, which may lie beside `dag_paths`.

    :raises DeferlabError: for an unknown option, or a value that cannot be used.
    """
    for name in options.keys() - Options.__annotations__.keys():
        raise DeferlabError(Message("{owner} has no argument {name!r}.", owner="simulate", name=name))
    until = options.get("until")
    start = options.get("start")
    if until is not None and not seconds(until):
        raise DeferlabError(
            Message("{name} must be a positive number, not {value!r}.", name="until", value=until)
        )
    pools = _pools(options.get("pools", ())) | _pools(options.get("pool", ()))
    configured = read_settings(
        options.get("config"),
        dag_paths,
        release_named(options.get("airflow", DEFAULT_RELEASE.name)),
        overruled=[setting for name, setting in _SETTINGS.items() if name in options or name in pools],
    )
    counts = {name: configured.changed[key] for name, key in _SETTINGS.items() if key in configured.changed}
    if "default_pool" in counts:
        pools["default_pool"] = Pool(counts["default_pool"])
    return Settings(
        release=configured.release,
        config=configured.config,
        config_notes=configured.notes,
        pools={**Settings().pools, **pools},
        parallelism=_count(counts | options, "parallelism", least=1),
        triggerers=_count(options, "triggerers", least=0, most=_MOST_TRIGGERERS),
        triggerer_capacity=_count(counts | options, "triggerer_capacity", least=1),
        start=START if start is None else _instant(start),
        backlog=options.get("backlog"),
        until=None if until is None else seconds(until),
        variables={
            key: value if isinstance(value, str) else json.dumps(value)
            for key, value in options.get("variables", {}).items()
        },
        connections=_connections(options.get("connections", {})),
        conf=_conf(options.get("conf", {})),
        seed=_count(options, "seed", least=0),
        allow_io=options.get("allow_io", False),
        assume=options.get("assume", False),
        limits=options.get("limits", Limits()),
    )


def _instant(given: datetime | str) -> datetime:
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(given.strip()) if isinstance(given, str) else given
        if isinstance(moment, datetime) and moment.year in _YEARS:
            return plain_utc(timezone.coerce_datetime(moment))
    raise DeferlabError(
        Message(
            "start must be a date and time from 1971 to 2199, such as 2026-03-08 or 2026-03-08T22:00+09:00,"
            " not {value!r}.",
            value=given,
        )
    )


def assuming(options: Options) -> Options:
    """The options with `assume` on unless they say otherwise, as everything but `simulate` has it."""
    return {"assume": True, **options}


def _count(options: Mapping[str, Any], name: str, least: int, most: int = 10**9) -> int:
    value = options.get(name, getattr(Settings, name))
    if not isinstance(value, int) or not least <= value <= most:
        raise DeferlabError(
            Message(
                "{name} must be a whole number from {least} to {most}, not {value!r}.",
                name=name,
                least=least,
                most=most,
                value=value,
            )
        )
    return value


def _connections(given: Mapping[str, str | Mapping[str, Any] | Connection]) -> dict[str, str]:
    if not isinstance(given, Mapping):
        raise DeferlabError(Message("connections must be a dict from each id to its URI."))
    texts = {}
    for conn_id, value in given.items():
        text = value.as_json() if isinstance(value, Connection) else value
        texts[conn_id] = text if isinstance(text, str) else json.dumps(text, default=str)
        try:
            Connection.from_text(texts[conn_id], conn_id)
        except ValueError as error:
            raise DeferlabError(*error.args) from None
    return texts


def _conf(given: Mapping[str, Any] | str) -> dict[str, Any]:
    try:
        conf = json.loads(given if isinstance(given, str) else json.dumps(given))
    except (TypeError, ValueError):
        conf = None
    if not isinstance(conf, dict):
        raise DeferlabError(Message("conf must be a JSON object, not {value!r}.", value=given))
    return conf


def _pools(given: Pools) -> dict[str, Pool]:
    if isinstance(given, Mapping):
        given = [f"{name}={_size_as_text(size)}" for name, size in given.items()]
    pools = {}
    for text in [given] if isinstance(given, str) else given:
        if not (found := re.fullmatch(r"\s*(.+?)\s*=\s*(-1|\d+)\s*(\+deferred)?\s*", text)):
            raise DeferlabError(
                Message("{text!r} is not a pool. Write NAME=SLOTS or NAME=SLOTS+deferred.", text=text)
            )
        pools[found[1]] = Pool(int(found[2]), bool(found[3]))
    return pools


def _size_as_text(size: int | str | Pool) -> str:
    if isinstance(size, Pool):
        return f"{size.slots}+deferred" if size.include_deferred else f"{size.slots}"
    return f"{size}"
