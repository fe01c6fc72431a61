"""How much a learner reads between two things that are checked, and how long a lesson takes."""

import math
import re
from collections.abc import Iterator

from deferlab.course.hidden_code import exercises_of
from deferlab.course.source import LessonSource

MOST_WORDS = 400
MOST_MINUTES = 45

_WORDS_A_MINUTE = 130  # of technical prose
_MINUTES_OF_CELL = {"code": 0.75, "predict": 1.5}
_MINUTES_OF_EXERCISE = {"fill": 1.5, "predict": 2, "repair": 3, "write": 5}
_LINES_A_MINUTE = 3  # that the learner must write or change


def stretches(source: LessonSource) -> dict[str, int]:
    """The words of prose before each prediction and exercise, and after the last of them."""
    found = {}
    words = 0
    for section in source.sections:
        if section.kind == "prose":
            words += sum(1 for word in section.body.split() if re.search(r"\w", word))
        elif section.kind in ("predict", "exercise"):
            found[f"before <!-- {section.key} -->"] = words
            words = 0
    return found | {"at the end": words}


def estimated_minutes(source: LessonSource) -> int:
    """The time to read the prose, run the cells, and make each exercise's starter into its solution."""
    minutes = sum(stretches(source).values()) / _WORDS_A_MINUTE
    minutes += sum(_MINUTES_OF_CELL.get(section.kind, 0) for section in source.sections)
    code = {section.key: section.body for section in source.sections}
    for name, exercise in exercises_of(source).items():
        new = _lines(code.get(f"solution: {name}", "")) - _lines(code[f"exercise: {name}"])
        minutes += _MINUTES_OF_EXERCISE[exercise.kind] + len(new) / _LINES_A_MINUTE
    return math.ceil(minutes)


def _lines(code: str) -> set[str]:
    return {line.partition("#")[0].strip() for line in code.splitlines()} - {""}


def pacing_problems(source: LessonSource) -> Iterator[str]:
    """Each way in which a lesson is too long, or says too little about itself."""
    for place, words in stretches(source).items():
        if words > MOST_WORDS:
            yield f"{words} words {place} with nothing checked; the most is {MOST_WORDS}"
    if source.prerequisites is None:
        yield "state its prerequisites, as in <!-- needs: 01 02 --> or <!-- needs: none -->"
    estimate = estimated_minutes(source)
    if estimate > MOST_MINUTES:
        yield f"it takes about {estimate} minutes; the most is {MOST_MINUTES}"
    elif not estimate <= (source.minutes or 0) <= MOST_MINUTES:
        yield f"it takes about {estimate} minutes; state from that to {MOST_MINUTES} in <!-- minutes: N -->"
