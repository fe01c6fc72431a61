"""What a reader must know beside the table of modes."""

from collections.abc import Iterator, Mapping

from deferlab import events
from deferlab.analysis import facts
from deferlab.analysis.comparison.differences import grouped
from deferlab.analysis.comparison.result import Forms, ModeResult
from deferlab.analysis.waiting import DEFERRED, POKE, RESCHEDULE, SHORT_WAIT
from deferlab.analysis.why.explanation import needing_explanation, why
from deferlab.engine.assets.manager import NO_EVENT_CODES
from deferlab.messages import Message
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.standard.external import ExternalTaskSensor

_CONDITIONS = {"file-arrives", "file-missing", "target-time", "service-down", "job-running", "job-ended"}
_NOTES_SHOWN = {"file-changed", "endless-watcher", "watcher-failed", *NO_EVENT_CODES}
_STATE_IN = {RESCHEDULE: "up_for_reschedule", DEFERRED: "deferred"}


def remarks_on(
    results: Mapping[str, ModeResult], forms: Mapping[str, Forms], best: str | None
) -> Iterator[Message]:
    """Which rows are estimates, what was assumed or never came, and why there is no `best` mode."""
    for mode, result in results.items():
        if names := facts.listed(task.task_id for task, form in forms[mode].items() if form.kind):
            yield Message(
                "{tasks}: there is no {mode} form, so that row is an estimate made from the sensor's own"
                " poke.",
                tasks=names,
                mode=mode,
            )
        yield from grouped((task.task_id, form.lacks) for task, form in forms[mode].items() if form.lacks)
        stuck = [task.task_id for task, form in forms[mode].items() if not form.possible]
        if names := facts.listed([*stuck, *_kept_their_slots(result)]):
            yield Message("{tasks}: {mode} mode has no effect here.", tasks=names, mode=mode)
    if (
        best == RESCHEDULE
        and results[DEFERRED].estimated
        and results[DEFERRED].launches < results[best].launches
    ):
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
    never_true = [] if facts.overran(poke.run) else list(filter(_never_saw_its_condition, poke.waiting))
    # No flag makes another DAG's run appear, so for those sensors the whole explanation serves better.
    external = [t for t in never_true if isinstance(facts.operator_of(poke.run, t), ExternalTaskSensor)]
    for task in external[:1]:
        for reason in why(poke.run, task).reasons:
            yield Message("{tasks}: {text}", tasks=task.name, text=reason.message)
    if not poke.differences:
        yield from grouped((t.name, _unmet(poke.run, t)) for t in never_true if t not in external)
    if names := facts.listed(task.task_id for task in poke.run if task.assumed):
        yield Message("{tasks}: the real work is not done; the outcome is assumed.", tasks=names)
    yield from dict.fromkeys(note.message for note in poke.run.notes if note.code in _NOTES_SHOWN)
    yield from (note.message for note in poke.run.settings.config_notes)
    if best is None:
        yield from _obstacle(results, explain_waits=not external and not facts.overran(poke.run))
    else:  # a DAG that has nothing to do with the waits may have crashed
        yield from _obstacle({POKE: poke}, explain_waits=False)


def _never_saw_its_condition(task: TaskRun) -> bool:
    pokes = task.events_of(events.POKE)
    return bool(pokes) and not pokes[-1].value and task.state != "success" and not facts.crashed(task)


def _obstacle(results: Mapping[str, ModeResult], *, explain_waits: bool) -> Iterator[Message]:
    """What keeps the runs from supporting any advice: the first crash, or else the first stuck task."""
    poking = results[POKE].run
    crashes = [(each.run, task) for each in results.values() for task in each.run if facts.crashed(task)]
    stuck = [(poking, task) for task in needing_explanation(poking)] if explain_waits else []
    for run, task in [*crashes, *stuck][:1]:
        texts = [reason.message for reason in why(run, task).reasons[:1]]
        if crashes and (facts.timed_out(task) or not task.events_of(events.ERROR)):
            texts = [Message("Its poke raised an error, which silent_fail, soft_fail or never_fail hid.")]
        yield from (Message("{tasks}: {text}", tasks=task.task_id, text=text) for text in texts)


def _unmet(run: Run, task: TaskRun) -> Message:
    """What a sensor that never saw its condition was waiting for, in the words of `why`."""
    known = [reason.message for reason in why(run, task).reasons if reason.code in _CONDITIONS]
    known += [note.message for note in task.notes if note.code == "stand-in"]
    unknown = Message(
        "No poke answered true. If that needs a file or a job, say when it comes with --arrive or --takes"
        " (a World in Python)."
    )
    return known[0] if known else unknown


def _kept_their_slots(result: ModeResult) -> list[str]:
    """The tasks that held their slot although the mode should have freed it."""
    state = _STATE_IN.get(result.mode)
    return [
        t.task_id for t in result.waiting if state and t.slot_seconds > SHORT_WAIT and state not in t.states
    ]
