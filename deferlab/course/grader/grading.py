"""`grade`: run each handed-in notebook in a process of its own, and check its exercises afresh."""

import os
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

from deferlab.course.grader.gradebook import Gradebook, Learner
from deferlab.course.grader.marking import WORST_TO_BEST, Outcome, exercise_names, mark
from deferlab.course.grader.submissions import Submission, submissions
from deferlab.course.grader.unpacking import ARCHIVE
from deferlab.durations import Duration, seconds
from deferlab.messages import DeferlabError, Message

_MOST_AT_ONCE = 8


def grade(
    folder: str | os.PathLike[str],
    *,
    timeout: Duration = "2m",
    progress: Callable[[int, int], object] | None = None,
) -> Gradebook:
    """Run the notebooks that learners handed in, and report who passed which exercise.

    Saved outputs are ignored: each notebook runs again, in a process of its own. That is no sandbox, so
    grade only work that you would be willing to run.

    :param folder: holds a folder, an archive or a notebook for each learner. It may be a course platform's
        export, packed or not.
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
    if not (path.is_dir() or (path.is_file() and ARCHIVE.search(path.name))):
        raise DeferlabError(Message("{path} is not a folder.", path=path))
    everything = submissions(path)
    if not (found := [submission for submission in everything if submission.learner]):
        raise DeferlabError(Message("There are no notebooks in {path}.", path=path))
    outcomes = []
    stop = Event()
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_AT_ONCE)) as pool:
        try:
            for outcome in pool.map(lambda submission: mark(submission, limit, stop), found):
                outcomes.append(outcome)
                if progress:
                    progress(len(outcomes), len(found))
        finally:
            stop.set()
    return _gradebook(found, outcomes, [other.file for other in everything if not other.learner])


def _gradebook(found: list[Submission], outcomes: list[Outcome], ignored: list[str]) -> Gradebook:
    numbers = sorted({submission.lesson for submission in found if submission.lesson})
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
    return Gradebook({number: exercise_names(number) for number in numbers}, list(learners.values()), ignored)
