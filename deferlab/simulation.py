"""`simulate` and `load`: the way in from Python."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from deferlab import locales  # noqa: F401 (DEFERLAB_LANG takes effect)
from deferlab.engine.schedules.start import start_for
from deferlab.engine.settings import Pool, Settings
from deferlab.harness import Plugin, deploy, run_to_record
from deferlab.loading.files import Loaded, PathLike, absolute, read_dags
from deferlab.loading.imports import imports_for, old_imports_used_by
from deferlab.loading.pinned_release import pinned_release
from deferlab.looks import watch_for_own_sensors
from deferlab.machine.owner import Note
from deferlab.machine.progress import progress_shown
from deferlab.messages import DeferlabError, Message
from deferlab.options import Options, settings_from
from deferlab.run import Run
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.copies import under_config
from deferlab.sdk.definitions.setup_teardown import check_tasks_after_setups
from deferlab.sdk.releases import DEFAULT_RELEASE
from deferlab.standard.assumptions import Assumptions, check_durations
from deferlab.world.world import World, names_with_durations

Source = DAG | PathLike | Iterable[DAG | PathLike]


def simulate(*dags: Source, world: World | None = None, **options: Unpack[Options]) -> Run:
    """Run DAGs on a virtual clock, and give the record of what happened.

    A task that fails does not raise here: look at its state in the `Run`. A duration is a number of seconds,
    a timedelta, or text such as "1h30m".

    :param dags: DAG objects, paths of DAG files or of folders, or lists of these.
    :param world: what happens outside Airflow, such as when files arrive. See `World`.
    :param airflow: the release to simulate: "3.4" or "2.11". The default is "3.4", unless the requirements or
        the Dockerfile of the files' project install Airflow 2.
    :param config: the deployment's settings, as ``{"operators.default_deferrable": True}``, or the path of an
        airflow.cfg. ``AIRFLOW__SECTION__KEY`` variables come after such a dict, and before any file.
    :param pools: each pool's size, as a number or a `Pool`. "default_pool" has 128 slots unless it is given.
    :param pool: the same, as the command line spells it: "small=2" or "strict=2+deferred".
    :param parallelism: how many tasks may run at once in the whole deployment, 32 by default.
    :param triggerers: how many triggerers are up, 1 by default. With 0, no trigger runs.
    :param triggerer_capacity: how many triggers each of them runs at once, 1000 by default.
    :param until: the duration to simulate, with every run that is scheduled in it. By default each DAG gets
        its first run at or after the start, and the recent runs that its sensors seek, followed to their end.
    :param start: when the clock begins, as a datetime or in ISO 8601; UTC unless it has a zone. By default
        `START`, or later if a DAG's `start_date` needs it.
    :param backlog: True to unpause the DAGs at the start, so that they catch up from `start_date`. By default
        only `until` does that, for a DAG with ``catchup=True`` and a `start_date` in the last 31 days.
    :param variables: the values of Airflow's Variables, by key.
    :param connections: Airflow's Connections, by id: each a URI, JSON text, or a dict of its fields.
    :param conf: the conf of the runs, which also overrides their params: a dict, or JSON text.
    :param seed: seeds random numbers, and the jitter of backoff in poke mode.
    :param allow_io: let task code do real I/O, which is otherwise refused.
    :param assume: let a task that reaches something unscripted, such as the network, a missing library or an
        unset Variable, go on as a stand-in and be marked as assumed. By default it fails.
    :param limits: when to stop a simulation that does not end. See `Limits`.
    :raises DeferlabError: if a DAG or an option cannot be used, or no file can. Other files that cannot are
        listed in `Run.unloaded`.

    Example::

        from deferlab import DAG, FileSensor, World, simulate

        with DAG("example") as dag:
            FileSensor(task_id="wait", filepath="/in.csv", deferrable=True)
        run = simulate(dag, world=World().file_arrives("/in.csv", at="2h"))
        run["wait"].state, run["wait"].launches  # ('success', 2)
    """
    with progress_shown():
        loaded, settings = prepare(dags, options)
        run = simulate_quietly(
            loaded, settings, world=world, plugins=watch_for_own_sensors(loaded), trial=False
        )
    check_durations(run, loaded, world)
    if run.stop_note:
        print(run.stop_note.message, file=sys.stderr)
    return run


def load(*paths: PathLike, **options: Unpack[Options]) -> list[DAG]:
    """Read DAG files without running them, and give their DAGs. Airflow need not be installed.

    :param paths: DAG files, or folders of them.
    :param options: those of `simulate`. A file may depend on `airflow`, `variables` and `start`.
    :raises DeferlabError: if no file can be read, or an option cannot be used. If only some cannot, they
        are named on standard error.

    Example::

        from pathlib import Path
        from tempfile import mkdtemp
        from deferlab import load

        path = Path(mkdtemp(), "nightly.py")
        path.write_text("from airflow.sdk import DAG; dag = DAG('nightly')")
        load(path)  # [<DAG: nightly>]
    """
    with progress_shown():
        dags, settings = prepare(paths, options)
    for left_out in settings.unloaded:
        print(left_out.described(), file=sys.stderr)
    return dags


def prepare(
    sources: Iterable[Source], options: Options, *, or_classes: bool = False
) -> tuple[list[DAG], Settings]:
    """Check the options, read any files, and give the DAGs with the settings to run them under.

    The start is moved forward if the DAGs' `start_date`s need it.

    :param or_classes: accept files that hold triggers or operators, and no DAG.
    """
    items = [item for source in sources for item in _items(source)]
    if not items:
        raise DeferlabError(Message("Give a DAG, or the path of a DAG file."))
    paths = absolute(i for i in items if not isinstance(i, DAG))
    given = dict.fromkeys(i for i in items if isinstance(i, DAG))
    files = [*paths, *(Path(dag.fileloc) for dag in given if dag.origin)]
    pin = None if "airflow" in options else pinned_release(files)
    settings = settings_from({**options, "airflow": pin.release.name} if pin else options, files)
    if pin and pin.release is not DEFAULT_RELEASE:
        settings = replace(settings, config_notes=(pin.note(), *settings.config_notes))
    built = [under_config(dag, settings.config) for dag in given]
    for dag in built:
        check_tasks_after_setups(dag)

    def read() -> Loaded:
        validate = partial(deploy, settings=settings)
        return read_dags(paths, settings, validate, or_classes=or_classes) if paths else Loaded([], ())

    loaded = read()
    start = start_for([*built, *loaded.dags], settings.start, is_given=options.get("start") is not None)
    if start > settings.start:
        settings = replace(settings, start=start)
        loaded = read()  # again: a file may read the clock
    return list(dict.fromkeys([*built, *loaded.dags])), replace(settings, unloaded=loaded.unloaded)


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


def _pools_to_assume(dags: Sequence[DAG], settings: Settings) -> list[str]:
    """A DAG file comes from a deployment that has its pools. One that is written in a cell does not."""
    named = (task.pool for dag in dags if settings.assume and dag.origin for task in dag.tasks)
    return [name for name in dict.fromkeys(named) if name not in settings.pools]


def simulate_quietly(
    dags: Sequence[DAG],
    settings: Settings,
    *,
    world: World | None = None,
    plugins: Sequence[Plugin] = (),
    trial: bool = True,
) -> Run:
    """`simulate`, for DAGs and settings that `prepare` gave. It prints nothing when a limit stops it.

    A `trial` is one of many simulations, such as a widget makes: it leaves no files.
    """
    pools = _pools_to_assume(dags, settings)
    deployment = deploy(dags, replace(settings, pools={**settings.pools, **dict.fromkeys(pools, Pool(-1))}))
    for name in pools:
        message = Message(
            "Pools that were not given are taken to exist, with no limit: {name}. Give their sizes with"
            " --pool NAME=SLOTS.",
            name=name,
        )
        deployment.notes.append(Note("assumed", "assumed-pool", message))
    if not settings.release.accepts_old_spellings:
        deployment.notes += dict.fromkeys(note for dag in dags for note in old_imports_used_by(dag))
    stand_ins = [Assumptions()] if settings.assume or names_with_durations(world) else []
    with imports_for(dags):
        record = run_to_record(
            deployment, [*([world] if world else []), *stand_ins, *plugins], keep_files=not trial
        )
    return Run(record.settings, record.runs, record.notes, record.history, tuple(dags), world)
