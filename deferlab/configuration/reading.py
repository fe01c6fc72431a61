"""Put the sources of settings together, in Airflow's order, and read those that deferlab acts on."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from deferlab.configuration import keys, sources
from deferlab.configuration.recorded import recorded
from deferlab.configuration.sources import ConfigOption, Layer
from deferlab.machine.owner import Note
from deferlab.messages import DeferlabError, Message
from deferlab.sdk.config import DEFAULT_CONFIG, Config, Given
from deferlab.sdk.releases import Release


class Configured(NamedTuple):
    """What the settings come to. `changed` has the value of each that is not Airflow's default."""

    config: Config
    release: Release
    changed: dict[str, Any]
    notes: tuple[Note, ...]


def read_settings(
    option: ConfigOption, dag_paths: Sequence[Path], release: Release, overruled: Sequence[str] = ()
) -> Configured:
    """Read the settings: a mapping in `option` first, then the environment, and then one file.

    :param overruled: the settings that one of deferlab's own options replaces.
    :raises DeferlabError: if the file or a value cannot be used.
    """
    if not isinstance(option, Mapping | str | os.PathLike | None):
        raise DeferlabError(Message("config must be a dict of settings, or the path of an airflow.cfg."))
    file = sources.find_file(None if isinstance(option, Mapping) else option, dag_paths)
    layers = [
        sources.from_file(file) if file else {},
        sources.from_environment(),
        sources.from_mapping(option) if isinstance(option, Mapping) else {},
    ]
    if not any(layers) and not dag_paths:
        return Configured(DEFAULT_CONFIG, release, {}, ())
    home = _home(file, dag_paths)
    if not any(layers):
        return Configured(Config(home=home), release, {}, ())
    given = {name: each for layer in layers for name, each in _with_newer_names(layer, release).items()}
    changed, notes = _changes({name: given[name] for name in given if name not in overruled}, release)
    fields = {name.partition(".")[2]: changed[name] for name in changed.keys() & keys.OF_CONFIG.keys()}
    return Configured(Config(**fields, given=given, home=home), _adjusted(release, changed), changed, notes)


def _home(file: Path | None, dag_paths: Sequence[Path]) -> str:
    """``AIRFLOW_HOME``: the folder that holds ``dags``, or else the settings, or else as the machine says."""
    above = [folder.parent for path in dag_paths for folder in (path, *path.parents) if folder.name == "dags"]
    return str(next(iter(above), file.absolute().parent if file else os.environ.get("AIRFLOW_HOME", "")))


def _with_newer_names(layer: Layer, release: Release) -> Layer:
    """Within one source, a setting's present name comes before an older one that the release still reads."""
    older_names = recorded(release).older_names if layer else {}
    return {name: layer[older] for name, older in older_names.items() if older in layer} | layer


def _changes(given: Layer, release: Release) -> tuple[dict[str, Any], tuple[Note, ...]]:
    defaults = recorded(release).defaults | keys.UNLISTED
    changed = {}
    read: dict[str, list[str]] = {}
    warnings = []
    for name in keys.KINDS:
        spellings = [name, keys.AIRFLOW_2_NAMES.get(name, name)]
        own = next((each for each in spellings if each in defaults), None)
        if name.endswith("depends_on_past_by_default") and not release.first_depends_on_past_is_ignored:
            continue  # Airflow 3 lists it, and never reads it
        if own is not None and own in given:
            value = _value(name, own, given[own], release)
            if value == _value(name, own, Given(defaults[own], ""), release):
                continue
            if name in keys.NOT_SIMULATED:
                warnings.append(_not_simulated(own, given[own]))
            else:
                changed[name] = value
                read.setdefault(_origin(given[own]), []).append(_written(own, given[own]))
        elif own is not None and (other := next((each for each in spellings if each in given), None)):
            warnings.append(_misnamed(other, own, release))
    notes = [
        Note(
            "settings",
            "settings-read",
            Message("Read from {source}: {settings}", source=source, settings=", ".join(lines)),
        )
        for source, lines in read.items()
    ]
    return changed, (*notes, *(Note("warning", "setting-ignored", message) for message in warnings))


def _value(name: str, spelling: str, given: Given, release: Release) -> Any:
    kind = keys.kind_in(name, parallelism_may_be_zero=release.parallelism_may_be_zero)
    try:
        return kind.read(given.text)
    except (ValueError, OSError):  # a zone's name is looked up as a file
        raise DeferlabError(
            Message(
                "{source}: {setting} must be {expected}, not {text!r}.",
                source=given.source,
                setting=in_brackets(spelling),
                expected=kind.expected,
                text=given.text,
            )
        ) from None


def in_brackets(name: str) -> str:
    """ "section.key" as Airflow's manual writes it: "[section] key"."""
    return "[{}] {}".format(*name.rsplit(".", 1))


def _written(name: str, given: Given) -> str:
    return f"{in_brackets(name)} = {given.text}"


def _origin(given: Given) -> str:
    return "AIRFLOW__*" if given.source.startswith("AIRFLOW__") else given.source


def _not_simulated(name: str, given: Given) -> Message:
    return Message(
        "{source}: {setting} can change how tasks wait, and is not simulated.",
        source=given.source,
        setting=_written(name, given),
    )


def _misnamed(name: str, own: str, release: Release) -> Message:
    return Message(
        "Airflow {release} ignores {setting}. Its name there is {name}.",
        release=release.name,
        setting=in_brackets(name),
        name=in_brackets(own),
    )


def _adjusted(release: Release, changed: Mapping[str, Any]) -> Release:
    """Some differences between releases are only their defaults for a setting."""
    fields = {
        "scheduler.catchup_by_default": "catchup_by_default",
        "scheduler.create_cron_data_intervals": "schedules_have_intervals",
        "scheduler.ignore_first_depends_on_past_by_default": "first_depends_on_past_is_ignored",
    }
    return replace(release, **{fields[name]: changed[name] for name in fields.keys() & changed.keys()})
