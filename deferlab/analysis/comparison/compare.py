"""The same DAGs in poke, reschedule and deferred mode."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Unpack

from deferlab import events
from deferlab.analysis import facts
from deferlab.analysis.comparison.differences import difference
from deferlab.analysis.comparison.lateness import Lateness, LatenessMeter
from deferlab.analysis.comparison.modes import (
    DEFERRED,
    MODES,
    POKE,
    RESCHEDULE,
    SHORT_WAIT,
    Form,
    form_of,
    in_mode,
    waits,
    written_mode,
)
from deferlab.analysis.variants import without_limits
from deferlab.analysis.why.explanation import needing_explanation, why
from deferlab.engine.settings import Settings
from deferlab.machine.usercode import Location
from deferlab.messages import DeferlabError, Message
from deferlab.options import Options
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator
from deferlab.simulation import Source, prepare, simulate_quietly
from deferlab.standard.external import ExternalTaskSensor
from deferlab.world.world import World

_SHARE_WORTH_SAVING = 0.1
_TOO_SHORT = Message("Every wait here is under a minute, so the mode hardly matters.")
_STATE_IN = {RESCHEDULE: "up_for_reschedule", DEFERRED: "deferred"}

Forms = Mapping[BaseOperator, Form]


class Change(NamedTuple):
    """An edit that would put the tasks defined at one line in the recommended mode."""

    location: Location | None
    task_ids: tuple[str, ...]
    message: Message


@dataclass(frozen=True)
class ModeResult:
    """One mode's simulation. The costs are those of the waiting tasks alone.

    `estimated` means that some task has no form for this mode, and an approximation ran in its place.
    `differences` lists the ways in which tasks end differently than they do in poke mode.
    """

    mode: str
    estimated: bool
    differences: tuple[Message, ...]
    run: Run = field(repr=False)
    waiting: tuple[TaskRun, ...] = field(repr=False)
    delays: tuple[Lateness, ...] = field(repr=False)

    @property
    def slot_seconds(self) -> float:
        """The total time for which the waiting tasks held worker slots."""
        return round(sum(task.slot_seconds for task in self.waiting), 6)

    @property
    def slot_hours(self) -> float:
        """`slot_seconds`, in hours."""
        return self.slot_seconds / 3600

    @property
    def launches(self) -> int:
        """How many times a worker process was started for a waiting task."""
        return sum(task.launches for task in self.waiting)

    @property
    def lateness(self) -> float | None:
        """The most seconds from a condition coming true to its task's success. None if not measurable."""
        return max((delay.seconds for delay in self.delays), default=None)

    @property
    def lateness_is_bound(self) -> bool:
        """Whether `lateness` is only an upper bound, because the condition's exact time is unknown."""
        return bool(self.delays) and max(self.delays).is_bound

    @property
    def finished_at(self) -> float | None:
        """Seconds from the start until the last task ended, or None if some task did not end."""
        return _last_end(self.run.tasks)

    def finish_of(self, task_id: str) -> float | None:
        """Like `finished_at`, for one task in all its runs.

        :raises KeyError: if there is no such task.
        """
        return _last_end([task for task in self.run.tasks if task.task_id == task_id] or [self.run[task_id]])

    def to_dict(self) -> dict[str, Any]:
        """This mode's entry in the JSON of ``deferlab compare``."""
        names = ("slot_hours", "launches", "lateness", "lateness_is_bound", "finished_at", "estimated")
        return {
            "state": str(self.run.state),
            **{name: getattr(self, name) for name in names},
            "differences": list(map(str, self.differences)),
        }


def _last_end(tasks: Iterable[TaskRun]) -> float | None:
    ends = [task.ended_at for task in tasks]
    return None if None in ends else max((end or 0 for end in ends), default=None)


@dataclass(frozen=True, repr=False)
class Comparison:
    """Displays as a table. ``comparison["deferred"]`` gives a `ModeResult`."""

    results: tuple[ModeResult, ...]
    recommended: str | None
    advice: Message
    changes: tuple[Change, ...]
    remarks: tuple[Message, ...]

    def __iter__(self) -> Iterator[ModeResult]:
        return iter(self.results)

    def __getitem__(self, mode: str) -> ModeResult:
        return {result.mode: result for result in self.results}[mode]

    @property
    def succeeded(self) -> bool:
        """Whether the DAGs succeeded in all three modes."""
        return all(result.run.state == "success" for result in self.results)

    def to_dict(self) -> dict[str, Any]:
        """What ``deferlab compare --json`` prints."""
        changes = [
            {"file": at and at.file, "line": at and at.line, "tasks": list(task_ids), "message": str(message)}
            for at, task_ids, message in self.changes
        ]
        return {
            "airflow": self.results[0].run.airflow,
            "modes": {result.mode: result.to_dict() for result in self.results},
            "recommended": self.recommended,
            "advice": str(self.advice),
            "changes": changes,
            "remarks": list(map(str, self.remarks)),
        }

    def __repr__(self) -> str:
        from deferlab.views.reports.comparison import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from deferlab.views.reports.comparison import as_html

        return as_html(self)


def compare(*sources: Source, world: World | None = None, **options: Unpack[Options]) -> Comparison:
    """Run DAGs three times, with every waiting task in poke, reschedule and deferred mode.

    The result displays as a table of each mode's costs, with a recommendation and the lines to change.
    The DAGs themselves are not changed. Their code really runs, as it does in `simulate`.

    :param sources: DAGs, DAG files or folders of them.
    :param world: when files arrive and jobs end. Without one, no file ever arrives.
    :param options: the keywords of `simulate`, such as `pools`, `parallelism` and `airflow`.
    :raises DeferlabError: if no task is a sensor or can defer.

    Example::

        from deferlab import DAG, FileSensor, World, compare

        with DAG("sales") as dag:
            FileSensor(task_id="wait", filepath="/data/sales.csv")

        comparison = compare(dag, world=World().file_arrives("/data/sales.csv", at="2h"))
        print(comparison.recommended)  # deferred
        print(round(comparison["poke"].slot_hours))  # 2
    """
    return compare_prepared(*prepare(sources, options), world)


def compare_prepared(dags: Sequence[DAG], settings: Settings, world: World | None = None) -> Comparison:
    """Like `compare`, for DAGs that are already loaded and options that are already checked."""
    tasks = [task for dag in dags for task in dag.tasks if waits(task)]
    if not tasks:
        raise DeferlabError(Message("There is nothing to compare: no task is a sensor or can defer."))
    forms = {mode: {task: form_of(task, mode, settings.release) for task in tasks} for mode in MODES}
    runs = {m: simulate_quietly(in_mode(dags, m, settings.release), settings, world=world) for m in MODES}
    names = {(task.dag_id, task.task_id) for task in tasks}
    waiting = {mode: [t for t in run if (t.dag_id, t.task_id) in names] for mode, run in runs.items()}
    differences = _differences(runs, waiting)
    results = {
        mode: ModeResult(
            mode,
            any(form.kind for form in forms[mode].values()),
            differences[mode],
            runs[mode],
            tuple(waiting[mode]),
            _delays(runs[mode], waiting, mode),
        )
        for mode in MODES
    }
    mode, advice = _recommendation(results, {written_mode(task) for task in tasks})
    changes = runs[mode].history.secrets.hide(_changes(forms[mode])) if mode else ()
    if mode and not changes and advice is not _TOO_SHORT:
        advice = Message("Keep it as it is: {mode} mode suits these waits.", mode=mode)
    return Comparison(tuple(results.values()), mode, advice, changes, tuple(_remarks(results, forms, mode)))


def _differences(
    runs: Mapping[str, Run], waiting: Mapping[str, list[TaskRun]]
) -> dict[str, tuple[Message, ...]]:
    def against(reference: Run) -> dict[str, tuple[Message, ...]]:
        # A run that one of deferlab's limits cut short does not show how its tasks would have ended.
        cut_short = reference.stop_note and reference.stop_note.code != "days"
        expected = {facts.key_of(t): t for t in reference if not cut_short or t.ended_at is not None}
        return {
            mode: _grouped(_differing(run, waiting[mode], expected) or _differing(run, run.tasks, expected))
            for mode, run in runs.items()
        }

    poking = runs[POKE]
    found = against(poking)
    if any(found.values()) and any(map(facts.slot_waits, poking)):
        # The poke run may itself have gone wrong for lack of slots, so compare with one that has no limits.
        dags, settings = without_limits(poking.dags, poking.settings)
        found = against(simulate_quietly(dags, settings, world=poking.world))
        if found[POKE]:
            found[POKE] += (Message("The sensors hold the slots that other tasks need."),)
    return found


def _differing(
    run: Run, tasks: Iterable[TaskRun], expected: Mapping[facts.TaskKey, TaskRun]
) -> list[tuple[str, Message]]:
    twins = [(task, expected.get(facts.key_of(task))) for task in tasks]
    return [(task.task_id, found) for task, twin in twins if twin and (found := difference(run, task, twin))]


def _grouped(messages: Iterable[tuple[str, Message]]) -> tuple[Message, ...]:
    """Merge the messages that share a template into one, which lists their tasks."""
    groups: defaultdict[str, list[tuple[str, Message]]] = defaultdict(list)
    for task_id, message in messages:
        groups[message.template].append((task_id, message))
    return tuple(
        Message("{tasks}: {text}", tasks=facts.listed(name for name, _ in group), text=group[0][1])
        for group in groups.values()
    )


def _delays(run: Run, waiting: Mapping[str, list[TaskRun]], mode: str) -> tuple[Lateness, ...]:
    poking, deferring = ({facts.key_of(task): task for task in waiting[other]} for other in (POKE, DEFERRED))
    meter = LatenessMeter(run)
    delays = []
    for task in waiting[mode]:
        key = facts.key_of(task)
        if delay := meter.lateness(task, poking.get(key, task), deferring.get(key, task)):
            delays.append(delay)
    return tuple(delays)


def _recommendation(results: Mapping[str, ModeResult], written: set[str]) -> tuple[str | None, Message]:
    usable = {
        mode: result
        for mode, result in results.items()
        if not result.differences
        and not result.run.stop_note
        # Until a wait has ended, nothing shows that the modes end it alike.
        and any(task.ended_at is not None for task in result.waiting)
    }
    poke = results[POKE]
    if not poke.run.settings.triggerers:  # a timeout ends every mode alike, but only deferring had no chance
        usable.pop(DEFERRED, None)
    if not usable or not any(
        task.pokes or task.state == "success" or task.slot_seconds > 1 for task in poke.waiting
    ):
        return None, Message("No mode can be recommended from these runs.")
    if POKE in usable and all(_time_waited(task) < SHORT_WAIT for task in poke.waiting):
        if written <= usable.keys():
            only = next(iter(written)) if len(written) == 1 else None
            return only, _TOO_SHORT
        return POKE, Message("Use {mode} mode: no cheaper mode gives the same outcome.", mode=POKE)
    # Among modes that cost about the same, prefer no estimate, then fewer launches, then the written mode.
    enough = min(result.slot_seconds for result in usable.values()) + _SHARE_WORTH_SAVING * poke.slot_seconds
    cheap = [result for result in usable.values() if result.slot_seconds <= enough]
    best = min(cheap, key=lambda result: (result.estimated, result.launches, {result.mode} != written))
    if POKE in usable and best.slot_seconds > (1 - _SHARE_WORTH_SAVING) * poke.slot_seconds:
        mode = next((mode for mode in usable if {mode} == written), POKE)
        return mode, Message("Use {mode} mode: no cheaper mode gives the same outcome.", mode=mode)
    return best.mode, Message(
        "Use {mode} mode: {hours} slot-hours, against {poke_hours} in poke mode.",
        mode=best.mode,
        hours=hours(best.slot_hours),
        poke_hours=hours(poke.slot_hours),
    )


def _time_waited(task: TaskRun) -> float:
    """A task that always defers waits without a slot, even in the poke run."""
    return task.slot_seconds + sum(s.end - s.start for s in task.spans if s.state in _STATE_IN.values())


def hours(value: float) -> str:
    """Hours to two decimals, or "<0.01" for a small amount that is not zero."""
    return "<0.01" if 0 < value < 0.005 else f"{value:.2f}"


def _changes(forms: Forms) -> tuple[Change, ...]:
    tasks: defaultdict[tuple[Location | None, Message], list[str]] = defaultdict(list)
    for task, form in forms.items():
        if form.change:
            tasks[task.defined_at, form.change].append(task.task_id)
    return tuple(Change(at, tuple(task_ids), message) for (at, message), task_ids in tasks.items())


def _remarks(
    results: Mapping[str, ModeResult], forms: Mapping[str, Forms], best: str | None
) -> Iterator[Message]:
    for mode, result in results.items():
        if names := facts.listed(task.task_id for task, form in forms[mode].items() if form.kind):
            yield Message(
                "{tasks}: there is no {mode} form, so that row is an estimate made from the sensor's own"
                " poke.",
                tasks=names,
                mode=mode,
            )
        stuck = [task.task_id for task, form in forms[mode].items() if not form.possible]
        if names := facts.listed([*stuck, *_kept_their_slots(result)]):
            yield Message("{tasks}: {mode} mode has no effect here.", tasks=names, mode=mode)
    deferred = results[DEFERRED]
    if best == RESCHEDULE and deferred.estimated and deferred.launches < results[best].launches:
        yield Message("Deferring would take fewer launches still, but you would have to write a trigger.")
    frequent = [
        task.task_id for task in forms[POKE] if getattr(task, "poke_interval", SHORT_WAIT) < SHORT_WAIT
    ]
    if best == RESCHEDULE and frequent:
        yield Message(
            "{tasks}: each poke will start a worker process, so raise poke_interval to 60 or more.",
            tasks=facts.listed(frequent),
        )
    poke = results[POKE]
    never_true = [task for task in poke.waiting if task.pokes and not facts.last_value(task, events.POKE)]
    # No flag makes another DAG's run appear, so for those sensors the explanation serves better.
    external = [t for t in never_true if isinstance(facts.operator_of(poke.run, t), ExternalTaskSensor)]
    for task in external[:1]:
        for reason in why(poke.run, task).reasons:
            yield Message("{tasks}: {text}", tasks=task.task_id, text=reason.message)
    never = [task.task_id for task in never_true if task not in external]
    if never and not poke.differences:
        yield Message(
            "{tasks}: the condition never holds here. Say when it does with --arrive or --takes (a World in"
            " Python).",
            tasks=facts.listed(never),
        )
    if names := facts.listed(task.task_id for task in poke.run if task.assumed):
        yield Message("{tasks}: the real work is not done; the outcome is assumed.", tasks=names)
    yield from dict.fromkeys(note.message for note in poke.run.notes if note.code == "file-changed")
    troubled = [*needing_explanation(poke.run), *(task for task in poke.run if task.failure)]
    for task in troubled[:1] if best is None and not external else ():
        for reason in why(poke.run, task).reasons[:1]:
            yield Message("{tasks}: {text}", tasks=task.task_id, text=reason.message)
    yield from dict.fromkeys(note.message for result in results.values() if (note := result.run.stop_note))


def _kept_their_slots(result: ModeResult) -> list[str]:
    """The tasks that held their slot although the mode should have freed it."""
    state = _STATE_IN.get(result.mode)
    return [
        t.task_id for t in result.waiting if state and t.slot_seconds > SHORT_WAIT and state not in t.states
    ]
