"""The result of `grade`, as a table and as a spreadsheet."""

import csv
import io
import os
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

from rich.console import Console
from rich.table import Table
from rich.text import Text

from deferlab.course.feedback import MARKS
from deferlab.course.judging import Status
from deferlab.locales import _
from deferlab.messages import Message
from deferlab.views.base.prose import paragraph

_WORDS: dict[Status, Message] = {
    "passed": Message("right"),
    "wrong": Message("wrong"),
    "untouched": Message("not started"),
    "missing": Message("no answer"),
}


@dataclass(frozen=True)
class Learner:
    """One learner's results in all lessons."""

    name: str
    results: dict[tuple[str, str], Status]  # by lesson number and exercise
    problems: list[tuple[str, Message]]  # each with its file's name

    def status(self, lesson: str, exercise: str) -> Status:
        """The best verdict on that exercise; "missing" if nothing was handed in for it."""
        return self.results.get((lesson, exercise), "missing")

    @property
    def passed(self) -> int:
        """The number of exercises passed."""
        return list(self.results.values()).count("passed")

    @property
    def notes(self) -> list[str]:
        """The problems with their files, as lines of text."""
        return [f"{file}: {problem}" for file, problem in self.problems]


@dataclass(frozen=True, repr=False)
class Gradebook:
    """Every learner's results. It displays as a table, and ``book["name"]`` gives a `Learner`."""

    exercises: dict[str, list[str]]  # of each lesson that anyone handed in
    learners: list[Learner]
    ignored: list[str] = field(default_factory=list)  # files that are no learner's, such as a roster

    def __getitem__(self, name: str) -> Learner:
        return {learner.name: learner for learner in self.learners}[name]

    def write_csv(self, path: str | os.PathLike[str]) -> None:
        """Write a row for each learner and a column for each exercise, in a form that Excel opens."""
        columns = [(lesson, name) for lesson, names in self.exercises.items() for name in names]
        rows = [[_("Learner"), _("Right answers"), *map(" ".join, columns), _("Problems")]]
        for learner in self.learners:
            words = [str(_WORDS[learner.status(*column)]) for column in columns]
            rows.append([learner.name, str(learner.passed), *words, paragraph(learner.notes)])
        with Path(path).open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows([map(_escape_formula, row) for row in rows])

    def show(self, console: Console) -> None:
        """Print the table, its legend and each learner's problems."""
        total = sum(map(len, self.exercises.values()))
        table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0))
        table.add_column(_("Learner"), overflow="fold")
        for heading in (*self.exercises, _("Right answers")):
            table.add_column(heading, no_wrap=True)
        for learner in self.learners:
            marks = [
                "".join(MARKS[learner.status(lesson, name)] for name in names)
                for lesson, names in self.exercises.items()
            ]
            table.add_row(_printable(learner.name), *marks, f"{learner.passed}/{total}")
        console.print(table)
        console.print(Text("\n" + "   ".join(f"{MARKS[status]} {word}" for status, word in _WORDS.items())))
        for learner in self.learners:
            for note in learner.notes:
                console.print(_printable(f"{learner.name} · {note}"), soft_wrap=True)
        if self.ignored:
            line = _("Not graded, as they are not notebooks: {files}", files=", ".join(self.ignored))
            console.print(_printable(line), soft_wrap=True)

    def __repr__(self) -> str:
        text = io.StringIO()
        self.show(Console(file=text, width=120, force_jupyter=False))
        return text.getvalue().rstrip()


def _printable(text: str) -> Text:
    return Text("".join(letter if letter.isprintable() else " " for letter in text))


def _escape_formula(text: str) -> str:
    """Quote text that Excel would take for a formula. Full-width signs start one too."""
    return f"'{text}" if normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@")) else text
