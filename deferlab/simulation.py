"""`simulate` and `load`: the way in from Python."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter
from typing import Any, Unpack

from deferlab import locales  # noqa: F401 (DEFERLAB_LANG takes effect)
from deferlab.durations import format_duration
from deferlab.engine.schedules.timetable import plain_utc, start_dates
from deferlab.engine.settings import Settings
from deferlab.harness import Plugin, deploy, run_to_record
from deferlab.loading.files import PathLike, read_dags
from deferlab.loading.imports import imports_for, old_imports_used_by
from deferlab.messages import DeferlabError, Message
from deferlab.options import Options, settings_from
from deferlab.run import Run
from deferlab.sdk.dag import DAG
from deferlab.world.world import World

Source = DAG | PathLike | Iterable[DAG | PathLike]
_QUIET_SECONDS = 3


def simulate(*dags: Source, world: World | None = None, **options: Unpack[Options]) -> Run:
    """Run DAGs, DAG files or folders of them on the virtual clock. `Options` lists the keywords."""
    run = simulate_quietly(*prepare(dags, options), world=world, trial=False)
    if run.stop_note:
        print(run.stop_note.message, file=sys.stderr)
    return run


def load(*paths: PathLike, **options: Unpack[Options]) -> list[DAG]:
    """The DAGs in some files or folders, built from deferlab's classes."""
    return prepare(paths, options)[0]


def prepare(sources: Iterable[Source], options: Options) -> tuple[list[DAG], Settings]:
    """Read any files, and settle the start: the fixed instant, or later if a `start_date` needs it."""
    settings = settings_from(options)
    items = [item for source in sources for item in _items(source)]
    if not items:
        raise DeferlabError(Message("Give a DAG, or the path of a DAG file."))
    built, paths = [i for i in items if isinstance(i, DAG)], [i for i in items if not isinstance(i, DAG)]
    read = read_dags(paths, settings) if paths else []
    latest = max((date for dag in (*built, *read) for date in start_dates(dag)), default=settings.start)
    if latest > settings.start:
        settings = replace(settings, start=plain_utc(latest))
        read = read_dags(paths, settings) if paths else []
    return list(dict.fromkeys([*built, *read])), settings


def _items(source: Any) -> list[DAG | PathLike]:
    if isinstance(source, DAG | str | os.PathLike):
        return [source]
    if isinstance(source, list | tuple | Iterator):
        return [item for part in source for item in _items(part)]
    if type(source).__module__.startswith("airflow."):
        raise DeferlabError(
            Message("This DAG is built from real Airflow's classes. Give the path of its file instead.")
        )
    if callable(source):
        raise DeferlabError(Message("Call the @dag function first, as in simulate(my_dag())."))
    raise DeferlabError(Message("Give a DAG, or the path of a DAG file."))


def simulate_quietly(
    dags: Sequence[DAG],
    settings: Settings,
    *,
    world: World | None = None,
    plugins: Sequence[Plugin] = (),
    trial: bool = True,
) -> Run:
    """`simulate` for what `prepare` gave. A `trial`, one of many, shows no progress and leaves no files."""
    deployment = deploy(dags, settings)
    if not settings.release.accepts_old_spellings:
        deployment.notes += dict.fromkeys(note for dag in dags for note in old_imports_used_by(dag))
    with imports_for(dags), _progress(not trial) as progress:
        record = run_to_record(
            deployment, [*([world] if world else []), *plugins], progress, keep_files=not trial
        )
    return Run(record.settings, record.runs, record.notes, record.history, tuple(dags), world)


@contextmanager
def _progress(wanted: bool) -> Iterator[Any]:
    next_report, width = perf_counter() + _QUIET_SECONDS, 0

    def report(now: float) -> None:
        nonlocal next_report, width
        if perf_counter() > next_report:
            text = str(Message("Simulating: {time} of virtual time so far", time=format_duration(now)))
            next_report, width = perf_counter() + 1, 2 * len(text)
            print(f"\r{text}   ", end="", file=sys.stderr, flush=True)

    try:
        yield report if wanted else None
    finally:
        if width:
            print(f"\r{' ' * width}\r", end="", file=sys.stderr, flush=True)
