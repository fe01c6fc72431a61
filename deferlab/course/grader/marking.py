"""Mark one notebook. If a statement ends its process, it is run again without that statement."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from time import monotonic

from deferlab.course.exercises import Exercise
from deferlab.course.grader.job import Finding, Job
from deferlab.course.grader.submissions import Submission
from deferlab.course.judging import Status
from deferlab.course.source import Course
from deferlab.durations import format_duration
from deferlab.messages import Message

WORST_TO_BEST: tuple[Status, ...] = ("missing", "untouched", "wrong", "passed")
# Shares of the time limit. However many cells are endless, time is left for the checks.
_SHARE_OF_EACH_CELL = 1 / 60
_SHARE_OF_SLOW_CELLS = 1 / 4
_SHARE_OF_ONE_CHECK = 1 / 4
# Not imported, because that would load IPython here too. Every test of `grade` starts it by this name.
_EXAMINER = f"{__package__}.examiner"
_FATAL = ("slow", "memory", "died")

Outcome = tuple[dict[str, Status], list[Message]]


def mark(
    submission: Submission, course: Course, exercises: Mapping[str, Exercise], limit: float, stop: Event
) -> Outcome:
    """Each exercise's status, and what went wrong. It takes at most `limit` seconds, or ends at `stop`."""
    notebook = submission.notebook
    if notebook is None:
        return {}, [submission.problem] if submission.problem else []
    # A learner may have edited a module in place of the cell that writes it.
    answers = {name for exercise in exercises.values() for name in exercise.needs}
    modules = {
        name: content
        for name, content in submission.modules.items()
        if not (submission.is_loose and name in answers)
    }
    files = sorted(answers & modules.keys())
    if notebook.is_unedited and not files:
        return dict.fromkeys(exercises, "untouched"), []
    language = notebook.stamp.language if notebook.stamp else ""
    job = Job(
        course=str(course.folder),
        lesson=submission.lesson,
        language=language if language in course.languages else course.language,
        cells=notebook.code,
        ids=notebook.ids,
        files=files,
        cell_seconds=max(1, limit * _SHARE_OF_EACH_CELL),
        spare_seconds=limit * _SHARE_OF_SLOW_CELLS,
        check_seconds=limit * _SHARE_OF_ONE_CHECK,
        left_out=[],
        settled=[],
    )
    findings, ending = _attempts(job, modules, limit, stop)
    verdicts = {
        finding.exercise: status
        for status in WORST_TO_BEST
        for finding in findings
        if (finding.kind, finding.detail) == ("verdict", status)
    }
    return verdicts, [*_problems(findings), *ending]


def _attempts(
    job: Job, modules: dict[str, bytes], limit: float, stop: Event
) -> tuple[list[Finding], list[Message]]:
    """The findings of as many processes as it takes to reach the end, and the reason if none did."""
    started = monotonic()
    spare_seconds = job.spare_seconds
    findings: list[Finding] = []
    while True:
        latest = _attempt(job, modules, started + limit, stop)
        findings += latest
        if latest and latest[-1].kind == "finished":
            return findings, []
        if stop.is_set() or monotonic() >= started + limit:
            stopped = Message("It was stopped at the time limit of {time}.", time=format_duration(limit))
            return findings, [stopped]
        if not latest or latest[-1].kind == "verdict":
            return findings, [Message("Its process ended before the last cell.")]
        if latest[-1].kind not in _FATAL:
            findings.append(latest[-1]._replace(kind="died"))
        job = job._replace(
            spare_seconds=max(0, spare_seconds - (monotonic() - started)),
            left_out=[[f.cell, f.statement] for f in findings if f.kind in _FATAL],
            settled=[f.exercise for f in findings if f.kind in _FATAL or f.detail == "passed"],
        )


def _attempt(job: Job, modules: dict[str, bytes], deadline: float, stop: Event) -> list[Finding]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        (scratch / "work").mkdir()
        Course(Path(job.course)).copy_source(scratch)  # where the notebook's first cell looks for it
        for module, content in modules.items():
            with suppress(OSError):  # a name that this system cannot store
                (scratch / "work" / Path(module).name).write_bytes(content)
        (scratch / "job").write_text(json.dumps(job), encoding="utf-8")
        (scratch / "results").touch()
        _run_examiner(scratch, deadline, stop)
        findings = []
        with suppress(OSError, ValueError, TypeError):  # it may have been stopped in the middle of a line
            for line in (scratch / "results").read_bytes().splitlines():
                findings.append(Finding(*json.loads(line)))
        return findings


def _run_examiner(scratch: Path, deadline: float, stop: Event) -> None:
    python = [sys.executable, "-B", "-P", "-X", "utf8", "-m", _EXAMINER]
    process = subprocess.Popen(
        [*python, scratch / "job", scratch / "results"],
        cwd=scratch / "work",
        env=os.environ | {"IPYTHONDIR": str(scratch / "ipython")},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    while process.poll() is None and monotonic() < deadline and not stop.wait(0.02):
        pass
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)  # with whatever the notebook started
    process.kill()
    process.wait()


def _problems(findings: list[Finding]) -> Iterator[Message]:
    """The first error, and each fatal cell or check. A cell that many others call is named once."""
    told: set[object] = set()
    for finding in findings:
        culprit = finding.place[0] if finding.place else finding.cell
        subject = "an error" if finding.kind == "raised" else finding.exercise or culprit
        if finding.kind in ("raised", *_FATAL) and subject not in told:
            told.add(subject)
            problem = _problem(finding)
            if finding.place and culprit != finding.cell:
                problem = Message(
                    "{problem} It was running line {line} of code cell {number}.",
                    problem=problem,
                    line=finding.place[1],
                    number=culprit,
                )
            yield problem


def _problem(finding: Finding) -> Message:
    number = finding.cell
    if finding.exercise:
        return Message(
            "The answer to {name} could not be checked: it ran away or crashed.", name=finding.exercise
        )
    if finding.kind == "raised":
        return Message("Code cell {number} raised {error}.", number=number, error=finding.detail)
    if finding.kind == "slow":
        return Message("Code cell {number} took too long and was interrupted.", number=number)
    if finding.kind == "memory":
        return Message("Code cell {number} used too much memory and was stopped.", number=number)
    return Message("Code cell {number} froze or ended Python, and was stopped.", number=number)
