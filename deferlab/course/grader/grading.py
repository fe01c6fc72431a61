"""`grade`: run each handed-in notebook in a process of its own, and check its exercises afresh."""

import os
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

from deferlab.course.grader.gradebook import Gradebook, Learner
from deferlab.course.grader.marking import WORST_TO_BEST, Outcome, mark
from deferlab.course.grader.submissions import Submission, submissions
from deferlab.course.grader.unpacking import ARCHIVE
from deferlab.course.hidden_code import exercises_of
from deferlab.course.source import Course
from deferlab.durations import Duration, seconds
from deferlab.messages import DeferlabError, Message

_MOST_AT_ONCE = 8


def grade(
    folder: str | os.PathLike[str],
    *,
    timeout: Duration = "2m",
    course: str | os.PathLike[str] | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Gradebook:
    """Run the notebooks that learners handed in, and report who passed which exercise.

    Saved outputs are ignored: each notebook runs again, in a process of its own. That is no sandbox, so
    grade only work that you would be willing to run.

    :param folder: holds a folder, an archive or a notebook for each learner. It may be a course platform's
        export, packed or not.
    :param timeout: the real time that each notebook may take, in seconds or as text such as "2m".
    :param course: the folder of an instructor's own lessons. By default, the built-in course.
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
    if not (path.is_dir() or (path.is_file() and ARCHIVE.search(path.name))):
        raise DeferlabError(Message("{path} is not a folder.", path=path))
    taught = Course.at(course)
    everything = submissions(path, taught)
    if not (found := [submission for submission in everything if submission.learner]):
        raise DeferlabError(Message("There are no notebooks in {path}.", path=path))
    numbers = sorted({submission.lesson for submission in found if submission.lesson})
    exercises = {number: exercises_of(taught.lesson_named(number)) for number in numbers}
    outcomes = []
    stop = Event()
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_AT_ONCE)) as pool:
        try:
            marked = pool.map(
                lambda one: mark(one, taught, exercises.get(one.lesson, {}), limit, stop), found
            )
            for outcome in marked:
                outcomes.append(outcome)
                if progress:
                    progress(len(outcomes), len(found))
        finally:
            stop.set()
    return Gradebook(
        {number: list(names) for number, names in exercises.items()},
        _learners(found, outcomes),
        [other.file for other in everything if not other.learner],
    )


def _learners(found: list[Submission], outcomes: list[Outcome]) -> list[Learner]:
    learners = {name: Learner(name, {}, []) for name in sorted({submission.learner for submission in found})}
    edited: Counter[tuple[str, str]] = Counter()
    for submission, (statuses, problems) in zip(found, outcomes, strict=True):
        learner = learners[submission.learner]
        lesson = submission.lesson
        for name, status in statuses.items():
            before = learner.results.get((lesson, name), "missing")
            learner.results[lesson, name] = max(before, status, key=WORST_TO_BEST.index)
        if submission.notebook and not submission.notebook.is_unedited:
            edited[learner.name, lesson] += 1
            if edited[learner.name, lesson] == 2:
                problems.append(
                    Message("There are several notebooks of this lesson; the best answers count.")
                )
        learner.problems.extend((submission.file, problem) for problem in problems)
    return list(learners.values())
