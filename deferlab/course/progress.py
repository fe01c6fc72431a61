"""Which exercises a learner has passed: a text file beside their notebooks, and the index's table of it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from deferlab.course.feedback import MARKS
from deferlab.locales import _

PROGRESS_FILE = "progress.txt"  # a line is a lesson's number and an exercise's name; others are ignored


def passed_in(folder: Path) -> set[tuple[str, ...]]:
    """Each passed exercise, as its lesson's number and its name."""
    path = folder / PROGRESS_FILE
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    return {tuple(line.split()) for line in text.splitlines()}


def record_pass(folder: Path, lesson: str, exercise: str) -> None:
    """Add a line. Several kernels may do so at once, so the file is never rewritten."""
    with suppress(OSError):  # a folder that cannot be written to must not cost the learner the verdict
        if (lesson, exercise) not in passed_in(folder):
            with (folder / PROGRESS_FILE).open("a", encoding="utf-8") as file:
                file.write(f"\n{lesson} {exercise}")


def progress_table(folder: Path, exercises: Mapping[str, Sequence[str]]) -> str:
    """In Markdown, a row for each lesson. `exercises` has their names, by the lesson's name."""
    passed = passed_in(folder)
    done = {lesson: [(lesson[:2], name) in passed for name in names] for lesson, names in exercises.items()}
    if not (count := sum(map(sum, done.values()))):
        return _("No exercise is passed yet. Run this cell again whenever you come back.")
    rows = ["| {} | {} |".format(_("Lesson"), _("Exercises")), "|:--|:--|"]
    for lesson, marks in done.items():
        line = " ".join(MARKS["passed" if mark else "untouched"] for mark in marks)
        rows.append(f"| [{lesson}]({lesson}.ipynb) | {line} |")
    total = _(
        "You have passed {count} of {all} exercises. Run this cell again whenever you come back.",
        count=count,
        all=sum(map(len, done.values())),
    )
    return "\n".join([total, "", *rows])
