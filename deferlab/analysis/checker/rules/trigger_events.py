"""A trigger must yield exactly one event."""

import ast
import inspect
from collections.abc import Iterator

from deferlab.analysis.checker.findings import Finding, Results, Rule
from deferlab.analysis.checker.project import Project
from deferlab.analysis.checker.task_tester import Trial
from deferlab.analysis.source import Function, last_name, location_of, method
from deferlab.messages import Message

NO_EVENT = Rule(
    "no-event",
    "triggers",
    Message("The trigger counts as failed, and the task fails with it."),
    Message("Write run as async def, and end every path with yield TriggerEvent(...)."),
)
YIELD_WITHOUT_RETURN = Rule(
    "yield-without-return",
    "triggers",
    Message("The first event resumes the task, ready or not, while the trigger runs on and may send more."),
    Message("Yield one final event, then return. Report progress with self.log."),
)

_GOES_ON = Message("The trigger goes on after this yield.")
_LEAVES = (ast.Return, ast.Raise)


def check(project: Project) -> Results:
    """Report a trigger that can end with no event, or that goes on after it has yielded one."""
    for trigger in project.triggers:
        run = method(trigger, "run")
        shape = list(_wrong_shape(trigger, run))
        yield from shape
        if run is None or shape or project.only_watches(trigger):
            continue
        testers = project.testers_with(trigger)
        trials = [
            trial for tester in testers for trial in (*tester.plain_trials, *tester.bad_job_endings.values())
        ]
        seen = any(map(_went_on, trials))
        going_on = [(node, how) for node in run.all(ast.Yield) if (how := _goes_on(run, node))]
        for node, how in going_on:
            yield YIELD_WITHOUT_RETURN.finding(seen or how == "surely", run.at(node), _GOES_ON)
        if seen and not going_on:
            yield YIELD_WITHOUT_RETURN.error(run.at(next(iter(run.all(ast.Yield)), None)), _GOES_ON)
        yield from _no_event(run, trials)


def _wrong_shape(trigger: type, run: Function | None) -> Iterator[Finding]:
    if inspect.isabstract(trigger):
        missing = ", ".join(sorted(getattr(trigger, "__abstractmethods__", ())))
        problem = Message("{owner} has no method {name}.", owner=trigger.__name__, name=missing)
        yield NO_EVENT.error(location_of(trigger), problem)
    elif run and run.is_async and not run.all(ast.Yield):
        returns = [node for node in run.all(ast.Return) if node.value]
        yield NO_EVENT.error(
            run.at(returns[0] if returns else None),
            Message("run has no yield. An event that is returned is never sent."),
        )
    elif run and not run.is_async and (run.all(ast.Yield) or "TriggerEvent(" in ast.unparse(run.node)):
        if not run.all(ast.AsyncFunctionDef):
            yield NO_EVENT.error(run.at(), Message("run is not async."))
    elif run:
        for node in run.all(ast.Yield):
            if isinstance(node.value, ast.Constant | ast.Dict | ast.Tuple | ast.List | ast.JoinedStr):
                yield NO_EVENT.error(run.at(node), Message("What this yields is not a TriggerEvent."))


def _no_event(run: Function, trials: list[Trial]) -> Iterator[Finding]:
    for trial in trials:
        failure = trial.trigger_failure
        if failure is None or failure.traceback or trial.forbidden_error:
            continue
        if failure.name == "RuntimeError":
            exits = [*run.all(ast.Return), *run.all(ast.Break)]
            silent = [node for node in exits if not _follows_yield(run, node)]
            problem = Message("run ended without yielding an event.")
            yield NO_EVENT.error(run.at(silent[0] if silent else None), problem, trial.task.task_id)
        elif failure.name == "TypeError" and "TriggerEvent" in failure.message:
            bare = [node for node in run.all(ast.Yield) if "Event(" not in ast.unparse(node)]
            yield NO_EVENT.error(
                run.at(bare[0] if bare else None),
                Message("What this yields is not a TriggerEvent."),
                trial.task.task_id,
            )


def _follows_yield(run: Function, statement: ast.stmt) -> bool:
    block = run.block_of(statement)
    return any(map(_has_yield, block[: block.index(statement)]))


def _went_on(trial: Trial) -> bool:
    """Whether a trigger fired twice, or had to be cancelled after it fired."""
    if len(trial.phases("start")) != 1:
        return False
    return len(trial.phases("event")) > 1 or bool(trial.phases("event") and trial.phases("cancel"))


def _has_yield(node: ast.AST) -> bool:
    return any(isinstance(inner, ast.Yield) for inner in ast.walk(node))


def _goes_on(run: Function, node: ast.Yield) -> str | None:
    """Follow the statements after a yield: "surely" or "maybe" if they lead round a loop or to another."""
    broke = False
    changed = set[str]()
    guards = [outer.test for outer in run.around(node) if isinstance(outer, ast.If)]
    for statement in run.around(node):
        if not isinstance(statement, ast.stmt) or statement is run.node:
            continue
        block = run.block_of(statement)
        parent = run.parents[statement]
        changed |= {
            ast.unparse(target) for part in block if isinstance(part, ast.Assign) for target in part.targets
        }
        for later in () if broke else block[block.index(statement) + 1 :]:
            if isinstance(later, _LEAVES):
                return None
            if isinstance(later, ast.Break | ast.Continue):
                broke = isinstance(later, ast.Break)
                break
            if isinstance(later, ast.Expr) and _has_yield(later):
                return "surely"
            if isinstance(later, ast.While) and _has_yield(later):
                return "maybe"
            if _may_leave(later) and not _is_another_case(later, guards):
                return None  # it may well leave there; only a run can tell
        if isinstance(parent, ast.While | ast.For) and block is parent.body:
            if not broke:
                return _loops_again(parent, changed)
            broke = False
    return None


def _may_leave(statement: ast.stmt) -> bool:
    return any(isinstance(inner, (*_LEAVES, ast.Break)) for inner in ast.walk(statement))


def _is_another_case(later: ast.stmt, guards: list[ast.expr]) -> bool:
    """Whether a later exit cannot be the yield's own: it sends a second event, or tests another value."""
    if not isinstance(later, ast.If):
        return False
    branches = [later.body, *([later.orelse] if later.orelse else [])]
    if all(any(map(_has_yield, branch)) for branch in branches if any(map(_may_leave, branch))):
        return True
    match later.test:
        case ast.Compare(left=left, ops=[ast.Eq()], comparators=[ast.Constant()]) if not later.orelse:
            return any(
                isinstance(guard, ast.Compare)
                and isinstance(guard.ops[0], ast.Eq)
                and isinstance(guard.comparators[0], ast.Constant)
                and ast.unparse(guard.left) == ast.unparse(left)
                and ast.unparse(guard) != ast.unparse(later.test)
                for guard in guards
            )
    return False


def _loops_again(loop: ast.While | ast.For, changed: set[str]) -> str | None:
    if isinstance(loop, ast.For):
        return (
            "surely" if isinstance(loop.iter, ast.Call) and last_name(loop.iter.func) == "range" else "maybe"
        )
    if isinstance(loop.test, ast.Constant):
        return "surely"
    return None if changed & {ast.unparse(part) for part in ast.walk(loop.test)} else "maybe"
