"""Give the user's code a placeholder for a library that is not installed. A mistyped import stays an error.

The placeholder is handed to that ``import`` statement alone. It never enters ``sys.modules``, where a real
library that looks for an optional one would find it.
"""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from types import FrameType, ModuleType, SimpleNamespace
from typing import Any

from deferlab.loading.fallbacks import has_fallback
from deferlab.loading.imported import Imported, is_parsing
from deferlab.loading.slips import is_slip
from deferlab.machine import notes
from deferlab.machine.patches.tools import import_statements
from deferlab.machine.usercode import is_user_file
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.dag import DAG

_MISSING_LIBRARY = "missing-library"  # the code of the note
_OURS = ("airflow", "astronomer", "deferlab")
# Published libraries whose names are one letter from a module of Python's, or are often a project's folder.
_PUBLISHED = {
    *("ujson", "jsons", "json5", "hjson", "ijson", "bson", "httpx", "lxml", "emails", "toml", "tomli"),
    *("yaml", "operators", "xarray", "zarr", "cftime", "ftputil"),
    *("attr", "attrs", "redis", "regex", "mock", "pytz", "mysql", "pika", "ldap", "dask", "gssapi", "rsa"),
    *("docker", "kubernetes", "dbt", "google", "azure", "snowflake", "databricks", "great_expectations"),
    *("soda", "mlflow", "slack", "github", "spark", "kafka", "elasticsearch", "requests", "cosmos", "ray"),
}
# Airflow has imported these, so a file that imports only their package can use them.
_LOADED_BY_AIRFLOW = {
    "urllib": ("error", "parse", "request"),
    "importlib": ("metadata", "util"),
    "logging": ("config", "handlers"),
    "dateutil": ("parser", "relativedelta", "tz"),
}
# Names that came after Python 3.11. The deployment may have a later Python than this machine.
_NEWER_PYTHON = {
    "typing": ("override", "TypeAliasType", "ReadOnly", "TypeIs", "NoDefault"),
    "collections.abc": ("Buffer",),
    "itertools": ("batched",),
    "warnings": ("deprecated",),
    "copy": ("replace",),
}


def placeholders_for_libraries() -> AbstractContextManager[None]:
    """Inside the block, that applies to a file being parsed, and with `assume` to a task."""
    return import_statements(partial(_import, cache(_is_library)))


def missing_libraries(dags: Iterable[DAG]) -> list[str]:
    """The modules for which the files of these DAGs got placeholders."""
    found = (
        note.message.values["name"] for dag in dags for note in dag.notes if note.code == _MISSING_LIBRARY
    )
    return list(map(str, dict.fromkeys(found)))


def _import(
    is_library: Callable[[str, str], bool],
    real: Callable[..., ModuleType],
    name: str,
    globals: Any = None,
    locals: Any = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> Any:
    try:
        module = real(name, globals, locals, fromlist, level)
    except ModuleNotFoundError as error:
        missing = error.name or ""
        is_own_import = not level and f"{name}.".startswith(f"{missing}.")
        if not (is_own_import and _may_be_assumed(sys._getframe(1)) and is_library(missing, name)):
            raise
    else:
        if name in _LOADED_BY_AIRFLOW and not level and is_user_file(sys._getframe(1).f_code.co_filename):
            real(name, fromlist=_LOADED_BY_AIRFLOW[name])
        newer = [each for each in fromlist or () if each in _NEWER_PYTHON.get(name, ())]
        if newer and not level and _may_be_assumed(sys._getframe(1)):
            return SimpleNamespace(**{each: Imported(f"{name}.{each}") for each in newer} | vars(module))
        if level or not _lacks_library(module, fromlist) or not _may_be_assumed(sys._getframe(1)):
            return module
        missing = name
    if is_parsing():
        message = Message(
            "Modules that were not found became placeholders: {name}. To run one, install it where deferlab"
            " is installed, or put it beside the DAG file or on PYTHONPATH.",
            name=missing,
        )
        notes.note("assumed", _MISSING_LIBRARY, message)
    placeholder = Imported(name if fromlist else name.partition(".")[0])
    if fromlist and "*" in fromlist:
        vars(placeholder)["__all__"] = _unbound_names(sys._getframe(1))
    return placeholder


def _may_be_assumed(frame: FrameType) -> bool:
    installation = runtime.installation()
    by_user = is_user_file(frame.f_code.co_filename)
    return bool(installation and installation.assume and by_user and not has_fallback(frame))


def _is_library(missing: str, wanted: str) -> bool:
    """Whether a module that was not found is someone else's, and not a slip in the name of one here."""
    package, _, last = missing.rpartition(".")
    if missing.partition(".")[0] in _OURS:
        return False
    if package:
        return _is_empty_namespace(sys.modules.get(package))
    near = [name for name in _names_at_hand() if is_slip(last, name)]
    if wanted != missing:  # "operators.gcp" cannot be meant for Python's "operator", which is no package
        near = [name for name in near if name not in sys.stdlib_module_names or _is_package(name)]
    return last in _PUBLISHED or not near


def _is_package(name: str) -> bool:
    spec = find_spec(name)
    return bool(spec and spec.submodule_search_locations)


def _lacks_library(module: ModuleType, fromlist: Sequence[str] | None) -> bool:
    """Whether the import found only a folder that has the library's name."""
    if not _is_empty_namespace(module):
        return False
    if fromlist:
        return not all(hasattr(module, name) for name in fromlist)
    return all(name.startswith("__") for name in vars(module))


def _is_empty_namespace(module: object) -> bool:
    """Whether it is a folder that libraries share, such as ``google``, or one of the user's with no code."""
    if type(module) is not ModuleType or vars(module).get("__file__") or "__path__" not in vars(module):
        return False
    if module.__name__.partition(".")[0] in _PUBLISHED:
        return True
    return not any(is_user_file(folder) and any(Path(folder).rglob("*.py")) for folder in module.__path__)


def _names_at_hand() -> Iterable[str]:
    """The modules that an import may have been meant for: Python's, Airflow and the user's own."""
    yield from _OURS
    yield from (name for name in sys.stdlib_module_names if not name.startswith("_"))
    for folder in sys.path:
        if is_user_file(os.path.join(folder, "")) and os.path.isdir(folder):
            yield from (name.removesuffix(".py") for name in os.listdir(folder))


def _unbound_names(frame: FrameType) -> list[str]:
    """What ``import *`` is taken to bring: the globals that the file reads and nothing else gives it."""
    names: set[str] = set()
    todo = [frame.f_code]
    while todo:
        code = todo.pop()
        names.update(code.co_names)
        todo += [inner for inner in code.co_consts if isinstance(inner, type(code))]
    known = frame.f_globals.keys() | frame.f_builtins.keys()
    return sorted(name for name in names - known if name.isidentifier() and name[0] != "_")
