"""`grade`: run each handed-in notebook in a process of its own, and check its exercises afresh."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from time import monotonic

from deferlab.course.exercises import exercises_of
from deferlab.course.grader.gradebook import Gradebook, Learner
from deferlab.course.grader.submissions import Submission, submissions
from deferlab.course.judging import Status
from deferlab.course.source import lesson_named
from deferlab.durations import Duration, format_duration, seconds
from deferlab.locales import LANGUAGES
from deferlab.messages import DeferlabError, Message

_WORST_TO_BEST = ("missing", "untouched", "wrong", "passed")
_SHARE_OF_ONE_CELL = 1 / 4  # of the time limit: after an endless cell, the rest still has time to run
_MOST_AT_ONCE = 8
# Not imported, because that would load IPython here too. Every test of `grade` starts it by this name.
_EXAMINER = f"{__package__}.examiner"

_Outcome = tuple[dict[str, Status], list[Message]]


def grade(
    folder: str | os.PathLike[str],
    *,
    timeout: Duration = "2m",
    progress: Callable[[int, int], object] | None = None,
) -> Gradebook:
    """Run the notebooks that learners handed in, and report who passed which exercise.

    Saved outputs are ignored: each notebook runs again, in a process of its own. That is no sandbox, so
    grade only work that you would be willing to run.

    :param folder: holds a folder, a zip file or a notebook for each learner.
    :param timeout: the real time that each notebook may take, in seconds or as text such as "2m".
    :param progress: called after each notebook, with the number done and the total.
    :raises DeferlabError: if `folder` is not a folder or holds no notebooks, or `timeout` is zero.

    Example, for a folder that holds ``ana.zip``::

        from deferlab import grade

        book = grade("handed-in")
        print(book["ana"].passed)
        book.write_csv("grades.csv")
    """
    path = Path(folder)
    limit = seconds(timeout)
    if not limit:
        raise DeferlabError(
            Message("{name} must be a positive number, not {value!r}.", name="timeout", value=timeout)
        )
    if not path.is_dir():
        raise DeferlabError(Message("{path} is not a folder.", path=path))
    if not (found := submissions(path)):
        raise DeferlabError(Message("There are no notebooks in {path}.", path=path))
    outcomes = []
    stop = Event()
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_AT_ONCE)) as pool:
        try:
            for outcome in pool.map(lambda submission: _examine(submission, limit, stop), found):
                outcomes.append(outcome)
                if progress:
                    progress(len(outcomes), len(found))
        finally:
            stop.set()
    return _gradebook(found, outcomes)


def _exercises(lesson: str) -> list[str]:
    return [section.name for section in lesson_named(lesson).sections if section.kind == "exercise"]


def _answer_files(submission: Submission) -> list[str]:
    """The modules that are answers. A learner may have edited one in place of the cell that writes it."""
    needed = {name for exercise in exercises_of(submission.lesson).values() for name in exercise.needs}
    return [] if submission.is_loose else sorted(needed & submission.modules.keys())


def _examine(submission: Submission, limit: float, stop: Event) -> _Outcome:
    notebook = submission.notebook
    if notebook is None:
        return {}, [submission.problem] if submission.problem else []
    files = _answer_files(submission)
    if notebook.is_unedited and not files:
        return dict.fromkeys(_exercises(submission.lesson), "untouched"), []
    language = notebook.stamp.language if notebook.stamp else "en"
    job = {
        "lesson": submission.lesson,
        "language": language if language in LANGUAGES else "en",
        "cells": notebook.code,
        "files": files,
        "seconds": limit,
        "cell_seconds": limit * _SHARE_OF_ONE_CELL,
    }
    with TemporaryDirectory(ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        (scratch / "work").mkdir()
        for module, content in submission.modules.items():
            with suppress(OSError):  # a name that this system cannot store
                (scratch / "work" / Path(module).name).write_bytes(content)
        (scratch / "job").write_text(json.dumps(job), encoding="utf-8")
        (scratch / "results").touch()
        in_time = _run_examiner(scratch, limit, stop)
        findings = []
        with suppress(OSError, ValueError):  # it may have been stopped in the middle of a line
            for line in (scratch / "results").read_bytes().splitlines():
                findings.append(json.loads(line))
    problems = [_cell_problem(f["cell"], f["error"]) for f in findings if "error" in f][:1]
    if not in_time:
        problems.append(Message("It was stopped at the time limit of {time}.", time=format_duration(limit)))
    elif {"finished": True} not in findings:
        problems.append(Message("Its process ended before the last cell."))
    verdicts = sorted((f for f in findings if "status" in f), key=lambda f: _WORST_TO_BEST.index(f["status"]))
    return {f["exercise"]: f["status"] for f in verdicts}, problems


def _cell_problem(number: int, error: str) -> Message:
    if error == "KeyboardInterrupt":
        return Message("Code cell {number} took too long and was interrupted.", number=number)
    return Message("Code cell {number} raised {error}.", number=number, error=error)


def _run_examiner(scratch: Path, limit: float, stop: Event) -> bool:
    """Run the examiner's process, and return whether it ended before the time limit."""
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
    deadline = monotonic() + limit
    while process.poll() is None and monotonic() < deadline and not stop.wait(0.02):
        pass
    in_time = process.poll() is not None
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)  # with whatever the notebook started
    process.kill()
    process.wait()
    return in_time


def _gradebook(found: list[Submission], outcomes: list[_Outcome]) -> Gradebook:
    numbers = sorted({submission.lesson for submission in found if submission.lesson})
    learners = {name: Learner(name, {}, []) for name in sorted({submission.learner for submission in found})}
    edited: Counter[tuple[str, str]] = Counter()
    for submission, (statuses, problems) in zip(found, outcomes, strict=True):
        learner = learners[submission.learner]
        lesson = submission.lesson
        for name, status in statuses.items():
            before = learner.results.get((lesson, name), "missing")
            learner.results[lesson, name] = max(before, status, key=_WORST_TO_BEST.index)
        if submission.notebook and not submission.notebook.is_unedited:
            edited[learner.name, lesson] += 1
            if edited[learner.name, lesson] == 2:
                problems.append(
                    Message("There are several notebooks of this lesson; the best answers count.")
                )
        learner.problems.extend((submission.file, problem) for problem in problems)
    return Gradebook({number: _exercises(number) for number in numbers}, list(learners.values()))
