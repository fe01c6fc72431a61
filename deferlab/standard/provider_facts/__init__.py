"""What the published providers' source says of their operators and sensors.

Each JSON file here is one provider, and is read when a DAG first uses it. tests/standard/providers/
write_facts.py writes them.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

_FOLDER = Path(__file__).parent
_ROOT = "airflow.providers."


@dataclass(frozen=True, kw_only=True)
class ClassFacts:
    """One class. It waits as its newest version does, and takes the arguments of any version."""

    name: str
    package: str  # such as "apache-airflow-providers-amazon"
    version: str  # the newest that was read
    last_version: str = ""  # if the class is gone: the last version that had it
    is_sensor: bool = False
    poke_mode_only: bool = False

    arguments: frozenset[str]  # its own: those of `BaseOperator` and `BaseSensorOperator` are not listed
    required: tuple[str, ...] = ()  # by every version
    takes_any: bool = False  # its source does not show what becomes of other arguments
    defaults: Mapping[str, Any] = field(default_factory=dict)  # the plain ones that it keeps as attributes

    # Empty if it cannot defer, and "always" if it has no switch. Otherwise, the default of `deferrable`.
    defers: Literal["", "always", "on", "off", "config"] = ""
    not_deferrable_in: str = ""  # the newest of the versions read that lacks the switch
    needs: tuple[str, ...] = ()  # it defers only if these arguments are true
    ruled_out_by: tuple[str, ...] = ()  # and none of these is
    polling_argument: str = ""  # the seconds between polls of its job; for a sensor, between its trigger's
    deferred_poke_interval: float | None = None  # the default of `poke_interval`, if it changes on deferring

    @property
    def has_switch(self) -> bool:
        """Whether `deferrable` decides if it defers."""
        return self.defers not in ("", "always")


@cache
def _table(provider: str) -> dict[str, Any]:
    rows: dict[str, Any] = json.loads((_FOLDER / f"{provider}.json").read_bytes())
    return rows


@cache
def _providers() -> list[str]:
    return [file.stem for file in _FOLDER.glob("*.json")]


@cache
def facts_of(classpath: str) -> ClassFacts | None:
    """The facts of a class, given by its dotted path. None if the table lacks it, or its provider."""
    module, _, name = classpath.rpartition(".")
    provider = next((p for p in _providers() if module.startswith(f"{_ROOT}{p.replace('-', '.')}.")), None)
    if provider is None or not isinstance(row := _table(provider).get(name), dict):
        return None
    row = dict(row)
    lists: dict[str, Any] = {
        key: tuple(row.pop(key, "").split()) for key in ("required", "needs", "ruled_out_by")
    }
    defaults = dict.fromkeys(row.pop("none_by_default", "").split()) | row.pop("defaults", {})
    return ClassFacts(
        name=name,
        package=f"apache-airflow-providers-{provider}",
        version=_table(provider)["version"],
        arguments=frozenset({*row.pop("other_arguments", "").split(), *lists["required"], *defaults}),
        defaults=defaults,
        **lists,
        **row,
    )
