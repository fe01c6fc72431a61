"""The ``lesson`` object of a notebook. Saved notebooks call it, so its methods must keep working."""

import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display, publish_display_data

from deferlab.configuration.sources import hide_machine_settings
from deferlab.course import feedback
from deferlab.course.exercises import Exercise
from deferlab.course.hidden_code import exercises_of, prediction_of
from deferlab.course.history import HISTORY, CellRun, defines, keep_history
from deferlab.course.judging import Verdict, judge, run_the_cells_above
from deferlab.course.progress import progress_table, record_pass
from deferlab.course.sections import Section
from deferlab.course.source import Course
from deferlab.locales import _, edition_for, set_language
from deferlab.messages import DeferlabError, Message


class Lesson:
    """One lesson's predictions, and its exercises' checks, hints and solutions.

    Creating it sets the language. `course` is the folder of an instructor's own lessons.
    """

    def __init__(
        self, number: str, *, language: str = "en", course: str | os.PathLike[str] | None = None
    ) -> None:
        self._source = Course.at(course).lesson_named(number)
        language = self._source.course.edition_for(language)
        set_language(edition_for(language) or "en")  # a course may be in a language that deferlab is not
        hide_machine_settings()  # the lesson's text quotes what happens under Airflow's defaults
        self._sections = self._source.edition(language)
        self._exercises = exercises_of(self._source, language)
        self._hints_asked: Counter[str] = Counter()
        self._folder = Path.cwd()  # the notebook's, before a cell can leave it
        if shell := get_ipython():
            keep_history(shell)

    @property
    def exercises(self) -> list[str]:
        """The names that `check`, `hint` and `solution` take, in the lesson's order."""
        return list(self._exercises)

    def check(self, name: str) -> None:
        """Simulate your answer in several situations, and say how it did."""
        from deferlab.course.verdict_view.widget import VerdictView  # the grader needs no widgets

        verdict = self.verdict(name, _notebook_variables())
        if verdict.status == "passed":
            record_pass(self._folder, self._source.number, name)
        hints = self._bodies("hint", name)
        [solution] = self._bodies("solution", name)
        asked = self._hints_asked
        _display(VerdictView(verdict, hints, solution, asked[name], lambda: asked.update([name])))
        if run := feedback.evidence(verdict):
            _display(run)

    def predict(self, name: str) -> None:
        """Ask what the code above will do. Choosing an answer shows what it does."""
        found = [section for section in self._sections if (section.kind, section.name) == ("predict", name)]
        if not found:
            raise DeferlabError(Message("This lesson has no prediction {name!r}.", name=name))
        try:
            _display(prediction_of(found[0], _notebook_variables()))
        except NameError as error:
            if error.name and any(defines(code, error.name) for code in self._code_above(found[0])):
                raise DeferlabError(run_the_cells_above(error.name)) from None
            raise

    def hint(self, name: str) -> None:
        """Show one more hint than last time."""
        hints = self._bodies("hint", name)
        self._hints_asked[name] += 1
        shown = [
            f"**{feedback.hint_label(number, len(hints))}** — {hint}"
            for number, hint in enumerate(hints[: self._hints_asked[name]], 1)
        ]
        if self._hints_asked[name] > len(hints):
            shown.append(
                _('There are no more hints. `lesson.solution("{name}")` shows an answer.', name=name)
            )
        _show_markdown("\n\n".join(shown))

    def solution(self, name: str) -> None:
        """Show one right answer."""
        [code] = self._bodies("solution", name)
        _show_markdown(f"{feedback.solution_remark()}\n\n```python\n{code}\n```")

    def download(self) -> None:
        """Show a button that downloads all your notebooks and files."""
        from deferlab.course.download import DownloadButton

        _display(DownloadButton())

    def progress(self) -> None:
        """Show which exercises of the whole course you have passed."""
        course = self._source.course
        exercises = {name: course.lesson_named(name).names_of("exercise") for name in course.outline()}
        _show_markdown(progress_table(self._folder, exercises))

    def verdict(
        self, name: str, namespace: Mapping[str, Any], history: Sequence[CellRun] = HISTORY
    ) -> Verdict:
        """Check an exercise against the variables in `namespace`, without displaying anything."""
        [starter] = self._parts("exercise", name)
        return judge(self._exercise(name), starter.body, namespace, history, self._code_above(starter))

    def _exercise(self, name: str) -> Exercise:
        if name not in self._exercises:
            raise DeferlabError(
                Message(
                    "This lesson has no exercise {name!r}. It has: {known}.",
                    name=name,
                    known=", ".join(self.exercises),
                )
            )
        return self._exercises[name]

    def _parts(self, kind: str, name: str) -> list[Section]:
        wanted = (kind, self._exercise(name).name)
        return [section for section in self._sections if (section.kind, section.name) == wanted]

    def _bodies(self, kind: str, name: str) -> list[str]:
        return [section.body for section in self._parts(kind, name)]

    def _code_above(self, last: Section) -> list[str]:
        above = takewhile(lambda section: section is not last, self._sections)
        return [section.body for section in above if section.kind in ("code", "exercise")]


def _notebook_variables() -> dict[str, Any]:
    return vars(sys.modules["__main__"])


def _display(shown: object) -> None:
    display(shown)  # type: ignore[no-untyped-call]


def _show_markdown(text: str) -> None:
    publish_display_data({"text/markdown": text, "text/plain": text})  # type: ignore[no-untyped-call]
