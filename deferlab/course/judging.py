"""Run an exercise's check on a learner's answer. Whatever their code does, the result is a verdict."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from deferlab.configuration.sources import machine_settings_hidden
from deferlab.course.exercises import STALL_SECONDS, TRIALS, Exercise, Miss, Trial, crash, endless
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


def judge(exercise: Exercise, starter: str, namespace: Mapping[str, Any]) -> Verdict:
    """`namespace` is the notebook's: its ``In`` shows whether the starter was changed."""
    for name in exercise.needs:
        if not (Path(name).is_file() if _is_file(name) else name in namespace):
            return Verdict(exercise, "missing", absent=name)
    answers = [Path(name).absolute() if _is_file(name) else namespace[name] for name in exercise.needs]
    trials: list[Trial] = []
    token = TRIALS.set(trials)
    try:
        miss = _attempt(exercise, answers)
    finally:
        TRIALS.reset(token)
    if miss is None:
        return Verdict(exercise, "passed", trials=tuple(trials))
    untouched = all(_is_as_given(name, starter, namespace.get("In", [])) for name in exercise.needs)
    return Verdict(exercise, "untouched" if untouched else "wrong", miss, tuple(trials))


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


def _is_file(name: str) -> bool:
    return name.endswith(".py")


def _is_as_given(name: str, starter: str, history: list[str]) -> bool:
    """Whether the file, or the last cell to define the name, is the starter but for comments and layout."""
    given = _tree(starter.partition("\n")[2] if starter.startswith("%%") else starter)
    if _is_file(name):
        latest = _tree(Path(name).read_bytes())
    else:
        latest = next((tree for tree in map(_tree, reversed(history)) if _defines(tree, name)), given)
    return ast.dump(latest) == ast.dump(given)


def _tree(code: str | bytes) -> ast.Module:
    try:
        return ast.parse(code)
    except (SyntaxError, ValueError):
        return ast.parse("")


def _defines(tree: ast.Module, name: str) -> bool:
    return any(
        (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id == name)
        or (isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef) and node.name == name)
        for node in ast.walk(tree)
    )
