"""Pieces of plain text that both widgets and reports show."""

from collections import Counter
from collections.abc import Iterable

from deferlab import events
from deferlab.analysis.merged_notes import left_out, merged, of_each_kind, places
from deferlab.analysis.why.assets import described
from deferlab.durations import format_duration
from deferlab.locales import _
from deferlab.messages import printable, some_of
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


def tally(states: Iterable[str]) -> str:
    """How often each state occurs, the commonest first: ``success × 3, failed × 1``."""
    return ", ".join(f"{state} × {count}" for state, count in Counter(states).most_common())


def note_lines(run: Run, only: str | None = None) -> list[tuple[str, str]]:
    """Each kind of note as (kind, text), the most serious first. `only` leaves out other DAGs' tasks."""
    shown = [  # a failure says what its "refused" note does
        note
        for note in sorted(run.notes, key=lambda note: _KINDS.index(note.kind))
        if note.code != "refused" or note.task is None or not run.tasks[note.task].failure
        if note.task is None or only in (None, run.tasks[note.task].dag_id)
    ]
    lines = [("warning", str(message)) for message in left_out(run.unloaded)]
    for notes in of_each_kind(shown):
        kind = notes[0].kind
        text = str(merged(notes))
        names = list(dict.fromkeys(run.tasks[note.task].task_id for note in notes if note.task is not None))
        about = some_of(names) or places(notes)
        lines.append((kind, printable(f"{about}: {text}" if about and kind != "stopped" else text)))
    return sorted(lines, key=lambda line: line[0] != "stopped")
