"""What `compare` gives: each mode's figures, and the advice."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from deferlab.analysis.comparison.modes import Form
from deferlab.analysis.readiness import Lateness
from deferlab.analysis.waiting import MODES
from deferlab.engine.settings import Unloaded
from deferlab.machine.usercode import Location
from deferlab.messages import Message
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.operator import BaseOperator

_FIGURES = ("slot_hours", "launches", "lateness", "lateness_is_bound", "finished_at", "estimated")

Forms = Mapping[BaseOperator, Form]


class Change(NamedTuple):
    """An edit that would put the tasks defined at one line in the recommended mode."""

    location: Location | None
    task_ids: tuple[str, ...]
    message: Message


@dataclass(frozen=True)
class ModeResult:
    """One mode's simulation. The costs are those of the waiting tasks alone.

    `estimated` means that some task has no form for this mode, and an approximation ran in its place.
    `differences` lists the ways in which tasks end differently than they do in poke mode.
    """

    mode: str
    estimated: bool
    differences: tuple[Message, ...]
    run: Run = field(repr=False)
    waiting: tuple[TaskRun, ...] = field(repr=False)
    delays: tuple[Lateness, ...] = field(repr=False)

    @property
    def slot_seconds(self) -> float:
        """The total time for which the waiting tasks held worker slots."""
        return round(sum(task.slot_seconds for task in self.waiting), 6)

    @property
    def slot_hours(self) -> float:
        """`slot_seconds`, in hours."""
        return self.slot_seconds / 3600

    @property
    def launches(self) -> int:
        """How many times a worker process was started for a waiting task."""
        return sum(task.launches for task in self.waiting)

    @property
    def lateness(self) -> float | None:
        """The most seconds from a condition coming true to its task's success. None if not measurable."""
        return max((delay.seconds for delay in self.delays), default=None)

    @property
    def lateness_is_bound(self) -> bool:
        """Whether `lateness` is only an upper bound, because the condition's exact time is unknown."""
        return bool(self.delays) and max(self.delays).is_bound

    @property
    def finished_at(self) -> float | None:
        """Seconds from the start until the last task ended, or None if some task did not end."""
        return _last_end(self.run.tasks)

    def finish_of(self, task_id: str) -> float | None:
        """Like `finished_at`, for one task in all its runs.

        :raises KeyError: if there is no such task.
        """
        return _last_end([task for task in self.run.tasks if task.task_id == task_id] or [self.run[task_id]])

    def to_dict(self) -> dict[str, Any]:
        """This mode's entry in the JSON of ``deferlab compare``."""
        return {
            "state": str(self.run.state),
            **{name: getattr(self, name) for name in _FIGURES},
            "differences": list(map(str, self.differences)),
        }


def _last_end(tasks: Iterable[TaskRun]) -> float | None:
    ends = [task.ended_at for task in tasks]
    return None if None in ends else max((end or 0 for end in ends), default=None)


@dataclass(frozen=True, repr=False)
class Comparison:
    """Displays as a table. ``comparison["deferred"]`` gives a `ModeResult`.

    Once a limit has stopped one mode's simulation, the modes after it are not run, and have no result.
    """

    results: tuple[ModeResult, ...]
    recommended: str | None
    advice: Message
    changes: tuple[Change, ...]
    remarks: tuple[Message, ...]

    def __iter__(self) -> Iterator[ModeResult]:
        return iter(self.results)

    def __getitem__(self, mode: str) -> ModeResult:
        return {result.mode: result for result in self.results}[mode]

    @property
    def not_run(self) -> tuple[str, ...]:
        """The modes that were left out, because a limit had stopped an earlier one."""
        return MODES[len(self.results) :]

    @property
    def unloaded(self) -> tuple[Unloaded, ...]:
        """The files that were left out."""
        return self.results[0].run.unloaded

    @property
    def succeeded(self) -> bool:
        """Whether the DAGs succeeded in all three modes."""
        return all(result.run.state == "success" for result in self.results)

    def to_dict(self) -> dict[str, Any]:
        """What ``deferlab compare --json`` prints."""
        changes = [
            {"file": at and at.file, "line": at and at.line, "tasks": list(task_ids), "message": str(message)}
            for at, task_ids, message in self.changes
        ]
        no_figures: dict[str, Any] = {"state": "not_run", **dict.fromkeys(_FIGURES), "differences": []}
        modes = {result.mode: result.to_dict() for result in self.results}
        return {
            "airflow": self.results[0].run.airflow,
            "modes": modes | dict.fromkeys(self.not_run, no_figures),
            "recommended": self.recommended,
            "advice": str(self.advice),
            "changes": changes,
            "remarks": list(map(str, self.remarks)),
            "unloaded": [each.to_dict() for each in self.unloaded],
        }

    def __repr__(self) -> str:
        from deferlab.views.reports.comparison import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from deferlab.views.reports.comparison import as_html

        return as_html(self)


def hours(value: float) -> str:
    """Hours to two decimals, or "<0.01" for a small amount that is not zero."""
    return "<0.01" if 0 < value < 0.005 else f"{value:.2f}"
