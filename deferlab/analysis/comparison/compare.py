"""The same DAGs in poke, reschedule and deferred mode."""

from collections.abc import Mapping, Sequence
from typing import Unpack

from deferlab.analysis import facts
from deferlab.analysis.checker.check import check_loaded
from deferlab.analysis.comparison.advice import advise
from deferlab.analysis.comparison.differences import differing, grouped
from deferlab.analysis.comparison.fleet import on_default_deferrable
from deferlab.analysis.comparison.modes import form_of, in_mode
from deferlab.analysis.comparison.remarks import remarks_on
from deferlab.analysis.comparison.result import Comparison, ModeResult
from deferlab.analysis.merged_notes import assumptions_among, left_out
from deferlab.analysis.readiness import Lateness, lateness, ready_at
from deferlab.analysis.variants import without_limits
from deferlab.analysis.waiting import DEFERRED, MODES, POKE, waits
from deferlab.engine.settings import Settings
from deferlab.looks import DiskWatch
from deferlab.machine.garbage import rarely_collected
from deferlab.machine.progress import progress_shown
from deferlab.messages import DeferlabError, Message
from deferlab.options import Options, assuming
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.dag import DAG
from deferlab.simulation import Source, prepare, simulate_quietly
from deferlab.standard.assumptions import check_durations
from deferlab.world.world import World


def compare(*sources: Source, world: World | None = None, **options: Unpack[Options]) -> Comparison:
    """Run DAGs three times, with every waiting task in poke, reschedule and deferred mode.

    The result displays as a table of each mode's costs, with a recommendation and the lines to change.
    The DAGs themselves are not changed. Their code really runs, as it does in `simulate`.

    :param sources: DAGs, DAG files or folders of them.
    :param world: when files arrive and jobs end. Without one, no file ever arrives.
    :param options: the keywords of `simulate`, such as `pools`, `parallelism` and `airflow`.
    :raises DeferlabError: if no task is a sensor or can defer, or none had a run for lack of asset events.

    Example::

        from deferlab import DAG, FileSensor, World, compare

        with DAG("sales") as dag:
            FileSensor(task_id="wait", filepath="/data/sales.csv")

        comparison = compare(dag, world=World().file_arrives("/data/sales.csv", at="2h"))
        print(comparison.recommended)  # deferred
        print(round(comparison["poke"].slot_hours))  # 2
    """
    with progress_shown(), rarely_collected():
        return compare_prepared(*prepare(sources, assuming(options)), world)


def compare_prepared(dags: Sequence[DAG], settings: Settings, world: World | None = None) -> Comparison:
    """Like `compare`, for DAGs that are already loaded and options that are already checked."""
    tasks = [task for dag in dags for task in dag.tasks if waits(task)]
    if not tasks:
        raise DeferlabError(Message("There is nothing to compare: no task is a sensor or can defer."))
    forms = {mode: {task: form_of(task, mode, settings.release) for task in tasks} for mode in MODES}
    runs: dict[str, Run] = {}
    for name in MODES:
        watch = DiskWatch(repeats=False)
        runs[name] = simulate_quietly(
            in_mode(dags, name, settings.release), settings, world=world, plugins=[watch]
        )
        if facts.overran(runs[name]):
            break
    check_durations(runs[POKE], dags, world)
    names = {(task.dag_id, task.task_id) for task in tasks}
    waiting = {mode: [t for t in run if (t.dag_id, t.task_id) in names] for mode, run in runs.items()}
    if not any(waiting.values()) and (reason := runs[POKE].why_no_run(tasks[0].dag)):
        raise DeferlabError(reason)
    differences, reference = _differences(runs, waiting)
    results = {
        mode: ModeResult(
            mode,
            any(form.kind for form in forms[mode].values()),
            differences[mode],
            runs[mode],
            tuple(waiting[mode]),
            _delays(runs[mode], waiting[mode], waiting.get(DEFERRED, [])),
        )
        for mode in runs
    }
    stops = [note.message for run in (*runs.values(), reference) if (note := run.stop_note)]
    mode, advice, changes, mistakes = advise(
        results, reference, forms, lambda: _errors(dags, settings, world)
    )
    is_fleet = len({task.dag_id for task in tasks}) > 1 and DEFERRED in results and not stops
    remarks = (
        *mistakes,
        *remarks_on(results, forms, mode),
        *(on_default_deferrable(dags, settings, results[DEFERRED], reference) if is_fleet else ()),
        *dict.fromkeys(stops),
        *assumptions_among(n for n in runs[POKE].notes if n.task is None or n.code == "unscripted"),
        *left_out(settings.unloaded),
    )
    hide = runs[mode or POKE].history.secrets.hide
    return Comparison(tuple(results.values()), mode, advice, hide(changes), hide(remarks))


def _differences(
    runs: Mapping[str, Run], waiting: Mapping[str, list[TaskRun]]
) -> tuple[dict[str, tuple[Message, ...]], Run]:
    """How each mode's outcome differs from that of a reference run, and that run."""

    def against(reference: Run) -> dict[str, tuple[Message, ...]]:
        # A run that one of deferlab's limits cut short does not show how its tasks would have ended.
        expected = {
            facts.key_of(t): t for t in reference if not facts.overran(reference) or t.ended_at is not None
        }
        return {
            mode: grouped(differing(run, waiting[mode], expected) or differing(run, run.tasks, expected))
            for mode, run in runs.items()
        }

    reference = runs[POKE]
    found = against(reference)
    if (
        any(found.values())
        and any(map(facts.slot_waits, reference))
        and not any(map(facts.overran, runs.values()))
    ):
        # The poke run may itself have gone wrong for lack of slots, so compare with one that has no limits.
        dags, settings = without_limits(reference.dags, reference.settings)
        reference = simulate_quietly(dags, settings, world=reference.world)
        found = against(reference)
        if found[POKE]:
            found[POKE] += (Message("The sensors hold the slots that other tasks need."),)
    return found, reference


def _delays(run: Run, waiting: list[TaskRun], deferring: list[TaskRun]) -> tuple[Lateness, ...]:
    twins = {facts.key_of(task): task for task in deferring}
    succeeded = [task for task in waiting if task.state == "success"]
    delays = (lateness(task, ready_at(run, task, twins.get(facts.key_of(task)))) for task in succeeded)
    return tuple(filter(None, delays))


def _errors(dags: Sequence[DAG], settings: Settings, world: World | None) -> tuple[Message, ...]:
    errors = check_loaded(lambda: (list(dags), settings), world).errors
    return grouped((str(error.location or "?"), error.problem) for error in errors)
