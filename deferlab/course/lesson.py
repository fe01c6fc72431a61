"""The ``lesson`` object of a notebook. Saved notebooks call it, so its methods must keep working."""

import sys
from collections import Counter
from collections.abc import Mapping
from typing import Any

from IPython.display import display, publish_display_data

from deferlab.configuration.sources import hide_machine_settings
from deferlab.course import feedback
from deferlab.course.exercises import Exercise, exercises_of
from deferlab.course.judging import Verdict, judge
from deferlab.course.source import lesson_named
from deferlab.locales import _, edition_for, set_language
from deferlab.messages import DeferlabError, Message


class Lesson:
    """Checks, hints and solutions for one lesson's exercises. Creating it sets the language."""

    def __init__(self, number: str, *, language: str = "en") -> None:
        set_language(language)
        hide_machine_settings()  # the lesson's text quotes what happens under Airflow's defaults
        source = lesson_named(number)
        self._sections = source.edition(edition_for(language) or "en")
        self._exercises = exercises_of(source.number)
        self._hints_asked: Counter[str] = Counter()

    @property
    def exercises(self) -> list[str]:
        """The names that `check`, `hint` and `solution` take, in the lesson's order."""
        return [section.name for section in self._sections if section.kind == "exercise"]

    def check(self, name: str) -> None:
        """Simulate your answer in several situations, and say how it did."""
        verdict = self.verdict(name, vars(sys.modules["__main__"]))
        _show({"text/html": feedback.as_html(verdict), "text/plain": feedback.as_text(verdict)})
        if run := feedback.evidence(verdict):
            display(run)  # type: ignore[no-untyped-call]

    def hint(self, name: str) -> None:
        """Show one more hint than last time."""
        hints = self._bodies("hint", name)
        self._hints_asked[name] += 1
        shown = [
            "**" + _("Hint {number} of {count}", number=number, count=len(hints)) + f"** — {hint}"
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
        remark = _("One right answer; any code that behaves alike passes too.")
        _show_markdown(f"{remark}\n\n```python\n{code}\n```")

    def download(self) -> None:
        """Show a button that downloads all your notebooks and files."""
        from deferlab.course.download import DownloadButton  # the grader needs no widgets

        display(DownloadButton())  # type: ignore[no-untyped-call]

    def verdict(self, name: str, namespace: Mapping[str, Any]) -> Verdict:
        """Check an exercise against the variables in `namespace`, without displaying anything."""
        [starter] = self._bodies("exercise", name)
        return judge(self._exercise(name), starter, namespace)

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

    def _bodies(self, kind: str, name: str) -> list[str]:
        wanted = (kind, self._exercise(name).name)
        return [section.body for section in self._sections if (section.kind, section.name) == wanted]


def _show(bundle: dict[str, str]) -> None:
    publish_display_data(bundle)  # type: ignore[no-untyped-call]


def _show_markdown(text: str) -> None:
    _show({"text/markdown": text, "text/plain": text})
