"""Read the DAGs in files and folders."""

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from deferlab.engine.settings import Settings, Unloaded
from deferlab.loading.finder import old_imports
from deferlab.loading.folders import dag_files, import_roots
from deferlab.loading.imports import Modules, namespace_of, project_imports, put_back, take_out_users_modules
from deferlab.loading.parsing import LoadError, Parsed, parse, unloaded
from deferlab.loading.repairs import Repairs, may_lack_a_setting
from deferlab.loading.reparsing import Reparser, may_vary
from deferlab.loading.unset_settings import Search
from deferlab.machine.disk import Disk
from deferlab.machine.isolation.plaindata import is_users
from deferlab.machine.isolation.reach import Survey, read_place
from deferlab.machine.owner import Note
from deferlab.machine.progress import report_progress
from deferlab.machine.usercode import is_user_file, mark_as_users
from deferlab.messages import DeferlabError, Message, Unsupported
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.origin import Origin
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.trigger import BaseTrigger
from deferlab.standard.moving_targets import has_future_time, note_moving_times

PathLike = str | os.PathLike[str]

_CHECKED = (BaseTrigger, BaseOperator)
_A_LITTLE_LATER = timedelta(seconds=61)
_MUCH_LATER = timedelta(days=400, seconds=3661)  # in another hour, day, month and year


class Loaded(NamedTuple):
    """The DAGs of the files that could be used, and the files that could not."""

    dags: list[DAG]
    unloaded: tuple[Unloaded, ...]


def absolute(paths: Iterable[PathLike]) -> list[Path]:
    """The paths in full.

    :raises LoadError: if one does not exist.
    """
    given = [Path(os.path.abspath(os.path.expanduser(path))) for path in paths]
    for path in given:
        if not path.exists():
            raise LoadError(Message("{path} does not exist.", path=path))
    return given


def read_dags(
    given: list[Path],
    settings: Settings,
    validate: Callable[[list[DAG]], object],
    *,
    or_classes: bool = False,
) -> Loaded:
    """The DAGs in these files and folders, parsed at the start of the simulation.

    :param validate: raises `DeferlabError` if one file's DAGs cannot be scheduled.
    :param or_classes: if there is no DAG, give an empty one whose modules hold the triggers and operators.
    :raises DeferlabError: if no file can be used.
    """
    roots = list(dict.fromkeys(root for path in given for root in import_roots(path)))
    repairs = Repairs(roots, allows_unscripted=settings.assume)
    paths = _files_in(given)
    files, modules = _read(paths, given, settings, repairs)
    if len(files) > 1:
        _leave_out_invalid(files, validate)
    if or_classes and not _dags_in(files):
        files, modules = _read(
            _files_in(given, (b"trigger", b"sensor", b"operator")), given, settings, repairs
        )
        _add_dag_for_classes(files, modules, roots)
    dags = _dags_in(files)
    left_out = tuple(parsed.unloaded for parsed in files.values() if parsed.unloaded)
    if not dags:
        raise _nothing_to_use(given, files, left_out)
    _hand_out_notes(files)
    if may_vary(getattr(module, "__file__", None) or "" for module in modules.values()):
        usable = {file: parsed for file, parsed in files.items() if parsed.dags}
        _compare_with_later_parses(given, usable, settings, repairs)
    return Loaded(dags, left_out)


def _files_in(given: list[Path], words: tuple[bytes, ...] = (b"dag",)) -> list[Path]:
    found = (file for path in given for file in (dag_files(path, words) if path.is_dir() else [path]))
    return list(dict.fromkeys(found))


def _leave_out_invalid(files: dict[Path, Parsed], validate: Callable[[list[DAG]], object]) -> None:
    """A schedule that is refused, or an id that another file has taken, costs only that file."""
    taken: dict[str, Path] = {}
    for file, parsed in files.items():
        try:
            if twice := next((dag for dag in parsed.dags if dag.dag_id in taken), None):
                message = Message(
                    "{file} already has a DAG {dag!r}.", file=taken[twice.dag_id].name, dag=twice.dag_id
                )
                raise LoadError(message)
            if parsed.dags:
                validate(parsed.dags)
        except DeferlabError as error:
            at = (twice or parsed.dags[0]).defined_at
            line = at.line if at and at.file == str(file) else None
            entry = unloaded(file, line, error, not isinstance(error, Unsupported))
            files[file] = parsed._replace(dags=[], notes=[], error=error, unloaded=entry)
        else:
            taken |= {dag.dag_id: file for dag in parsed.dags}


def _add_dag_for_classes(files: dict[Path, Parsed], modules: Modules, roots: list[Path]) -> None:
    values = (value for module in modules.values() for value in namespace_of(module).values())
    usable = [parsed for parsed in files.values() if not parsed.error]
    if usable and any(
        isinstance(each, type) and issubclass(each, _CHECKED) and is_users(each) for each in values
    ):
        dag = DAG("no_dag")
        dag.modules = modules
        dag.folders = list(map(str, roots))
        usable[0].dags.append(dag)


def _nothing_to_use(
    given: list[Path], files: dict[Path, Parsed], left_out: tuple[Unloaded, ...]
) -> DeferlabError:
    errors = [parsed.error for parsed in files.values() if parsed.error]
    guesses = [note for parsed in files.values() for note in parsed.notes if note.code == "guessed"]
    where = ", ".join(path.name for path in given)
    error: DeferlabError
    if len(errors) == 1:
        error = errors[0]
    elif errors:
        error = LoadError(
            Message("None of the {count} files could be loaded. {first}", count=len(errors), first=errors[0])
        )
    elif guesses:
        guess = f"{guesses[0].location}: {guesses[0].message}"
        error = LoadError(
            Message(
                "There is no DAG in {where}, perhaps because of a guess. {guess}", where=where, guess=guess
            )
        )
    else:
        error = LoadError(
            Message("There is no DAG in {where}. A function marked @dag must also be called.", where=where)
        )
    vars(error)["unloaded"] = left_out
    return error


def _hand_out_notes(files: dict[Path, Parsed]) -> None:
    """Each DAG gets its file's notes. A helper runs only once, so every DAG gets those that it caused."""
    own: dict[Path, list[Note]] = {file: [] for file in files}
    shared: dict[Note, None] = {}
    for file, parsed in files.items():
        for note in parsed.notes:
            if parsed.dags and note.location and note.location.file == str(file):
                own[file].append(note)
            else:
                shared[note] = None
    for file, parsed in files.items():
        for dag in parsed.dags:
            dag.notes += [*own[file], *shared]


def _dags_in(files: dict[Path, Parsed]) -> list[DAG]:
    return [dag for parsed in files.values() for dag in parsed.dags]


def _compare_with_later_parses(
    given: list[Path], files: dict[Path, Parsed], settings: Settings, repairs: Repairs
) -> None:
    """Whatever differs between two parses here would differ between Airflow's processes too."""

    def read_later(paths: Iterable[Path], delay: timedelta) -> dict[str, DAG]:
        later = replace(settings, start=settings.start + delay, seed=settings.seed + 1)
        return {dag.dag_id: dag for dag in _dags_in(_read(list(paths), given, later, repairs)[0])}

    much_later = read_later(files, _MUCH_LATER)
    may_move: dict[DAG, Path] = {}
    survey = Survey()
    for done, (file, parsed) in enumerate(files.items()):
        _report_reading(done, len(files))
        cost = sum(len(dag.task_dict) for dag in parsed.dags)
        for dag in parsed.dags:
            later = much_later.get(dag.dag_id)
            reparser = Reparser(dag, later or dag, file, repairs, cost, survey, can_parse=not parsed.seconds)
            if dag.origin and reparser.varying:
                dag.origin.parse_again = reparser
            if (
                has_future_time((read_place(value.place) for value in reparser.varying), settings.start)
                or not later
                or settings.start
                <= (dag.start_date or settings.start)
                != (later.start_date or settings.start)
            ):
                may_move[dag] = file
    if may_move:  # a target such as "today at six" differs between days, but does not run away
        soon = read_later(dict.fromkeys(may_move.values()), _A_LITTLE_LATER)
        for dag in may_move:
            note_moving_times(dag, soon.get(dag.dag_id, dag), settings.start, survey)


def _read(
    files: list[Path], given: list[Path], settings: Settings, repairs: Repairs
) -> tuple[dict[Path, Parsed], Modules]:
    folders = list(map(str, repairs.roots))
    loaded = _files_of(list(sys.modules))
    for source, spelling in list(old_imports):  # forget what may have been edited since
        if source not in loaded and source.startswith(tuple(folders)) and os.path.isfile(source):
            del old_imports[source, spelling]
    for file in files:
        mark_as_users(str(file))
    disk = Disk(writes_through=settings.allow_io)
    try:
        with project_imports(folders) as modules:
            results = _parse_each(files, settings, disk, repairs, named=given)
    finally:
        if disk.layers.is_empty:
            disk.discard()
    for parsed in results.values():
        for dag in parsed.dags:
            dag.modules = modules
            dag.folders = folders
            dag.origin = Origin(disk, parsed.changed_settings)
    return results, modules


def _parse_each(
    files: list[Path], settings: Settings, disk: Disk, repairs: Repairs, named: list[Path]
) -> dict[Path, Parsed]:
    results: dict[Path, Parsed] = {}
    imported: set[str] = set()
    set_aside: dict[str, ModuleType] = {}
    made_before: set[tuple[str, object]] = set()
    at_first = set(sys.modules)
    for done, file in enumerate(files):
        _report_reading(done, len(files))
        if str(file) in imported:  # by another DAG file
            continue
        before = set(sys.modules)
        parsed = _parse_with_repairs(
            partial(parse, file, settings, disk, repairs, named=file in named), repairs, at_first
        )
        new = {name: sys.modules[name] for name in sys.modules.keys() - before}
        imported |= _files_of(new)
        parsed.dags[:] = [dag for dag in parsed.dags if (dag.dag_id, dag.defined_at) not in made_before]
        made_before |= {
            (dag.dag_id, dag.defined_at) for dag in parsed.dags if dag.fileloc in imported | {str(file)}
        }
        results[file] = parsed
        if parsed.changed_settings.environment or "path" in parsed.changed_settings.simple:
            # A helper module may have made the change. The next file must run it again to get that too.
            for name in new:
                if any(source and is_user_file(source) for source in _files_of([name])):
                    set_aside[name] = sys.modules.pop(name)
    for name, module in set_aside.items():
        sys.modules.setdefault(name, module)
    return results


def _parse_with_repairs(attempt: Callable[[], Parsed], repairs: Repairs, at_first: set[str]) -> Parsed:
    """Parse a file, and again after each repair that may help. One that still fails leaves no module behind.

    :param at_first: the modules that were imported before any file of the folder.
    """
    before = set(sys.modules)
    search = Search(repairs.unset)
    earlier: Modules = {}  # the helpers of earlier files, if they have to be run again
    while (parsed := attempt()).error:
        cause = parsed.error.__cause__
        involved = list(_files_of(sys.modules.keys() - at_first))
        take_out_users_modules(sys.modules.keys() - (before - earlier.keys()))
        guesses = [note for note in parsed.notes if note.code == "guessed"]
        may_be_unset = cause and may_lack_a_setting(cause, involved)
        # A None is put down to a setting first, since wrapping a call around it could lose a whole DAG.
        is_likely = "NoneType" in str(cause) or search.was_no_help(str(parsed.error))
        if may_be_unset and is_likely and search.go_on(str(parsed.error)):
            is_stale = True
        elif cause and (file := repairs.learn_guard(cause, guesses) or repairs.learn(cause)):
            is_stale = file in _files_of(sys.modules.keys() - at_first)
        elif may_be_unset and search.go_on(str(parsed.error)):
            is_stale = True
        else:
            search.give_up()
            put_back(earlier)
            break
        repairs.unset.read.clear()
        if is_stale:
            earlier |= take_out_users_modules(before - at_first)
    for name, module in earlier.items():  # a trigger may be named by one of them
        sys.modules.setdefault(name, module)
    return parsed._replace(notes=[]) if parsed.error else parsed


def _files_of(names: Iterable[str]) -> set[str]:
    modules = [sys.modules[name] for name in names]
    return {vars(module).get("__file__") or "" for module in modules if type(module) is ModuleType}


def _report_reading(done: int, count: int) -> None:
    report_progress(Message("Reading files: {done} of {all}", done=done, all=count))
