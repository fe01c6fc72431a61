"""An exercise, and the simulations and expectations that its check is made of."""

import re
from collections.abc import Callable, Collection
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal, Unpack, get_args

from deferlab import events
from deferlab.course.slips import slip_behind
from deferlab.locales import _
from deferlab.machine.limits import Limits
from deferlab.machine.usercode import Failure, Location
from deferlab.options import Options
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk import exceptions
from deferlab.simulation import Source, prepare, simulate_quietly
from deferlab.views.base.prose import paragraph
from deferlab.world.world import World

Kind = Literal["fill", "predict", "repair", "write"]

STALL_SECONDS = 3
LIMITS = Limits(stall_seconds=STALL_SECONDS, real_seconds=30, task_steps=200_000, task_output=2_000_000)
_ORDINARY_ERRORS = {*vars(exceptions), "ConnectionError"}
# Airflow raises these on the learner's behalf, as when it calls their method with the wrong arguments.
_PYTHON_MISTAKES = ("AttributeError", "ImportError", "ModuleNotFoundError", "NameError", "TypeError")
_MOST_TASKS_DESCRIBED = 4

# The trials of the check in progress.
TRIALS: "ContextVar[list[Trial]]" = ContextVar("trials")


@dataclass(frozen=True)
class Exercise:
    """An exercise's check, with the names of the learner's variables or files that it `needs`."""

    name: str
    kind: Kind
    needs: tuple[str, ...]
    check: Callable[..., None]


def exercise(kind: Kind, *needs: str) -> Callable[[Callable[..., None]], Exercise]:
    """Make a function the check of the exercise of the same name. Returning means a pass.

    It is called with the learner's value of each name in `needs`; a name that ends in ".py" gives a Path.
    """
    if kind not in get_args(Kind) or not needs:
        raise ValueError(f"Give a kind from {get_args(Kind)}, and the names that the learner defines.")
    return lambda check: Exercise(check.__name__, kind, needs, check)


@dataclass
class Miss(Exception):
    """The answer is wrong. Text between backticks is shown as code. An unknown `cause` is None."""

    happened: str
    wanted: str
    cause: str | None = None
    trial: "Trial | None" = None


def first_cause(*candidates: tuple[object, str]) -> str | None:
    """Of these ``(evidence, cause)``, the first cause whose evidence is true. None if there is no such."""
    return next((cause for evidence, cause in candidates if evidence), None)


def require(holds: object, *, happened: str, wanted: str, cause: str | None = None) -> None:
    """Raise `Miss` unless `holds`. Use it where there is no simulation, as for the type of an answer."""
    if not holds:
        raise Miss(happened, wanted, cause)


class Trial:
    """One simulation of the learner's code. `situation` tells the learner what this world is like.

    An endless loop ends the check here, and so does an accidental error in the learner's code, unless its
    class is named in `tolerate` for the check to explain.
    """

    def __init__(
        self,
        situation: str,
        *dags: Source,
        world: World | None = None,
        tolerate: Collection[str] = (),
        **options: Unpack[Options],
    ) -> None:
        self.situation = situation
        self.options = options.copy()
        options.setdefault("limits", LIMITS)
        self.run: Run = simulate_quietly(*prepare(dags, options), world=world)
        TRIALS.get([]).append(self)
        if (note := self.run.stop_note) and note.code != "days":
            raise endless(note.location, self)
        for failure in (event.value for event in events.ERROR.among(self.run.events)):
            if _is_accident(failure) and failure.name not in tolerate:
                raise crash(failure, self)

    def __getitem__(self, task: str | tuple[str, str]) -> TaskRun:
        try:
            return self.run[task]
        except KeyError as error:
            raise no_such_task(str(error.args[0]), self) from None

    def expect(
        self, holds: object, *, wanted: str, cause: str | None = None, happened: str | None = None
    ) -> None:
        """End the check unless `holds`. By default, `happened` tells how each task ended.

        Give a `cause` only if it is true of every answer that fails here, or choose one with `first_cause`.
        """
        if not holds:
            tasks = sorted(self.run.tasks, key=lambda task: task.state == "success")
            told = paragraph(describe(task) for task in tasks[:_MOST_TASKS_DESCRIBED])
            raise Miss(happened or told or _("The Dag has no tasks."), wanted, cause, self)


def no_such_task(happened: str, trial: Trial | None = None) -> Miss:
    """The `Miss` for a DAG that lacks a task which the check looks for."""
    return Miss(
        happened,
        _("The tasks keep the ids that the exercise gives them."),
        _("A task was renamed, removed or created outside the Dag."),
        trial,
    )


def _is_accident(failure: Failure) -> bool:
    """An error in the learner's code that is not one of Airflow's own, and that they did not ask for."""
    if not failure.traceback:
        return failure.name in _PYTHON_MISTAKES
    if failure.name in _ORDINARY_ERRORS:
        return False
    asks = "assert" if failure.name == "AssertionError" else rf"raise (\w+\.)*{re.escape(failure.name)}"
    return not re.search(rf"\b{asks}\b", failure.traceback[-1].source)


def describe(task: TaskRun) -> str:
    """One sentence on how a task ended."""
    name = task.name
    state = str(task.state)
    time = task.format_time(task.ended_at or 0)
    if task.ended_at is None:
        return _("`{task}` never finished: it stayed in `{state}`.", task=name, state=state)
    if task.error and state == "failed":
        return _("`{task}` failed after {time}, with `{error}`.", task=name, time=time, error=task.error)
    return _("`{task}` ended as `{state}` after {time}.", task=name, state=state, time=time)


def with_arguments(situation: str, **arguments: object) -> str:
    """A situation, and after it the arguments that the check gave to the task."""
    listed = ", ".join(f"`{name}={value}`" for name, value in arguments.items())
    return _("{situation} ({arguments})", situation=situation, arguments=listed)


def crash(failure: Failure, trial: Trial | None = None) -> Miss:
    """The `Miss` for an accidental Python error in the learner's code."""
    location = failure.traceback[-1] if failure.traceback else None
    slip = slip_behind(failure.name, failure.message, location.source if location else "")
    return Miss(
        _("Your code raised `{error}`: {message}", error=failure.name, message=failure.message[:500]),
        _("The code runs without a Python error."),
        paragraph(filter(None, [slip, _look_at(location)])) or None,
        trial,
    )


def endless(location: Location | None, trial: Trial | None = None) -> Miss:
    """The `Miss` for code that ran without end, pointing to the line where it was stopped."""
    return Miss(
        _("Your code went on and on, so the check stopped it."),
        _("Every loop waits on each round, and comes to an end."),
        _look_at(location),
        trial,
    )


def _look_at(location: Location | None) -> str | None:
    if not (location and location.source):
        return None
    if location.in_cell:
        return _("Look at line {line}: `{code}`", line=location.line, code=location.source)
    file = PurePath(location.file).name  # it may be a module that the lesson supplied
    return _("Look at line {line} of `{file}`: `{code}`", line=location.line, file=file, code=location.source)
