"""Run an exercise's check on a learner's answer. Whatever their code does, the result is a verdict."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from deferlab.configuration.sources import machine_settings_hidden
from deferlab.course.exercises import STALL_SECONDS, TRIALS, Exercise, Miss, Trial, crash, endless
from deferlab.course.history import CellError, CellRun, current, defines, is_file, parsed
from deferlab.course.slips import misread_number, slip_behind, undefined_name
from deferlab.locales import _
from deferlab.machine.usercode import Failure, raised_through
from deferlab.machine.watchdog import Endless, time_limit

Status = Literal["passed", "wrong", "untouched", "missing"]


@dataclass(frozen=True)
class Verdict:
    """How an answer fared, with the first expectation that it missed and the simulations that were run."""

    exercise: Exercise
    status: Status
    miss: Miss | None = None
    trials: tuple[Trial, ...] = ()
    absent: str = ""  # the name that is missing
    cell_failed: bool = False  # so nothing was checked, and `miss` tells of the error


def judge(
    exercise: Exercise,
    starter: str,
    namespace: Mapping[str, Any],
    history: Sequence[CellRun] = (),
    above: Sequence[str] = (),
) -> Verdict:
    """Judge the answer in a notebook's `namespace`.

    `history` is what the learner ran, and `above` is the code of the lesson's cells before the exercise.
    """
    runs = current(history)
    own_cell = f"exercise-{exercise.name}"
    written = []
    for name in exercise.needs:
        latest = next((run for run in reversed(runs) if run.id == own_cell or run.defines(name)), None)
        if latest and latest.error:
            return Verdict(exercise, "wrong", _failed(latest.code, latest.error, above), cell_failed=True)
        written.append(latest.code if latest else "")
    for name in exercise.needs:
        if not _is_defined(name, namespace, history):
            has_begun = any(run.id == own_cell and not _same_code(run.code, starter) for run in runs)
            is_due = has_begun or defines(starter, name)
            return Verdict(exercise, "missing" if is_due else "untouched", absent=name)
    answers = [Path(name).absolute() if is_file(name) else namespace[name] for name in exercise.needs]
    trials: list[Trial] = []
    token = TRIALS.set(trials)
    try:
        miss = _attempt(exercise, answers)
    finally:
        TRIALS.reset(token)
    if miss is None:
        return Verdict(exercise, "passed", trials=tuple(trials))
    miss.cause = misread_number("\n".join(written)) or miss.cause
    untouched = all(_is_as_given(name, starter, runs) for name in exercise.needs)
    return Verdict(exercise, "untouched" if untouched else "wrong", miss, tuple(trials))


def _failed(code: str, error: CellError, above: Sequence[str]) -> Miss:
    line = dict(enumerate(code.split("\n"), 1)).get(error.line, "").strip()
    raised = f"{error.name}: {error.message[:500]}".removesuffix(": ").replace("`", "'")
    if line:
        happened = _("Line {line}, `{code}`, gave `{error}`", line=error.line, code=line, error=raised)
    else:
        happened = _("The cell gave `{error}`", error=raised)
    cause = slip_behind(error.name, error.message, line)
    if "positional argument follows" in error.message:  # Python gives the line where the call ends
        cause = misread_number(code)
    if (name := undefined_name(error.name, error.message)) and any(defines(cell, name) for cell in above):
        cause = run_the_cells_above(name)
    elif name and not cause:
        cause = _(
            "Python does not know `{name}`. Text needs quotes, a class needs its import, and the spelling"
            " must match.",
            name=name,
        )
    return Miss(happened, _("The code runs without a Python error."), cause)


def run_the_cells_above(name: str) -> str:
    """What to tell a learner who has skipped the cell that defines `name`."""
    return _("`{name}` comes from an earlier cell. Run the cells above first.", name=name)


def _is_defined(name: str, namespace: Mapping[str, Any], history: Sequence[CellRun]) -> bool:
    """A variable does not count once the cell that set it has been run again without it."""
    if is_file(name):
        return Path(name).is_file()
    setters = [run for run in history if name in run.code and run.defines(name)]
    return name in namespace and (not setters or any(run in setters for run in current(history)))


def _attempt(exercise: Exercise, answers: list[Any]) -> Miss | None:
    try:
        with (
            machine_settings_hidden(),
            time_limit(STALL_SECONDS),
        ):  # for constructors and functions that build DAGs
            exercise.check(*answers)
    except Miss as miss:
        return miss
    except KeyboardInterrupt:
        raise
    except Endless as error:
        return endless(next(reversed(raised_through(error)), None))
    except BaseException as error:  # sys.exit() and TaskDeferred are no Exceptions
        return crash(
            Failure(
                type(error).__name__,
                str(error),
                tuple(raised_through(error) or raised_through(error.__cause__ or error)),
            )
        )
    return None


def _is_as_given(name: str, starter: str, runs: Sequence[CellRun]) -> bool:
    """Whether the file, or the last cell to define the name, is still the starter."""
    if is_file(name):
        return _same_code(Path(name).read_bytes(), starter.partition("\n")[2])
    return _same_code(next((run.code for run in reversed(runs) if run.defines(name)), starter), starter)


def _same_code(code: str | bytes, other: str) -> bool:
    """Whether they differ in comments and layout at most."""
    tree = parsed(code)
    other_tree = parsed(other)
    return ast.dump(tree) == ast.dump(other_tree) if tree and other_tree else code == other
