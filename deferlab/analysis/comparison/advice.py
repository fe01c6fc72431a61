"""Which mode to recommend, if the runs support any."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from deferlab.analysis import facts
from deferlab.analysis.comparison.result import Change, Forms, ModeResult, hours
from deferlab.analysis.waiting import DEFERRED, POKE, RESCHEDULE, SHORT_WAIT, written_mode
from deferlab.machine.usercode import Location
from deferlab.messages import Message
from deferlab.results.record import TaskRun
from deferlab.run import Run

_SHARE_WORTH_SAVING = 0.1
_MOST_MISTAKES = 3
_TOO_SHORT = Message("Every wait here is under a minute, so the mode hardly matters.")
_NO_ADVICE = Message("No mode can be recommended from these runs.")


class Advice(NamedTuple):
    """The recommended mode, if any, with the edits that lead to it and the mistakes that bear on it."""

    mode: str | None
    message: Message
    changes: tuple[Change, ...]
    mistakes: tuple[Message, ...]


def advise(
    results: Mapping[str, ModeResult],
    reference: Run,
    forms: Mapping[str, Forms],
    errors: Callable[[], tuple[Message, ...]],
) -> Advice:
    """Judge the results against the `reference` run. `errors` runs the checker, if that is needed."""
    mistakes = _moving_targets(results[POKE])
    if reference.stop_note or any(facts.overran(result.run) for result in results.values()):
        return Advice(None, _NO_ADVICE, (), mistakes)
    # If none of the providers' classes can defer, the deferred row shows only what a trigger would save.
    can_defer = not all(form.lacks for form in forms[DEFERRED].values())
    offered = {mode: result for mode, result in results.items() if mode != DEFERRED or can_defer}
    mode, message = _recommendation(offered, set(map(written_mode, forms[POKE])))
    changes = _changes(forms[mode]) if mode else ()
    if changes or message is _NO_ADVICE:
        return Advice(mode, message, changes, mistakes)
    # To propose no change is to approve of the code as it stands.
    if mistakes := mistakes or errors():
        message = Message("Another mode would not help. Run `deferlab check`, and mend what it finds first.")
        return Advice(None, message, (), mistakes)
    if message is not _TOO_SHORT:
        message = Message("Keep it as it is: {mode} mode suits these waits.", mode=mode)
    return Advice(mode, message, (), ())


def _moving_targets(result: ModeResult) -> tuple[Message, ...]:
    notes = (note for task in result.waiting for note in facts.moving_target_notes(result.run, task))
    return tuple(dict.fromkeys(note.message for note in notes))[:_MOST_MISTAKES]


def _has_crash(result: ModeResult) -> bool:
    """Whether a task crashed in a DAG that waits, or that a wait may depend on."""
    related = {task.dag_id for task in result.waiting}
    for task in (task for dag in result.run.dags for task in dag.tasks):
        related.update(str(vars(task).get(name)) for name in ("external_dag_id", "trigger_dag_id"))
        if task.outlets or "trigger_dag_id" in vars(task):
            related.add(task.dag_id)
    return any(facts.crashed(task) for task in result.run if task.dag_id in related)


def _is_evidence(result: ModeResult) -> bool:
    """Whether the run shows how every wait ends: it was not cut short, and nothing in it crashed."""
    waits_of_tasks = {(task.dag_id, task.task_id) for task in result.waiting}
    ended = {(task.dag_id, task.task_id) for task in result.waiting if task.ended_at is not None}
    return ended == waits_of_tasks and not result.run.stop_note and not _has_crash(result)


def _recommendation(results: Mapping[str, ModeResult], written: set[str]) -> tuple[str | None, Message]:
    usable = {
        mode: result for mode, result in results.items() if not result.differences and _is_evidence(result)
    }
    poke = results[POKE]
    if poke.run.stop_note or _has_crash(poke):  # the others are measured against it
        return None, _NO_ADVICE
    if _moving_targets(poke):
        usable.pop(RESCHEDULE, None)
    if not poke.run.settings.triggerers:  # a timeout ends every mode alike, but only deferring had no chance
        usable.pop(DEFERRED, None)
    if not usable or not any(
        task.pokes or task.state == "success" or task.slot_seconds > 1 for task in poke.waiting
    ):
        return None, _NO_ADVICE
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
    return task.slot_seconds + sum(
        s.end - s.start for s in task.spans if s.state in ("up_for_reschedule", "deferred")
    )


def _changes(forms: Forms) -> tuple[Change, ...]:
    tasks: defaultdict[tuple[Location | None, Message], list[str]] = defaultdict(list)
    for task, form in forms.items():
        if form.change:
            tasks[task.defined_at, form.change].append(task.task_id)
    return tuple(Change(at, tuple(task_ids), message) for (at, message), task_ids in tasks.items())
