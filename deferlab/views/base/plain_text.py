"""Pieces of plain text that both widgets and reports show."""

from collections import Counter
from collections.abc import Iterable

from deferlab import events
from deferlab.analysis.why.assets import described
from deferlab.durations import format_duration
from deferlab.locales import _
from deferlab.machine.owner import Note
from deferlab.messages import printable
from deferlab.results.record import DagRunRecord, TaskRun
from deferlab.run import Run

_KINDS = ["stopped", "settings", "assumed", "warning", "leniency"]


def facts(task: TaskRun, *, with_clock: bool = False) -> list[str]:
    """Short phrases about a task: its error, try, pokes, slot time and end, where it has them."""
    found = [task.error] if task.error else []
    if task.assumed:
        found.append(_("assumed"))
    if task.try_number > 1:
        found.append(_("try {number}", number=task.try_number))
    if pokes := task.events_of(events.POKE):
        found.append(_("pokes: {count}", count=len(pokes)))
    if task.slot_seconds:
        found.append(_("slot held: {time}", time=format_duration(task.slot_seconds)))
    if task.ended_at is not None:
        time = task.format_time(task.ended_at) if with_clock else format_duration(task.ended_at)
        found.append(_("ended at {time}", time=time))
    return found


def started_by(dag_run: DagRunRecord) -> str:
    """A line that names the asset events which started the run."""
    return _("Started by asset events: {events}", events=some_of(map(described, dag_run.asset_events)))


def some_of(names: Iterable[str], most: int = 3) -> str:
    """The first few names and a count of the rest: ``a, b, c +2``."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" +{len(listed) - most}" if len(listed) > most else "")


def tally(states: Iterable[str]) -> str:
    """How often each state occurs, the commonest first: ``success × 3, failed × 1``."""
    return ", ".join(f"{state} × {count}" for state, count in Counter(states).most_common())


def note_key(note: Note) -> tuple[str, ...]:
    """A key for merging notes that differ only in the task that they name."""
    values = [str(value) for name, value in note.message.values.items() if name != "task"]
    return note.kind, note.message.template, *values


def note_lines(run: Run) -> list[tuple[str, str]]:
    """Each distinct note as (kind, text), the most serious first."""
    merged: dict[object, list[Note]] = {}
    for note in sorted(run.notes, key=lambda note: _KINDS.index(note.kind)):
        if note.code == "refused" and note.task is not None and run.tasks[note.task].failure:
            continue  # the failure says it already
        merged.setdefault(note_key(note), []).append(note)
    lines = []
    for notes in merged.values():
        kind = notes[0].kind
        text = str(notes[0].message)
        names = list(dict.fromkeys(run.tasks[note.task].task_id for note in notes if note.task is not None))
        about = some_of(names) or notes[0].location
        lines.append((kind, printable(f"{about}: {text}" if about and kind != "stopped" else text)))
    return lines
