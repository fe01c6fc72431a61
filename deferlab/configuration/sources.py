"""Find the settings that somebody has given: in a file, in the environment, or in Python."""

import configparser
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from deferlab.configuration.recorded import names_in_any_release
from deferlab.messages import DeferlabError, Message
from deferlab.sdk.config import Given

ConfigOption = Mapping[str, Any] | str | os.PathLike[str] | None
Layer = dict[str, Given]  # by "section.key"

IN_PYTHON = "config="
_PREFIX = "AIRFLOW__"
_IN_A_PROJECT = ("airflow.cfg", "config/airflow.cfg")  # the second is where Airflow's Compose file has it


def variable_for(name: str) -> str:
    """The environment variable of "section.key"."""
    section, _, key = name.rpartition(".")
    return f"{_PREFIX}{section.replace('.', '_')}__{key}".upper()


def from_environment() -> Layer:
    """What the variables ``AIRFLOW__SECTION__KEY`` say."""
    return {
        name.removeprefix(_PREFIX).replace("__", ".", 1).lower(): Given(os.path.expandvars(text), name)
        for name, text in os.environ.items()
        if name.startswith(_PREFIX) and name.isupper()
    }


def from_mapping(given: Mapping[str, Any]) -> Layer:
    """What ``{"section.key": value}`` or ``{"section": {"key": value}}`` says.

    :raises DeferlabError: for a name with no section, or one that looks like a slip of the pen.
    """
    layer = {}
    for outer, inner in given.items():
        values = (
            {f"{outer}.{key}": inner[key] for key in inner} if isinstance(inner, Mapping) else {outer: inner}
        )
        for name, value in values.items():
            _check_name(str(name).lower())
            value = round(value.total_seconds()) if isinstance(value, timedelta) else value
            layer[name.lower()] = Given("" if value is None else str(value), IN_PYTHON)
    return layer


def _check_name(name: str) -> None:
    known = names_in_any_release()
    if name in known:
        return
    section, _, key = name.rpartition(".")
    meant = get_close_matches(name, known, n=1, cutoff=0.93)
    if not section or any(each.startswith(f"{section}.") for each in known):  # not a section of one's own
        meant += sorted(each for each in known if each.endswith(f".{key}"))
    if meant:
        raise DeferlabError(
            Message("Airflow has no setting {name!r}. Did you mean {meant!r}?", name=name, meant=meant[0])
        )
    if not section:
        raise DeferlabError(Message('Name a setting as "section.key", not as {name!r}.', name=name))


def find_file(named: str | os.PathLike[str] | None, dag_paths: Sequence[Path]) -> Path | None:
    """The one file to read: that `named`, or ``AIRFLOW_CONFIG``, or the project's, or ``AIRFLOW_HOME``'s."""
    if named is not None:
        return Path(named).expanduser()
    if chosen := os.environ.get("AIRFLOW_CONFIG"):
        return path if (path := Path(chosen).expanduser()).is_file() else None
    candidates = [
        folder / name for path in dag_paths for folder in _folders_above(path) for name in _IN_A_PROJECT
    ]
    if home := os.environ.get("AIRFLOW_HOME"):
        candidates.append(Path(home, "airflow.cfg").expanduser())
    return next(filter(os.path.isfile, candidates), None)


def _folders_above(path: Path) -> Iterator[Path]:
    """From `path` up to the root of its repository; outside one, as far as the parent of its ``dags``."""
    folders = [path, *path.parents] if path.is_dir() else list(path.parents)
    roots = [at for at, folder in enumerate(folders) if os.path.exists(folder / ".git")]
    roots += [at + 1 for at, folder in enumerate(folders) if folder.name == "dags"]
    yield from folders[: (roots[0] if roots else 1) + 1]


def from_file(path: Path) -> Layer:
    """What an airflow.cfg says.

    :raises DeferlabError: if it cannot be read. The message quotes no line, since some hold secrets.
    """
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise DeferlabError(Message("{path} does not exist.", path=path)) from None
    except (OSError, UnicodeError):
        raise DeferlabError(Message("{path} cannot be read as a file of UTF-8 text.", path=path)) from None
    except configparser.Error as error:
        line = getattr(error, "lineno", None) or error.errors[0][0]  # type: ignore[attr-defined]
        raise DeferlabError(
            Message(
                "{path}:{line}: this is not a new [section], nor a new key = value inside one.",
                path=path,
                line=line,
            )
        ) from None
    source = os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
    return {
        f"{section.lower()}.{key}": Given(os.path.expandvars(text.replace("%%", "%")), source)
        for section in parser.sections()
        for key, text in parser.items(section)
    }


def hide_machine_settings() -> dict[str, str]:
    """Make this process, and those that it starts, find no settings. Give the variables that were removed."""
    names = [name for name in os.environ if name.startswith(_PREFIX) or name == "AIRFLOW_CONFIG"]
    removed = {name: os.environ.pop(name) for name in names}
    os.environ["AIRFLOW_CONFIG"] = os.devnull
    return removed


@contextmanager
def machine_settings_hidden() -> Iterator[None]:
    """`hide_machine_settings`, for the length of a ``with`` block."""
    removed = hide_machine_settings()
    try:
        yield
    finally:
        hide_machine_settings()
        del os.environ["AIRFLOW_CONFIG"]
        os.environ.update(removed)
