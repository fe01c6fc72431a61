"""A triggerer's restart runs every trigger again from the top."""

import ast
import re
from collections.abc import Iterator

from deferlab.analysis.checker.bounded import MANY_STEPS
from deferlab.analysis.checker.deferrals import may_give_up, reads_clock
from deferlab.analysis.checker.findings import Finding, Results, Rule
from deferlab.analysis.checker.project import Project
from deferlab.analysis.checker.task_tester import TaskTester, Trial
from deferlab.analysis.source import (
    Function,
    attributes_read,
    last_name,
    location_of,
    method,
    methods_with_helpers,
    self_attribute,
)
from deferlab.durations import format_duration
from deferlab.engine.transitions import TRIGGERER
from deferlab.machine.usercode import Location
from deferlab.messages import Message

DEADLINE_RESTARTS = Rule(
    "deadline-restarts",
    "triggers",
    Message("The wait begins again whenever a triggerer restarts, as it does at every deployment."),
    Message("Work out an absolute UTC deadline in the operator, and pass it to the trigger as an argument."),
)
REPEATED_SIDE_EFFECT = Rule(
    "repeated-side-effect",
    "triggers",
    Message("A trigger can run more than once, even on two triggerers at a time, so the work is done twice."),
    Message("Start the work in execute, and give the trigger only its id to watch."),
)

# Seconds of waiting that a restart repeats: less than the first is ignored, and the second is an error.
_NEGLIGIBLE = 20
_HARMFUL = 60
_DOWNTIME = 5
_ONLY_ASKS = re.compile(r"token|auth|log.?in|sign.?in|session|search|graphql|status", re.IGNORECASE)


def check(project: Project) -> Results:
    """Restart the triggerer during each wait, and report deadlines and side effects that start again."""
    for trigger in project.triggers:
        testers = project.testers_with(trigger)
        measured = False
        for tester in testers:
            yield from _side_effects(tester, trigger)
            if (trial := _ending_by_itself(tester, trigger)) is not None:
                measured = True
                yield from _restarted(tester, trial, trigger)
        if not measured and (at := _own_start_time(trigger)):
            yield DEADLINE_RESTARTS.warning(
                at, Message("The trigger takes its starting time from the clock here.")
            )
        yield from _stored_monotonic(trigger)


def _ending_by_itself(tester: TaskTester, trigger: type) -> Trial | None:
    trial = tester.never_ready
    if trial.task.state == "success" and (trial.files_sought or trial.calls("status")):
        return None  # it did not wait for its condition at all, which another rule reports
    if (
        trial.task.state == "deferred"
        and trial.first_wait is None
        and not trial.stalled_at
        and may_give_up(trigger)
    ):
        trial = tester.never_ready_for_long
    return trial if trial.first_wait is not None and trial.first_wait >= 1 else None


def _restarted(tester: TaskTester, trial: Trial, trigger: type) -> Iterator[Finding]:
    """Stop the triggerer halfway, and bring it back only when the trigger is due: it should fire at once."""
    wait = trial.first_wait or 0
    start = trial.phases("start")[0].at
    if wait < _NEGLIGIBLE or len(trial.phases("start")) > 1:  # repeated short deferrals may restart
        return
    world = tester.world().stop_triggerer(start + wait / 2).start_triggerer(start + wait + _DOWNTIME)
    again = tester.run(world, MANY_STEPS + MANY_STEPS // 2)
    if again and again.first_wait is not None and again.first_wait >= 1.9 * wait + _DOWNTIME:
        problem = Message(
            "After a restart, the trigger waited its whole {time} again.", time=format_duration(wait)
        )
        yield DEADLINE_RESTARTS.finding(
            wait >= _HARMFUL, _own_start_time(trigger) or _first_wait(trigger), problem, *tester.task_ids
        )


def _first_wait(trigger: type) -> Location | None:
    run = method(trigger, "run")
    return run.at(next(iter(run.all(ast.Await)), None)) if run else location_of(trigger)


def _own_start_time(trigger: type) -> Location | None:
    """A reading of the clock that is taken once, is not stored, and later enters a comparison."""
    stored = attributes_read(methods_with_helpers(trigger, "serialize"))
    running = methods_with_helpers(trigger, "run")
    compared = {
        ast.unparse(inner)
        for function in running
        for node in function.all(ast.Compare)
        for part in ast.walk(node)
        for value in (part, *function.assignments.get(last_name(part), ()))
        for inner in ast.walk(value)
    }
    for function in filter(None, (method(trigger, "__init__"), method(trigger, "run"))):
        for node in function.all(ast.Assign):
            once = not any(isinstance(outer, ast.While | ast.For) for outer in function.around(node))
            kept = function.node.name == "__init__" and self_attribute(node.targets[0]) in stored
            if (
                once
                and not kept
                and ast.unparse(node.targets[0]) in compared
                and _starts_now(function, node.value)
                and _is_set_once(function, node)
            ):
                return function.at(node)
    return None


def _starts_now(function: Function, value: ast.expr) -> bool:
    """``now`` or ``now + timeout``, but not ``deadline - now``."""
    subtracted = any(isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub) for node in ast.walk(value))
    return reads_clock(function, value) and not subtracted


def _is_set_once(function: Function, node: ast.Assign) -> bool:
    return (
        len(function.assignments[ast.unparse(node.targets[0])]) == 1 and last_name(node.targets[0]) != "now"
    )


def _stored_monotonic(trigger: type) -> Iterator[Finding]:
    stored = attributes_read(methods_with_helpers(trigger, "serialize"))
    for function in methods_with_helpers(trigger, "run"):
        for node in function.all(ast.Compare):
            sides = [node.left, *node.comparators]
            if any(self_attribute(side) in stored for side in sides) and any(
                function.origin(side) == "time.monotonic()" for side in sides
            ):
                problem = Message("A stored time.monotonic() reading means nothing on another machine.")
                yield DEADLINE_RESTARTS.warning(function.at(node), problem)


def _posts(tester: TaskTester, trigger: type) -> Iterator[Finding]:
    """A trigger that posts once and then polls has started the work itself."""
    made = [event.value for event in tester.never_ready.requests if event.actor == TRIGGERER]
    posts = [call for call in made if call.action == "POST" and not _ONLY_ASKS.search(call.detail)]
    if len(posts) == 1 and tester.never_ready.http_polls > 1:
        problem = Message("The trigger sends POST {url} each time that it starts.", url=posts[0].detail)
        yield REPEATED_SIDE_EFFECT.warning(_line_calling(trigger, "post"), problem, *tester.task_ids)


def _line_calling(trigger: type, name: str) -> Location | None:
    functions = methods_with_helpers(trigger, "run")
    lines = (f.at(call) for f in functions for call in f.calls if last_name(call.func) == name)
    return next(lines, None) or _first_wait(trigger)


def _side_effects(tester: TaskTester, trigger: type) -> Iterator[Finding]:
    yield from _posts(tester, trigger)
    made = [event for event in tester.never_ready.calls("submit", "send") if event.actor == TRIGGERER]
    if not made:
        return
    action = made[0].value.action
    again = tester.run(tester.world().restart_triggerer(made[0].at + 1))
    if again and len(again.calls(action)) > len(tester.never_ready.calls(action)):
        problem = Message("After a restart, the trigger called {action}() again.", action=action)
        yield REPEATED_SIDE_EFFECT.error(_line_calling(trigger, action), problem, *tester.task_ids)
