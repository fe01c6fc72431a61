"""Parse one DAG file as Airflow's DAG processor does: by running it."""

import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from deferlab.engine.settings import Settings, Unloaded
from deferlab.loading.finder import ROOTS
from deferlab.loading.repairs import Repairs
from deferlab.loading.substitutes.timetables import list_runs
from deferlab.machine.clock import Clock, Process, Shutdown
from deferlab.machine.disk import Disk
from deferlab.machine.isolation.memory import Memory
from deferlab.machine.notes import Unscripted
from deferlab.machine.owner import Note, Owner
from deferlab.machine.process_settings import ProcessSettings
from deferlab.machine.runner import run_watched
from deferlab.machine.usercode import Location, innermost, is_user_file, raised_through
from deferlab.messages import DeferlabError, Message, Unsupported
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.placeholders import unknown_behind
from deferlab.sdk.definitions.setup_teardown import check_tasks_after_setups
from deferlab.sdk.definitions.task_group import open_blocks
from deferlab.sdk.runtime import PARSING, Parsing

_IMPORT_TIMEOUT = 30  # Airflow's dagbag_import_timeout
_LONGEST_PARSE = 3600


class LoadError(DeferlabError):
    """No DAG file could be used. `unloaded` says what is wrong with each."""

    unloaded: tuple[Unloaded, ...] = ()


class Parser(Owner):
    """Owns the code at the top level of a file. What that prints is dropped, as in Airflow."""

    error: BaseException | None = None  # the first thing that went wrong
    finished = False

    def __init__(self, repairs: Repairs) -> None:
        self.repairs = repairs
        self.notes: dict[object, Note] = {}

    def add_note(self, note: Note) -> None:
        """Keep the note for the file's DAGs, once for each line."""
        self.has_guessed |= note.code == "guessed"
        self.notes.setdefault((note.code, note.location, note.message), note)

    def refuse(self, error: BaseException) -> None:
        """The file does not load, even if it catches `error`."""
        self.error = self.error or error

    def run(self, file: Path, parsing: Parsing) -> None:
        """Run the file, in a simulated process that this owns. Its DAGs are then in `parsing`."""
        PARSING.set(parsing)
        unset = self.repairs.unset
        unset.filled = unset.by_file.get(file, unset.filled)
        blocks = len(open_blocks)
        try:
            named = [
                value for value in vars(_run_module(file, self.repairs)).values() if isinstance(value, DAG)
            ]
            parsing.dags[:] = [dag for dag in parsing.dags if dag.auto_register or dag in named]
            for dag in parsing.dags:
                dag.topological_sort()
                check_tasks_after_setups(dag)
                list_runs(dag)
            unset.by_file[file] = unset.filled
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
    notes: list[Note]  # on its placeholders, and the guesses about them
    error: DeferlabError | None = None  # its `__cause__` is what the file raised
    unloaded: Unloaded | None = None


def parse(file: Path, settings: Settings, disk: Disk, repairs: Repairs, *, named: bool) -> Parsed:
    """Parse it at the start of the simulation. A file that the user has `named` cannot be a mere helper."""
    parser = Parser(repairs)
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
    notes = list(parser.notes.values())
    if parser.error:
        cause = _behind_import_error(parser.error)
        if not named and isinstance(cause, ImportError) and "relative import" in str(cause):
            return Parsed(
                [], changes, 0, []
            )  # a helper in a package, which DAG files import by its full name
        error = _explained(cause, file)
        error.__cause__ = None if error is cause else cause
        with suppress(DeferlabError), parsing.secrets.hidden_in_errors():
            raise error
        lines = [each.line for each in raised_through(cause) if each.file == str(file)]
        is_certain = _fails_in_airflow(cause, notes)
        return Parsed(
            [], changes, 0, notes, error, unloaded(file, lines[-1] if lines else None, error, is_certain)
        )
    if not parser.finished:
        error = LoadError(_does_not_end(where or file.name, clock))
        line = where.line if where and where.file == str(file) else None
        return Parsed([], changes, 0, [], error, unloaded(file, line, error, not notes))
    if clock.now > _IMPORT_TIMEOUT:
        message = Message(
            "This file sleeps for over 30 seconds as it is parsed. Airflow would give up on it."
        )
        for dag in parsing.dags:
            dag.notes.append(Note("leniency", "slow-parse", message, dag.defined_at))
    return Parsed(parsing.dags, changes, clock.now, notes)


def _behind_import_error(error: BaseException) -> BaseException:
    """For ``except: raise ImportError("...")``, the error that was caught. That one may be mended."""
    lines = raised_through(error)
    is_by_hand = isinstance(error, ImportError) and lines and lines[-1].source.startswith("raise")
    return error.__context__ if is_by_hand and error.__context__ else error


def unloaded(file: Path, line: int | None, error: DeferlabError, is_import_error: bool) -> Unloaded:
    """The entry for a file that is left out. Its path is relative, if it is in the current folder."""
    path = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
    return Unloaded(str(path), line, error.args[0], is_import_error)


def _fails_in_airflow(error: BaseException, notes: list[Note]) -> bool:
    """False if the cause may be deferlab, a guess, or how this machine differs from the deployment."""
    if isinstance(error, SyntaxError | UnicodeDecodeError | LoadError):
        return not (isinstance(error, SyntaxError) and _is_newer_python(error))
    if isinstance(error, DeferlabError | Unscripted | OSError) or unknown_behind(error):
        return False
    if isinstance(error, ImportError):
        return not error.path or is_user_file(error.path)  # a library may be of another version there
    if isinstance(error, AttributeError) and type(error.obj).__module__.startswith("deferlab."):
        return isinstance(error.obj, ModuleType)  # only the names in Airflow's modules are all known
    lines = set(raised_through(error))
    is_objection = any(isinstance(each, Message) for each in error.args)
    doubts = [note for note in notes if note.code in ("guessed", "not-called")]
    return not any(note.location in lines for note in doubts) if is_objection else not doubts


def _is_newer_python(error: SyntaxError) -> bool:
    """Python 3.12 allows more in an f-string, and the deployment may have that."""
    return sys.version_info < (3, 12) and "f-string" in error.msg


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


def _run_module(file: Path, repairs: Repairs) -> ModuleType:
    """Under the file's stem, so that a trigger can name it, unless that would hide another module."""
    name = file.stem
    source = file.read_bytes()  # compiled as bytes, by Python's own rules for BOMs, line ends and encodings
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
    exec(repairs.compile(source, str(file), vars(module)), vars(module))
    return module


def _hides_another(name: str, file: Path) -> bool:
    found = name.isidentifier() and PathFinder.find_spec(name)
    return bool(found and found.origin and not file.samefile(found.origin))


def _explained(error: BaseException, file: Path) -> DeferlabError:
    if isinstance(error, Unsupported | LoadError):
        return error
    if isinstance(error, Unscripted):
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
    if isinstance(error, ModuleNotFoundError) and error.name and error.name.partition(".")[0] not in ROOTS:
        return LoadError(
            Message(
                "{where}: ModuleNotFoundError: there is no module {module}. Check its spelling. If that is"
                " right, install it where deferlab is installed, or put it beside the DAG file or on"
                " PYTHONPATH.",
                where=where,
                module=error.name,
            )
        )
    return LoadError(text if text.startswith(f"{where}:") else f"{where}: {type(error).__name__}: {text}")
