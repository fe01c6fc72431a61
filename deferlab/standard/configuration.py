"""``conf``: Airflow's configuration, as far as DAG files and the stock operators read it."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from deferlab.machine import notes

_UNSET: Any = object()
_CONFIGURATION = {
    ("operators", "default_deferrable"): "False",
    ("core", "default_timezone"): "utc",
    ("core", "executor"): "LocalExecutor",
    ("core", "max_active_tasks_per_dag"): "16",
    ("core", "max_active_runs_per_dag"): "16",
    ("sensors", "default_timeout"): "604800",
    ("webserver", "base_url"): "http://localhost:8080",
}


class _Configuration:
    """A few defaults, which ``AIRFLOW__SECTION__KEY`` in the environment overrides. Others are refused."""

    def _find(self, section: str, key: str) -> str | None:
        variable = f"AIRFLOW__{section}__{key}".upper()
        return os.environ.get(variable, _CONFIGURATION.get((section.lower(), key.lower())))

    def has_option(self, section: str, key: str) -> bool:
        return self._find(section, key) is not None

    def _read(self, convert: Callable[[str], Any], section: str, key: str, fallback: Any = _UNSET) -> Any:
        if (text := self._find(section, key)) is not None:
            return convert(text)
        if fallback is _UNSET:
            notes.refuse(f"conf.get({section!r}, {key!r})")
        return fallback

    def __getattr__(self, name: str) -> Any:
        readers: dict[str, Callable[[str], Any]] = {
            "get": str,
            "getint": int,
            "getfloat": float,
            "getboolean": lambda text: text.lower() in ("true", "t", "1"),
        }
        if name not in readers:
            raise AttributeError(name)
        return partial(self._read, readers[name])


conf = _Configuration()
