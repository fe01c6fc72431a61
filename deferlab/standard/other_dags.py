"""Why a sensor may not find what it seeks: through a slip of the user's, or a guess of deferlab's."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import Any

from deferlab.machine.owner import Note
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.placeholders import unknown_in

_LONG_WORD = 5  # letters
_ALIKE = 0.85


def meant_dag(written: str, known: Iterable[str]) -> str | None:
    """The known id that `written` misspells, if any.

    Sister DAGs differ in a number or a whole word. A slip changes a letter or two of a long word.
    """
    sought = re.findall(r"[a-z]+|.", written)
    for name in sorted(known):
        words = re.findall(r"[a-z]+|.", name)
        differing = [pair for pair in zip(sought, words, strict=False) if pair[0] != pair[1]]
        if len(words) == len(sought) and len(differing) == 1 and _is_a_slip(*differing[0]):
            return name
    return None


def _is_a_slip(written: str, meant: str) -> bool:
    return len(meant) >= _LONG_WORD and SequenceMatcher(None, written, meant).ratio() >= _ALIKE


def guess_behind(sensor: Any, other: DAG) -> str | None:
    """The placeholder that may be why an `ExternalTaskSensor` would miss the run or the task of `other`."""
    group = sensor.external_task_group_id
    unknown = _unknown_schedule(other) or _unknown_schedule(sensor.dag)
    unknown = unknown or unknown_in([sensor.external_task_ids, group, sensor.execution_delta])
    if all(map(other.has_task, sensor.external_task_ids or ())) and group in (None, *other.task_group_dict):
        return unknown
    return unknown or unknown_in(other.task_ids) or _guess_in_file(other)


def _guesses(dag: DAG) -> list[Note]:
    return [note for note in dag.notes if note.code == "guessed" and "name" in note.message.values]


def _unknown_schedule(dag: DAG) -> str | None:
    """The name of the placeholder that the DAG was given as its schedule, if any."""
    for note in _guesses(dag) if dag.schedule is None else ():
        values = note.message.values
        if note.location == dag.defined_at and str(values.get("argument")).startswith(
            ("schedule", "timetable")
        ):
            return str(values["name"])
    return None


def _guess_in_file(dag: DAG) -> str | None:
    """The name of a placeholder that decided a condition or a loop in the DAG's own file, if any."""
    for note in _guesses(dag):
        if note.location and note.location.file == dag.fileloc and "answer" in note.message.values:
            return str(note.message.values["name"])
    return None
