"""What a DAG file can import from each real release of Airflow.

airflow_names.json holds the names, and tests/loading/record_names.py writes it.
"""

import json
from functools import cache
from pathlib import Path
from typing import Literal

from deferlab.sdk.releases import DEFAULT_RELEASE, RELEASES, Release

ImportStatus = Literal["current", "deprecated", "removed"]

# Airflow was recorded without these packages, so any name is taken to exist in them...
_UNRECORDED = ("airflow.providers.", "airflow.contrib.", "astronomer.")
# ...except in these parts, which were installed.
_RECORDED = ("airflow.providers.standard.", "airflow.providers.common.compat.")
_ONLY_IN_AIRFLOW_2 = ("airflow.contrib.", "astronomer.")


@cache
def _recorded() -> dict[str, dict[str, str]]:
    """For each release and module, its names. A deprecated one ends in a question mark."""
    recorded: dict[str, dict[str, str]] = json.loads(
        Path(__file__).with_name("airflow_names.json").read_bytes()
    )
    for modules in recorded.values():
        modules["airflow"] += " __version__"
        modules |= {"asgiref": "", "asgiref.sync": "sync_to_async async_to_sync"}
        for path in list(modules):  # packages of which only a part was recorded
            while (path := path.rpartition(".")[0]) and path not in modules:
                modules[path] = ""
    return recorded


def is_unrecorded(path: str) -> bool:
    """Whether the module is in a package, such as a provider, whose names deferlab does not know."""
    return f"{path}.".startswith(_UNRECORDED) and not f"{path}.".startswith(_RECORDED)


@cache
def _entries(release_name: str, path: str) -> frozenset[str]:
    """The module's names as recorded, question marks included."""
    return frozenset(_recorded()[release_name].get(path, "").split())


def names_ever_in(path: str) -> set[str]:
    """The names that any release has in that module."""
    return {entry.rstrip("?") for release in RELEASES for entry in _entries(release.name, path)}


def exists(release: Release, path: str, name: str = "") -> bool:
    """Whether that release can import the module, or the name from it."""
    if is_unrecorded(path):
        return release.accepts_old_spellings or not f"{path}.".startswith(_ONLY_IN_AIRFLOW_2)
    modules = _recorded()[release.name]
    if name and f"{path}.{name}" not in modules:
        return not _entries(release.name, path).isdisjoint((name, f"{name}?"))
    return path in modules


def ever_existed(path: str, name: str = "") -> bool:
    """Whether any release can import the module, or the name from it."""
    return any(exists(release, path, name) for release in RELEASES)


def import_status(path: str, name: str) -> ImportStatus:
    """What the default release makes of ``from path import name``. A deprecated one works, with a warning."""
    if not exists(DEFAULT_RELEASE, path, name):
        return "removed"
    return "deprecated" if f"{name}?" in _entries(DEFAULT_RELEASE.name, path) else "current"
