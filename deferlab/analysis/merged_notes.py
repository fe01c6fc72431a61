"""Say each kind of note once, however many tasks and files have it."""

import re
from collections.abc import Iterable, Sequence

from deferlab.engine.settings import Unloaded
from deferlab.machine.owner import Note
from deferlab.messages import Message, some_of
from deferlab.sdk.dag import DAG

_MOST_VALUES = 6
_LONGEST_VALUE = 80
_MOST_FILES = 15
# Of these, each one that differs is worth a line while there are only a few.
_MOST_APART = 3


def note_key(note: Note) -> tuple[str, ...]:
    """A key for merging notes that differ only in the task that they name."""
    values = [str(value) for name, value in note.message.values.items() if name != "task"]
    return note.kind, note.message.template, *values


def of_each_kind(notes: Iterable[Note]) -> list[list[Note]]:
    """The notes in groups, each to be said as one. Only a few of a kind are kept apart for their values."""
    kinds: dict[object, dict[object, list[Note]]] = {}
    for note in notes:
        key = note_key(note)
        answer = note.message.values.get("answer")  # a guess of True is not merged with one of False
        kinds.setdefault((*key[:2], answer is True), {}).setdefault(key, []).append(note)
    groups: list[list[Note]] = []
    for kind in kinds.values():
        first = next(iter(kind.values()))[0]
        is_list = first.message.values.keys() == {"name"} and ": {name}." in first.message.template
        is_assumed_task = first.kind == "assumed" and first.task is not None
        parts: dict[object, list[Note]] = {}
        for values, same in kind.items():  # tasks' assumptions differ only if their durations do
            part = str(same[0].message.values.get("time")) if is_assumed_task else values
            parts.setdefault(part, []).extend(same)
        together = [[note for same in kind.values() for note in same]]
        groups += together if is_list or len(parts) > _MOST_APART else parts.values()
    return groups


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."


def merged(notes: Sequence[Note]) -> Message:
    """The message of a group. Its example names one task.

    A field that is set off by a colon or brackets lists its different values. A sentence is said of the
    first note, and the subjects of the others follow it.
    """
    template = notes[0].message.template
    values = dict(notes[0].message.values)
    others: list[str] = []
    for name in re.findall(r"\{(\w+)", template):
        texts = (_shortened(str(note.message.values[name])) for note in notes)
        different = list(dict.fromkeys(texts))
        if name == "task" or len(different) == 1:
            continue
        if re.search(rf"(: |\()\{{{name}\}}", template):
            values[name] = _listed(different)
        else:
            others = others or different[1:]
    message = Message(template, **values)
    return Message("{text} Likewise: {others}.", text=message, others=_listed(others)) if others else message


def _listed(texts: list[str]) -> str:
    return some_of(texts, _MOST_VALUES if max(map(len, texts)) < _LONGEST_VALUE / 2 else 3)


def places(notes: Sequence[Note]) -> str:
    """The first few of their lines."""
    return some_of(dict.fromkeys(str(note.location) for note in notes if note.location))


def on_loading(dags: Iterable[DAG]) -> list[Message]:
    """What was assumed in reading the DAGs' files."""
    return assumptions_among({id(note): note for dag in dags for note in dag.notes}.values())


def assumptions_among(notes: Iterable[Note]) -> list[Message]:
    """A line for each kind of assumption, with its first few places."""
    groups = of_each_kind(note for note in notes if note.kind == "assumed")
    return [
        Message("{where}: {text}", where=where, text=merged(group))
        if (where := places(group))
        else merged(group)
        for group in groups
    ]


def left_out(files: Sequence[Unloaded]) -> list[Message]:
    """A line for each cause for which files were left out, those that Airflow would share first."""
    by_cause: dict[str, list[Unloaded]] = {}
    for each in sorted(files, key=lambda each: not each.is_import_error):
        by_cause.setdefault(str(each.message), []).append(each)
    groups = list(by_cause.values())
    lines = [
        group[0]._replace(file=some_of(each.file for each in group)).described()
        for group in groups[:_MOST_FILES]
    ]
    if rest := sum(map(len, groups[_MOST_FILES:])):
        lines.append(Message("{count} more files were left out. --json lists them all.", count=rest))
    return lines
