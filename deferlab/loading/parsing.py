"""Parse one DAG file as Airflow's DAG processor does: by running it."""

import sys
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from deferlab.engine.settings import Settings
from deferlab.loading.finder import ROOTS
from deferlab.machine.clock import Clock, Process, Shutdown
from deferlab.machine.disk import Disk
from deferlab.machine.isolation.memory import Memory
from deferlab.machine.owner import Note, Owner
from deferlab.machine.patches.guard import IOBlocked
from deferlab.machine.process_settings import ProcessSettings
from deferlab.machine.runner import run_watched
from deferlab.machine.usercode import Location, innermost, raised_through
from deferlab.messages import DeferlabError, Message, Unsupported
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.setup_teardown import check_tasks_after_setups
from deferlab.sdk.definitions.task_group import open_blocks
from deferlab.sdk.runtime import PARSING, Parsing

_IMPORT_TIMEOUT = 30  # Airflow's dagbag_import_timeout
_LONGEST_PARSE = 3600


class LoadError(DeferlabError):
    """A DAG file could not be used."""


class Parser(Owner):
    """Owns the code at the top level of a file. What that prints is dropped, as in Airflow."""

    error: BaseException | None = None  # the first thing that went wrong
    finished = False

    def refuse(self, error: BaseException) -> None:
        """The file does not load, even if it catches `error`."""
        self.error = self.error or error

    def run(self, file: Path, parsing: Parsing) -> None:
        """Run the file, in a simulated process that this owns. Its DAGs are then in `parsing`."""
        PARSING.set(parsing)
        blocks = len(open_blocks)
        try:
            named = [value for value in vars(_run_module(file)).values() if isinstance(value, DAG)]
            parsing.dags[:] = [dag for dag in parsing.dags if dag.auto_register or dag in named]
            for dag in parsing.dags:
                dag.topological_sort()
                check_tasks_after_setups(dag)
        except Shutdown:
            raise
        except BaseException as error:
            self.refuse(error)
        finally:
            del open_blocks[blocks:]
        self.finished = True


class Parsed(NamedTuple):
    """The result of parsing one file."""

    dags: list[DAG]
    changed_settings: ProcessSettings
    seconds: float  # for which it slept


def parse(file: Path, settings: Settings, disk: Disk, *, named: bool) -> Parsed:
    """Parse it at the start of the simulation. A file that the user has `named` cannot be a mere helper.

    :raises DeferlabError: if it fails, is refused or does not end.
    """
    parser = Parser()
    parsing = Parsing(
        settings.release, dict(settings.variables), settings.connections, config=settings.config
    )
    clock = Clock(settings.start, settings.limits, uptime=settings.seed)
    process = Process(clock, lambda: parser.run(file, parsing), parser, Memory())

    def waiting_at() -> Location | None:
        return (clock.overrun and clock.overrun.location) or innermost(process.parked_frame())

    blocks = len(open_blocks)
    where, changes = run_watched(
        clock,
        disk,
        lambda: clock.run(_LONGEST_PARSE),
        waiting_at,
        seed=settings.seed,
        allow_io=settings.allow_io,
    )
    del open_blocks[blocks:]  # if it was abandoned
    if error := parser.error:
        if not named and isinstance(error, ImportError) and "relative import" in str(error):
            return Parsed(
                [], changes, 0
            )  # a helper inside a package, which DAG files import by its full name
        with parsing.secrets.hidden_in_errors():
            raise _explained(error, file) from error
    if not parser.finished:
        raise LoadError(_does_not_end(where or file.name, clock))
    if clock.now > _IMPORT_TIMEOUT:
        message = Message(
            "This file sleeps for over 30 seconds as it is parsed. Airflow would give up on it."
        )
        for dag in parsing.dags:
            dag.notes.append(Note("leniency", "slow-parse", message, dag.defined_at))
    return Parsed(parsing.dags, changes, clock.now)


def _does_not_end(where: object, clock: Clock) -> Message:
    if clock.overrun and clock.overrun.limit != "task_steps":
        return Message(
            "{where}: the file's top-level code does not end (limit: {limit}).",
            where=where,
            limit=clock.overrun.limit,
        )
    return Message(
        "{where}: the file's top-level code waits here without end. Airflow runs that code whenever it parses"
        " the file, so wait in a sensor instead.",
        where=where,
    )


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
