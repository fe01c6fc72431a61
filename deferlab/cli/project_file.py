"""The table ``[tool.deferlab]`` of a project's pyproject.toml, which gives the commands their defaults."""

import os
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import typer

from deferlab.messages import DeferlabError, Message

# Each key but the last two is the flag of that name. --allow-io is left out: only a person may give it.
_KEYS: dict[str, type] = {
    **dict.fromkeys(("airflow", "start", "until", "world", "config", "lang", "format"), str),
    **dict.fromkeys(("parallelism", "triggerers"), int),
    **dict.fromkeys(("pool", "var", "conn", "arrive", "takes", "limit", "ignore"), list),
    **dict.fromkeys(("strict", "assume"), bool),
    "paths": list,
    "per-file-ignores": dict,
}
_NAME_A_FILE = ("world", "config")
_EXAMPLES = {str: '"text"', int: "4", bool: "true", list: '["a", "b"]', dict: '{"dags/old/*" = ["rule"]}'}


class ProjectFile(NamedTuple):
    """A checked table, and the folder that its paths count from."""

    folder: Path
    table: dict[str, Any]

    @classmethod
    def above(cls, files: Sequence[Path]) -> "ProjectFile":
        """The nearest table at or above all the files, or above the current folder. It may be empty.

        :raises DeferlabError: if the table cannot be read, or has an unknown key or a wrong type.
        """
        start = Path(os.path.commonpath([os.path.abspath(file) for file in files or [Path()]]))
        for folder in (start, *start.parents):
            if (table := _table_in(folder / "pyproject.toml")) is not None:
                return cls(folder, table)
        return cls(Path.cwd(), {})

    def beneath_flags(self, context: typer.Context, values: dict[str, Any]) -> dict[str, Any]:
        """A command's `values`, with the table's for each flag that was not given. Lists are joined."""
        merged = dict(values)
        names = {flag.removeprefix("--"): str(p.name) for p in context.command.params for flag in p.opts}
        for key in self.table.keys() & names.keys():
            name = names[key]
            value = self.table[key]
            source = context.get_parameter_source(name)
            if isinstance(value, list):
                merged[name] = [*value, *(values[name] or ())]
            elif source and source.name == "DEFAULT":
                merged[name] = self.folder / value if key in _NAME_A_FILE else value
        return merged


def _table_in(file: Path) -> dict[str, Any] | None:
    text = file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
    if "deferlab" not in text:  # a fault in a file that is not meant for deferlab must not stop it
        return None
    try:
        table = tomllib.loads(text).get("tool", {}).get("deferlab")
    except tomllib.TOMLDecodeError as error:
        raise DeferlabError(f"{file}: {error}") from None
    if table is not None and not isinstance(table, dict):
        raise _wrong_type(file, "tool.deferlab", "{strict = true}")
    for key, value in (table or {}).items():
        if key not in _KEYS:
            message = Message(
                "{file}: [tool.deferlab] has no key {key!r}. Its keys are: {known}.",
                file=file,
                key=key,
                known=", ".join(sorted(_KEYS)),
            )
            raise DeferlabError(message)
        if not _is_of(value, _KEYS[key]):
            raise _wrong_type(file, key, '"2.11"' if key == "airflow" else _EXAMPLES[_KEYS[key]])
    return table


def _is_of(value: Any, kind: type) -> bool:
    """A list holds text, and a table holds such lists."""
    if isinstance(value, dict):
        return kind is dict and all(_is_of(item, list) for item in value.values())
    if isinstance(value, list):
        return kind is list and all(_is_of(item, str) for item in value)
    return type(value) is kind


def _wrong_type(file: Path, key: str, example: str) -> DeferlabError:
    return DeferlabError(
        Message(
            "{file}: {key} has the wrong type. Write it like this: {key} = {example}",
            file=file,
            key=key,
            example=example,
        )
    )
