"""Read DAG files as Airflow's DAG processor does: by running them."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType

from deferlab.engine.settings import Settings
from deferlab.loading.finder import ROOTS, old_imports
from deferlab.loading.folders import dag_files, import_roots
from deferlab.loading.imports import airflow_imports
from deferlab.machine.clock import Clock, Process, Shutdown
from deferlab.machine.isolation.memory import Memory
from deferlab.machine.owner import Note, Owner
from deferlab.machine.patches.guard import IOBlocked
from deferlab.machine.patches.tools import without_bytecode
from deferlab.machine.runner import run_watched
from deferlab.machine.usercode import mark_as_users, raised_through
from deferlab.messages import DeferlabError, Message, Unsupported
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.task_group import open_blocks
from deferlab.sdk.runtime import PARSING, Parsing
from deferlab.standard.moving_targets import may_read_clock, note_moving_times

PathLike = str | os.PathLike[str]

_A_LITTLE_LATER = timedelta(seconds=61)
_IMPORT_TIMEOUT = 30  # Airflow's dagbag_import_timeout
_LONGEST_PARSE = 3600


class LoadError(DeferlabError):
    """A DAG file could not be used."""


class _Parser(Owner):
    """Owns the code at the top level of a file. What that prints is dropped, as in Airflow."""

    refusal: BaseException | None = None
    error: BaseException | None = None
    finished = False

    def refuse(self, error: BaseException) -> None:
        self.refusal = self.refusal or error


def read_dags(paths: Iterable[PathLike], settings: Settings) -> list[DAG]:
    """The DAGs in these files and folders, parsed at the start of the simulation."""
    given = [Path(os.path.abspath(os.path.expanduser(path))) for path in paths]
    for path in given:
        if not path.exists():
            raise LoadError(Message("{path} does not exist.", path=path))
    dags = _read(given, settings)
    if not dags:
        raise LoadError(
            Message(
                "There is no DAG in {where}. A function marked @dag must also be called.",
                where=", ".join(path.name for path in given),
            )
        )
    if may_read_clock(getattr(module, "__file__", None) or "" for module in dags[0].modules.values()):
        with suppress(DeferlabError):
            later = {
                dag.dag_id: dag
                for dag in _read(given, replace(settings, start=settings.start + _A_LITTLE_LATER))
            }
            for dag in dags:
                note_moving_times(dag, later.get(dag.dag_id, dag), settings.start)
    return dags


def _read(given: list[Path], settings: Settings) -> list[DAG]:
    folders = [str(root) for path in given for root in import_roots(path)]
    files = dict.fromkeys(file for path in given for file in (dag_files(path) if path.is_dir() else [path]))
    loaded = _files_of(list(sys.modules))
    for source, spelling in list(old_imports):  # forget what may have been edited since
        if source not in loaded and source.startswith(tuple(folders)) and os.path.isfile(source):
            del old_imports[source, spelling]
    for file in files:
        mark_as_users(str(file))
    dags: list[DAG] = []
    # Bytecode is checked to the second only, so it could hide a quick edit of a helper module.
    with airflow_imports(folders) as modules, without_bytecode():
        before = set(sys.modules)
        for file in files:
            if str(file) not in _files_of(sys.modules.keys() - before):  # or a DAG file has imported it
                dags += _parse(file, settings, named=file in given)
    for dag in dags:
        dag.modules = modules
        dag.folders = folders
    return dags


def _files_of(names: Iterable[str]) -> set[str]:
    modules = [sys.modules[name] for name in names]
    return {vars(module).get("__file__") or "" for module in modules if type(module) is ModuleType}


def _parse(file: Path, settings: Settings, named: bool) -> list[DAG]:
    parser = _Parser()
    parsing = Parsing(settings.release, dict(settings.variables))
    clock = Clock(settings.start, settings.limits, uptime=0)

    def execute() -> None:
        PARSING.set(parsing)
        try:
            names = vars(_run_module(file))
            parsing.dags[:] = [
                d for d in parsing.dags if d.auto_register or d in map(_as_dag, names.values())
            ]
            for dag in parsing.dags:
                dag.topological_sort()
        except Shutdown:
            raise
        except BaseException as error:
            parser.error = error
        parser.finished = True

    def run() -> None:
        Process(clock, execute, parser, Memory())
        clock.run(until=_LONGEST_PARSE)

    blocks = len(open_blocks)
    run_watched(clock, run, lambda: None, seed=settings.seed, allow_io=settings.allow_io)
    del open_blocks[blocks:]
    if error := parser.refusal or parser.error:
        if not named and isinstance(error, ImportError) and "relative import" in str(error):
            return []  # a helper inside a package, which the DAG files import by its full name
        with parsing.secrets.hidden_in_errors():
            raise _explained(error, file) from error
    if not parser.finished:
        where = (clock.overrun and clock.overrun.location) or file.name
        raise LoadError(
            Message("{where}: the file's top-level code does not end (limit: stall_seconds).", where=where)
        )
    if clock.now > _IMPORT_TIMEOUT:
        message = Message(
            "This file sleeps for over 30 seconds as it is parsed. Airflow would give up on it."
        )
        for dag in parsing.dags:
            dag.notes.append(Note("leniency", "slow-parse", message, dag.defined_at))
    return parsing.dags


def _as_dag(value: object) -> DAG | None:
    return value if isinstance(value, DAG) else None


def _run_module(file: Path) -> ModuleType:
    """Under the file's stem, so that a trigger can name it, unless that would hide another module."""
    name = file.stem
    loader = SourceFileLoader(name, str(file))  # Python's own rules for BOMs, line ends and encodings
    source = loader.get_data(str(file))
    if file.suffix == ".ipynb":
        raise LoadError(
            Message("{file} is a notebook. Call simulate(dag) in it, or give a .py file.", file=file.name)
        )
    if b"\0" in source:
        raise LoadError(Message("{file} is not Python source: it is binary, or UTF-16.", file=file.name))
    while (
        name in sys.modules or name in sys.stdlib_module_names or name in ROOTS or _hides_another(name, file)
    ):
        name += "_"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    exec(loader.source_to_code(source, str(file)), vars(module))
    return module


def _hides_another(name: str, file: Path) -> bool:
    found = name.isidentifier() and PathFinder.find_spec(name)
    return bool(found and found.origin and not file.samefile(found.origin))


def _explained(error: BaseException, file: Path) -> DeferlabError:
    if isinstance(error, Unsupported | LoadError):
        return error
    if isinstance(error, IOBlocked):
        return LoadError(*error.args)
    lines = raised_through(error)
    if not lines and isinstance(error, UnicodeDecodeError):
        return LoadError(
            Message(
                "{file} is not UTF-8. Save it as that, or declare its encoding on line 1.", file=file.name
            )
        )
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    where = lines[-1] if lines else file.name
    if isinstance(error, ModuleNotFoundError) and error.name and not error.name.startswith(ROOTS):
        return LoadError(
            Message(
                "{where}: ModuleNotFoundError: there is no module {module}. Install it where deferlab is"
                " installed, or put it beside the DAG file.",
                where=where,
                module=error.name,
            )
        )
    return LoadError(text if text.startswith(f"{where}:") else f"{where}: {type(error).__name__}: {text}")
