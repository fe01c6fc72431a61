"""Answer ``import airflow...`` with made-up modules, whose names are looked up as they are asked for."""

import sys
from collections.abc import Sequence
from functools import partial
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType
from typing import Any

from deferlab.loading import libraries, recorded_names
from deferlab.loading.exports import EXPORTS
from deferlab.loading.fallbacks import has_fallback, is_importing
from deferlab.loading.imported import Imported
from deferlab.loading.names import export_of, find
from deferlab.machine import notes
from deferlab.machine.owner import Note
from deferlab.machine.usercode import is_user_file
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions.arguments import old_spelling

ROOTS = ("airflow", "astronomer")

# Each Airflow 2 import seen, by file and spelling, with what it gave.
old_imports: dict[tuple[str, str], tuple[Note, object]] = {}


class AirflowModule(ModuleType):
    """A module under ``airflow`` that has no file. Each name is looked up when it is asked for."""

    def __call__(self, *args: object, **kwargs: object) -> Any:
        """In a provider, a function cannot be told from a module until it is called."""
        return Imported(self.__name__)(*args, **kwargs)


class _Finder(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        root = name.partition(".")[0]
        if root not in ROOTS and (root != "asgiref" or PathFinder.find_spec(root)):
            return None
        caller = _caller_outside_importlib(sys._getframe(1))
        if not recorded_names.ever_existed(name) or (
            has_fallback(caller) and not recorded_names.exists(runtime.release(), name)
        ):
            if not is_importing(caller):
                return None
            message = Message("Airflow has no module {path}, or none that deferlab knows.", path=name)
            raise ModuleNotFoundError(message, name=name)
        return ModuleSpec(name, self, is_package=True)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return AirflowModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_look_up, module.__name__)


FINDER = _Finder()


def _caller_outside_importlib(frame: FrameType) -> FrameType:
    while frame.f_back and frame.f_code.co_filename.startswith(("<frozen importlib", libraries.__file__)):
        frame = frame.f_back
    return frame


def _look_up(path: str, name: str) -> Any:
    """The ``__getattr__`` of the module `path`."""
    if name == "__all__":
        names = [
            name for name in recorded_names.names_ever_in(path) if export_of(path, name) and name[0] != "_"
        ]
        # Only a module that the release lacks altogether gives the names of another release.
        return sorted(
            [name for name in names if recorded_names.exists(runtime.release(), path, name)] or names
        )
    caller = _caller_outside_importlib(sys._getframe(1))
    importing = is_importing(caller)
    by_user = is_user_file(caller.f_code.co_filename)
    # Tools that probe every module must not find that a provider has whatever they ask for.
    probing = recorded_names.is_unrecorded(path) and (
        name[0] == "_" or not (importing or by_user or name[0].isupper())
    )
    if probing or not recorded_names.ever_existed(path, name):
        if importing and (export := EXPORTS.get(name)) and export.home:
            raise ImportError(
                Message(
                    "{path} has no {name}. Import it from {home}.", path=path, name=name, home=export.home
                )
            )
        raise AttributeError(f"module {path!r} has no attribute {name!r}")
    if not recorded_names.exists(runtime.release(), path, name) and has_fallback(caller):
        raise ModuleNotFoundError(f"No module named {path!r}", name=path)
    found = find(path, name)
    if by_user and not isinstance(found, AirflowModule):
        _note_old_import(path, name, found)
    return found


def _note_old_import(path: str, name: str, found: object) -> None:
    """If Airflow 3 deprecates or lacks this import, make a note: for the running task, or to keep."""
    status = recorded_names.import_status(path, name)
    spelling = f'"from {path} import {name}"'
    if status == "current" or (location := notes.here()) is None:
        return
    if status == "removed":
        note = old_spelling(spelling)
    elif (export := export_of(path, name)) and export.home not in ("", path):
        message = Message(
            "Airflow 3 deprecates {spelling}. Import it from {home}.", spelling=spelling, home=export.home
        )
        note = Note("leniency", "airflow-2-import", message, location)
    else:
        return
    if not runtime.running_task():
        old_imports[location.file, spelling] = (note, found)
    elif not runtime.release().accepts_old_spellings:
        notes.add(note)
