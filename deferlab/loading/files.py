"""Read the DAGs in files and folders."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from types import ModuleType

from deferlab.engine.settings import Settings
from deferlab.loading.finder import old_imports
from deferlab.loading.folders import dag_files, import_roots
from deferlab.loading.imports import airflow_imports
from deferlab.loading.parsing import LoadError, Parsed, parse
from deferlab.loading.reparsing import Reparser, may_vary
from deferlab.machine.disk import Disk
from deferlab.machine.usercode import is_user_file, mark_as_users
from deferlab.messages import DeferlabError, Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.origin import Origin
from deferlab.standard.moving_targets import note_moving_times

PathLike = str | os.PathLike[str]

_A_LITTLE_LATER = timedelta(seconds=61)
_MUCH_LATER = timedelta(days=400, seconds=3661)  # in another hour, day, month and year


def read_dags(paths: Iterable[PathLike], settings: Settings) -> list[DAG]:
    """The DAGs in these files and folders, parsed at the start of the simulation."""
    given = [Path(os.path.abspath(os.path.expanduser(path))) for path in paths]
    for path in given:
        if not path.exists():
            raise LoadError(Message("{path} does not exist.", path=path))
    files = _read(given, settings)
    dags = _dags_in(files)
    if not dags:
        raise LoadError(
            Message(
                "There is no DAG in {where}. A function marked @dag must also be called.",
                where=", ".join(path.name for path in given),
            )
        )
    if may_vary(getattr(module, "__file__", None) or "" for module in dags[0].modules.values()):
        _compare_with_later_parses(given, files, settings)
    return dags


def _dags_in(files: dict[Path, Parsed]) -> list[DAG]:
    return [dag for parsed in files.values() for dag in parsed.dags]


def _read_later(given: list[Path], settings: Settings, delay: timedelta) -> dict[str, DAG]:
    with suppress(DeferlabError):
        later = replace(settings, start=settings.start + delay, seed=settings.seed + 1)
        return {dag.dag_id: dag for dag in _dags_in(_read(given, later))}
    return {}


def _compare_with_later_parses(given: list[Path], files: dict[Path, Parsed], settings: Settings) -> None:
    """Whatever differs between two parses here would differ between Airflow's processes too."""
    much_later = _read_later(given, settings, _MUCH_LATER)
    may_move = []
    for file, parsed in files.items():
        cost = sum(len(dag.task_dict) for dag in parsed.dags)
        for dag in parsed.dags:
            later = much_later.get(dag.dag_id)
            reparser = Reparser(dag, later or dag, file, cost, can_parse=not parsed.seconds)
            if dag.origin and reparser.varying:
                dag.origin.parse_again = reparser
            if (
                reparser.varying
                or not later
                or settings.start
                <= (dag.start_date or settings.start)
                != (later.start_date or settings.start)
            ):
                may_move.append(dag)
    if may_move:  # a target such as "today at six" differs between days, but does not run away
        soon = _read_later(given, settings, _A_LITTLE_LATER)
        for dag in may_move:
            note_moving_times(dag, soon.get(dag.dag_id, dag), settings.start)


def _read(given: list[Path], settings: Settings) -> dict[Path, Parsed]:
    folders = [str(root) for path in given for root in import_roots(path)]
    files = dict.fromkeys(file for path in given for file in (dag_files(path) if path.is_dir() else [path]))
    loaded = _files_of(list(sys.modules))
    for source, spelling in list(old_imports):  # forget what may have been edited since
        if source not in loaded and source.startswith(tuple(folders)) and os.path.isfile(source):
            del old_imports[source, spelling]
    for file in files:
        mark_as_users(str(file))
    disk = Disk(writes_through=settings.allow_io)
    try:
        with airflow_imports(folders) as modules:
            results = _parse_each(list(files), settings, disk, named=given)
    finally:
        if disk.layers.is_empty:
            disk.discard()
    for parsed in results.values():
        for dag in parsed.dags:
            dag.modules = modules
            dag.folders = folders
            dag.origin = Origin(disk, parsed.changed_settings)
    return results


def _parse_each(files: list[Path], settings: Settings, disk: Disk, named: list[Path]) -> dict[Path, Parsed]:
    results: dict[Path, Parsed] = {}
    imported: set[str] = set()
    set_aside: dict[str, ModuleType] = {}
    made_before: set[tuple[str, object]] = set()
    for file in files:
        if str(file) in imported:  # by another DAG file
            continue
        before = set(sys.modules)
        parsed = parse(file, settings, disk, named=file in named)
        new = {name: sys.modules[name] for name in sys.modules.keys() - before}
        imported |= _files_of(new)
        parsed.dags[:] = [dag for dag in parsed.dags if (dag.dag_id, dag.defined_at) not in made_before]
        results[file] = parsed
        if parsed.changed_settings.environment or "path" in parsed.changed_settings.simple:
            # A helper module may have made the change. The next file must run it again to get that too.
            made_before |= {(dag.dag_id, dag.defined_at) for dag in parsed.dags if dag.fileloc in imported}
            for name in new:
                if any(source and is_user_file(source) for source in _files_of([name])):
                    set_aside[name] = sys.modules.pop(name)
    for name, module in set_aside.items():
        sys.modules.setdefault(name, module)
    return results


def _files_of(names: Iterable[str]) -> set[str]:
    modules = [sys.modules[name] for name in names]
    return {vars(module).get("__file__") or "" for module in modules if type(module) is ModuleType}
