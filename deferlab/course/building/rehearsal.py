"""Test a lesson: run its cells, assert its facts, and check that each sample answer gets its verdict."""

import subprocess
import sys
import traceback
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from deferlab.analysis.checker.check import check
from deferlab.course import feedback
from deferlab.course.judging import Verdict
from deferlab.course.lesson import Lesson
from deferlab.course.sections import Section
from deferlab.course.session import Session
from deferlab.course.source import LessonSource

_STATUS = {"exercise": "untouched", "wrong": "wrong", "right": "passed", "solution": "passed"}
_NO_CAUSE = "(no cause)"  # ends the expected words of a mistake whose verdict must name none


def rehearse(source: LessonSource) -> str:
    """The problems of one lesson, or nothing. It takes over ``__main__``, so it gets its own process."""
    command = [sys.executable, "-P", "-X", "utf8", "-m", __name__, str(source.folder)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    return (result.stdout + result.stderr or "Its process ended early.") if result.returncode else ""


class _Rehearsal:
    def __init__(self, source: LessonSource) -> None:
        self.source = source
        self.sections = source.edition(source.course.language)
        self.session = Session()
        self.lesson = Lesson(source.number, language=source.course.language, course=source.course.folder)
        self.session.namespace["lesson"] = self.lesson

    def problems(self) -> Iterator[str]:
        for stray in {answer.name for answer in self.source.answers} - set(self.lesson.exercises):
            yield f"answers.md: there is no exercise {stray}"
        yield from self._with_nothing_solved()
        yield from self._solving_each()
        self.session.run("%unload_ext deferlab")

    def _with_nothing_solved(self) -> Iterator[str]:
        for section in self.sections:
            if section.kind in ("code", "predict", "fact", "exercise"):
                yield from self._run(section)
            if section.kind == "exercise":
                yield from _unexpected_verdict(section, self._verdict(section.name))

    def _solving_each(self) -> Iterator[str]:
        for section in self.sections:
            if section.kind in ("code", "exercise"):
                yield from self._run(section)
            if section.kind == "exercise":
                yield from self._try_answers(section.name)
        for name in self.lesson.exercises:  # the grader looks again here
            if self._verdict(name).status != "passed":
                yield f"{name}: the solution does not pass at the end of the lesson; is a name reused?"

    def _try_answers(self, name: str) -> Iterator[str]:
        for answer in (part for kind in ("wrong", "right", "solution") for part in self._parts(kind, name)):
            raised = list(self._run(answer))
            verdict = self._verdict(name)
            if not (answer.kind == "wrong" and verdict.cell_failed):
                yield from raised
            yield from _unexpected_verdict(answer, verdict)
            if answer.kind == "solution" and verdict.status == "passed":
                yield from _findings(verdict)

    def _parts(self, kind: str, name: str) -> list[Section]:
        return [s for s in (*self.sections, *self.source.answers) if (s.kind, s.name) == (kind, name)]

    def _run(self, section: Section) -> Iterator[str]:
        code = f"lesson.predict({section.name!r})" if section.kind == "predict" else section.body
        if error := self.session.run(code):
            yield f"<!-- {section.key} --> raised:\n{''.join(traceback.format_exception(error, limit=-2))}"

    def _verdict(self, name: str) -> Verdict:
        return self.lesson.verdict(name, self.session.namespace)


def _unexpected_verdict(answer: Section, verdict: Verdict) -> Iterator[str]:
    told = feedback.as_text(verdict)
    words = answer.detail.removesuffix(_NO_CAUSE).strip()
    has_false_cause = answer.detail.endswith(_NO_CAUSE) and verdict.miss and verdict.miss.cause
    if verdict.status != _STATUS[answer.kind] or words not in told or has_false_cause:
        yield f"<!-- {answer.key} {answer.detail} --> should be {_STATUS[answer.kind]}, and got:\n{told}"


def _findings(verdict: Verdict) -> Iterator[str]:
    """What `check` says of the solution, as the first trial ran it. A prediction holds no code to check."""
    if verdict.exercise.kind != "predict" and verdict.trials:
        trial = verdict.trials[0]
        for finding in check(trial.run.dags, world=trial.run.world, **trial.options):
            yield f"{verdict.exercise.name}: check finds {finding.rule} in the solution: {finding.message}"


def main(lesson_folder: str) -> int:
    """Print the problems of one lesson, and return the exit status."""
    source = LessonSource(Path(lesson_folder).resolve())
    with TemporaryDirectory() as folder, chdir(folder):
        sys.path.insert(0, "")  # as in a kernel
        sys.dont_write_bytecode = True  # a cached copy would hide a rewrite made within the same second
        problems = list(_Rehearsal(source).problems())
    print("\n\n".join(problems))
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
