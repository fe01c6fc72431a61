"""Every setting that a release has. tests/configuration/record_defaults.py wrote the table."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from deferlab.sdk.releases import Release


class Recorded(NamedTuple):
    """One release's settings. Each name is "section.key"."""

    defaults: dict[str, str]  # with places such as {AIRFLOW_HOME}
    older_names: dict[str, str]  # which that release still reads
    sensitive: list[str]


@cache
def _table() -> dict[str, Recorded]:
    table = json.loads(Path(__file__).with_name("defaults.json").read_text(encoding="utf-8"))
    return {name: Recorded(**row) for name, row in table.items()}


def recorded(release: Release) -> Recorded:
    """The settings of that release."""
    return _table()[release.name]


def names_in_any_release() -> set[str]:
    """Every name that some release reads."""
    return {name for row in _table().values() for name in (*row.defaults, *row.older_names.values())}
