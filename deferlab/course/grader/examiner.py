"""The process that runs one learner's notebook. `grade` starts it with ``python -m``."""

import faulthandler
import json
import os
import re
import signal
import sys
import threading
from pathlib import Path

from deferlab.course.lesson import Lesson
from deferlab.course.session import Session

_CHECK_CELL = re.compile(r"""\s*lesson\.check\(["'](\w+)["']\)\s*""")
_MOST_BYTES = 2 * 1024**3


def examine(lesson: Lesson, cells: list[str], files: list[str], cell_seconds: float, results: Path) -> None:
    """Run the cells and check each exercise, appending one line of JSON to `results` for each outcome.

    Each line is written at once, so that what came before a crash still counts.
    """
    session = Session()
    passed = set()
    handed_in = {Path(name).absolute(): Path(name).read_bytes() for name in files}

    def report(**finding: object) -> None:
        with results.open("a", encoding="utf-8") as file:
            print(json.dumps(finding), file=file)

    def judge(name: str) -> None:
        if name in lesson.exercises and name not in passed:
            status = lesson.verdict(name, session.namespace).status
            report(exercise=name, status=status)
            if status == "passed":
                passed.add(name)

    for number, code in enumerate(cells, 1):
        if check := _CHECK_CELL.fullmatch(code):
            judge(check[1])
            continue
        timer = threading.Timer(cell_seconds, _interrupt)
        timer.start()
        error = session.run(code)
        timer.cancel()
        if error:
            report(cell=number, error=type(error).__name__)
    for name in lesson.exercises:  # the answer may have come after its check, or the check may be gone
        judge(name)
    if overwritten := [
        path for path in handed_in if not path.is_file() or path.read_bytes() != handed_in[path]
    ]:
        for path in overwritten:  # by a %%writefile cell
            path.write_bytes(handed_in[path])
        for name in lesson.exercises:
            judge(name)
    report(finished=True)


def _interrupt() -> None:
    """A real signal, which also ends a `time.sleep`."""
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


def main(job_file: str, results: str) -> None:
    """Read the job that `grade` wrote, limit this process's memory and time, and run the notebook."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    job = json.loads(Path(job_file).read_bytes())
    faulthandler.dump_traceback_later(2 * job["seconds"], exit=True)  # in case the grader is killed first
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    sys.path.insert(0, "")  # as in a kernel
    lesson = Lesson(job["lesson"], language=job["language"])
    examine(lesson, job["cells"], job["files"], job["cell_seconds"], Path(results))
    os._exit(0)  # the notebook may have left threads running


if __name__ == "__main__":
    main(*sys.argv[1:])
