"""The process that runs one learner's notebook. `grade` starts it with ``python -m``."""

import json
import os
import re
import signal
import sys
from pathlib import Path
from time import monotonic
from types import CodeType

from deferlab.course.grader.job import Finding, Job
from deferlab.course.grader.watch import Watch, cap_memory
from deferlab.course.history import HISTORY
from deferlab.course.lesson import Lesson
from deferlab.course.session import Session

_PREDICTION_CELL = re.compile(r"""\s*lesson\.predict\(["'][\w-]+["']\)\s*""")
_CHECK_CELL = re.compile(r"""\s*lesson\.check\(["'](\w+)["']\)\s*""")


class _Examiner:
    def __init__(self, job: Job, results: Path) -> None:
        self._job = job
        self._results = os.open(results, os.O_WRONLY | os.O_APPEND)
        self._lesson = Lesson(job.lesson, language=job.language, course=job.course)
        self._session = Session()
        self._settled = set(job.settled)
        self._spare_seconds = job.spare_seconds
        self._step = Finding("began")
        self._cell_of_file: dict[str, int] = {}
        self._watch = Watch(self._cell_of_file, self._report_overrun)

    def examine(self) -> None:
        """Run the cells and check each exercise."""
        handed_in = {Path(name).absolute(): Path(name).read_bytes() for name in self._job.files}
        for number, code in enumerate(self._job.cells, 1):
            if check := _CHECK_CELL.fullmatch(code):
                self._judge(check[1])
            elif not _PREDICTION_CELL.fullmatch(code):
                self._run(number, code)
        for name in self._lesson.exercises:  # the answer may have come after its check, or the check be gone
            self._judge(name)
        if overwritten := [
            path for path in handed_in if not path.is_file() or path.read_bytes() != handed_in[path]
        ]:
            for path in overwritten:  # by a %%writefile cell
                path.write_bytes(handed_in[path])
            for name in self._lesson.exercises:
                self._judge(name)
        self._report(Finding("finished"))

    def _report(self, finding: Finding) -> None:
        """Each line is written at once, so that what came before a crash still counts."""
        os.write(self._results, f"{json.dumps(finding)}\n".encode())

    def _begin(self, step: Finding) -> None:
        self._step = step
        self._report(step)

    def _report_overrun(self, of_memory: bool, place: tuple[int, int] | None) -> None:
        self._report(self._step._replace(kind="memory" if of_memory else "slow", place=place))

    def _run(self, number: int, code: str) -> None:
        def admit(statement: int, compiled: CodeType) -> bool:
            if [number, statement] in self._job.left_out:
                return False
            self._cell_of_file[compiled.co_filename] = number
            self._begin(Finding("began", number, statement))
            return True

        if [number, 0] in self._job.left_out:
            return
        self._begin(Finding("began", number))
        started = monotonic()
        with self._watch.limit(self._job.cell_seconds + self._spare_seconds):
            error = self._session.run(code, admit, self._job.ids[number - 1] or None)
        if error and self._watch.has_interrupted:  # with more time, the cell may have come to its end
            HISTORY[-1:] = [run._replace(error=None) for run in HISTORY[-1:]]
        overtime = max(0, monotonic() - started - self._job.cell_seconds)
        self._spare_seconds = max(0, self._spare_seconds - overtime)
        if isinstance(error, MemoryError):
            self._watch.end_for_memory()
        if error and not self._watch.has_interrupted:
            self._report(self._step._replace(kind="raised", detail=type(error).__name__))

    def _judge(self, name: str) -> None:
        if name not in self._lesson.exercises or name in self._settled:
            return
        self._begin(Finding("began", exercise=name))
        with self._watch.limit(self._job.check_seconds, interrupt=False):
            status = self._lesson.verdict(name, self._session.namespace).status
        self._report(Finding("verdict", exercise=name, detail=status))
        if status == "passed":
            self._settled.add(name)


def main(job_file: str, results: str) -> None:
    """Read the job that `grade` wrote, and append one line of JSON to `results` for each finding."""
    cap_memory()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    sys.path.insert(0, "")  # as in a kernel
    _Examiner(Job(*json.loads(Path(job_file).read_bytes())), Path(results)).examine()
    os._exit(0)  # the notebook may have left threads running


if __name__ == "__main__":
    main(*sys.argv[1:])
