"""A run as plain text: what ``print(run)`` and a notebook's text output show."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from deferlab.durations import format_duration
from deferlab.locales import _
from deferlab.machine.owner import Note
from deferlab.results.record import TaskRun

if TYPE_CHECKING:
    from deferlab.run import Run

_KINDS = ["stopped", "assumed", "warning", "leniency"]


def printable(text: str) -> str:
    """Users' text must not move a terminal's cursor or change its colours."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)


def facts(task: TaskRun) -> list[str]:
    found = [task.error] if task.error else []
    if task.assumed:
        found.append(_("assumed"))
    if task.try_number > 1:
        found.append(_("try {number}", number=task.try_number))
    if task.pokes:
        found.append(_("pokes: {count}", count=len(task.pokes)))
    if task.slot_seconds:
        found.append(_("slot held: {time}", time=format_duration(task.slot_seconds)))
    if task.ended_at is not None:
        found.append(_("ended at {time}", time=format_duration(task.ended_at)))
    return found


def some_of(names: Iterable[str], most: int = 3) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (f" +{len(listed) - most}" if len(listed) > most else "")


def tally(states: Iterable[str]) -> str:
    return ", ".join(f"{state} × {count}" for state, count in Counter(states).most_common())


def gist(note: Note) -> tuple[str, ...]:
    """Equal for the notes of tasks made in a loop, although each names its own task."""
    values = [str(value) for name, value in note.message.values.items() if name != "task"]
    return note.kind, note.message.template, *values


def note_lines(run: "Run") -> list[tuple[str, str]]:
    """Each distinct note as (kind, text), the gravest first."""
    merged: dict[object, list[Note]] = {}
    for note in sorted(run.notes, key=lambda note: _KINDS.index(note.kind)):
        if note.code == "refused" and note.task is not None and run.tasks[note.task].failure:
            continue  # the failure says it already
        merged.setdefault(gist(note), []).append(note)
    lines = []
    for notes in merged.values():
        kind, text = notes[0].kind, str(notes[0].message)
        names = list(dict.fromkeys(run.tasks[note.task].task_id for note in notes if note.task is not None))
        about = some_of(names) or notes[0].location
        lines.append((kind, printable(f"{about}: {text}" if about and kind != "stopped" else text)))
    return lines
