"""Test a lesson: run its cells, assert its facts, and check that each sample answer gets its verdict."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import chdir
from tempfile import TemporaryDirectory

from deferlab.analysis.checker.check import check
from deferlab.course import feedback
from deferlab.course.exercises import exercises_of
from deferlab.course.judging import Verdict
from deferlab.course.lesson import Lesson
from deferlab.course.session import Session
from deferlab.course.source import LessonSource, Section, lesson_named

_LEAST = {"hint": 2, "solution": 1, "right": 1, "wrong": 2}
_STATUS = {"exercise": "untouched", "wrong": "wrong", "right": "passed", "solution": "passed"}


class _Rehearsal:
    def __init__(self, source: LessonSource) -> None:
        self.source = source
        self.sections = source.edition("en")
        self.session = Session()
        self.lesson = Lesson(source.number)
        self.session.namespace["lesson"] = self.lesson

    def problems(self) -> Iterator[str]:
        if set(exercises_of(self.source.number)) != set(self.lesson.exercises):
            yield f"lesson{self.source.number}.py must check exactly these: {self.lesson.exercises}"
            return
        yield from self._with_nothing_solved()
        yield from self._solving_each()
        self.session.run("%unload_ext deferlab")

    def _with_nothing_solved(self) -> Iterator[str]:
        for section in self.sections:
            if section.kind in ("code", "fact", "exercise"):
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
        for kind, least in _LEAST.items():
            if len(self._parts(kind, name)) < least:
                yield f"{name}: give at least {least} <!-- {kind}: {name} -->"
        causes = set()
        for answer in (part for kind in ("wrong", "right", "solution") for part in self._parts(kind, name)):
            yield from self._run(answer)
            verdict = self._verdict(name)
            yield from _unexpected_verdict(answer, verdict)
            if verdict.miss:
                causes.add(verdict.miss.cause)
            elif answer.kind == "solution":
                yield from _findings(verdict)
        if len(causes) < _LEAST["wrong"]:
            yield f"{name}: two mistakes must each get a likely cause of their own"

    def _parts(self, kind: str, name: str) -> list[Section]:
        return [s for s in (*self.sections, *self.source.answers) if (s.kind, s.name) == (kind, name)]

    def _run(self, section: Section) -> Iterator[str]:
        if error := self.session.run(section.body):
            yield f"<!-- {section.key} --> raised:\n{''.join(traceback.format_exception(error, limit=-2))}"

    def _verdict(self, name: str) -> Verdict:
        return self.lesson.verdict(name, self.session.namespace)


def _unexpected_verdict(answer: Section, verdict: Verdict) -> Iterator[str]:
    told = feedback.as_text(verdict)
    if verdict.status != _STATUS[answer.kind] or answer.detail not in told:
        yield f"<!-- {answer.key} {answer.detail} --> should be {_STATUS[answer.kind]}, and got:\n{told}"


def _findings(verdict: Verdict) -> Iterator[str]:
    """What `check` says of the solution, as the first trial ran it. A prediction holds no code to check."""
    if verdict.exercise.kind != "predict" and verdict.trials:
        trial = verdict.trials[0]
        for finding in check(trial.run.dags, world=trial.run.world, **trial.options):
            yield f"{verdict.exercise.name}: check finds {finding.rule} in the solution: {finding.message}"


def main(name: str) -> int:
    """Print the problems of one lesson, and return the exit status. It needs a process of its own."""
    source = lesson_named(name)
    with TemporaryDirectory() as folder, chdir(folder):
        sys.path.insert(0, "")  # as in a kernel
        sys.dont_write_bytecode = True  # a cached copy would hide a rewrite made within the same second
        problems = list(_Rehearsal(source).problems())
    print("\n\n".join(problems))
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
