"""A wait must go on while its condition is false, and end when it is true."""

import ast
import inspect
import re
from collections.abc import Iterator
from datetime import datetime

from deferlab import events
from deferlab.analysis.checker.deferrals import polls
from deferlab.analysis.checker.findings import Finding, Results, Rule
from deferlab.analysis.checker.project import Project, poke_of
from deferlab.analysis.checker.rules.wrong_outcomes import FALSE_SUCCESS, deciding_line
from deferlab.analysis.checker.task_tester import TaskTester
from deferlab.analysis.source import Function, method, names_used
from deferlab.analysis.waiting import names_in
from deferlab.looks import LOOK
from deferlab.messages import Message
from deferlab.sdk.states import FINISHED, SUCCESS

NEVER_WAITS = Rule(
    "never-waits",
    "triggers",
    Message("The task turns green before its data exists."),
    Message('Check the condition, and test "not yet" as well as "ready".'),
)
POKE_ANSWER = Rule(
    "poke-answer",
    "execute",
    Message(
        "The sensor acts only on what poke returns, so its timeout, interval and mode cannot do their job."
    ),
    Message("Make poke an ordinary method that checks once and returns True or False."),
)

_WAITS_FOR_ABSENCE = re.compile(
    r"delet|remov|lock|gone|absen|disappear|clear|empty|busy|pause|stop|progress", re.IGNORECASE
)
_FEW_LOOKS = 2
_AT_ONCE = 0.5  # seconds
_EARLIEST_TIMESTAMP = 1e9


def check(project: Project) -> Results:
    """Report a `poke` that cannot answer, and a task that succeeds although its condition never held."""
    for group in project.groups:
        if poke := poke_of(group[0]):
            yield from (
                finding._replace(tasks=tuple(task.task_id for task in group)) for finding in _poke(poke)
            )
    for tester in project.testers:
        if tester.never_ready.task.state is SUCCESS:
            yield from _succeeded_too_soon(tester, project.first_trigger(tester))


def _poke(poke: Function) -> Iterator[Finding]:
    if poke.is_async or poke.all(ast.Yield):
        yield POKE_ANSWER.error(
            poke.at(), Message("Calling this poke only creates an object, which always counts as true.")
        )
    elif not any(node.value for node in poke.all(ast.Return)) and not _may_leave_otherwise(poke):
        yield POKE_ANSWER.error(
            poke.at(), Message("This poke returns nothing, which always counts as false.")
        )
    for call in poke.calls:
        if poke.origin(call.func) == "time.sleep" and any(
            isinstance(node, ast.While) for node in poke.around(call)
        ):
            yield POKE_ANSWER.warning(poke.at(call), Message("This poke waits in a loop of its own."))


def _may_leave_otherwise(poke: Function) -> bool:
    return isinstance(poke.node.body[-1], ast.Raise) or "defer" in names_used(poke.with_helpers()).lower()


def _succeeded_too_soon(tester: TaskTester, trigger: type | None) -> Iterator[Finding]:
    """The task succeeded in a world where no file arrives and no job ends."""
    trial = tester.never_ready
    waiter = (trigger and method(trigger, "run")) or poke_of(tester.task)
    at = waiter.at(next(iter(waiter.all(ast.While)), None)) if waiter else tester.task.defined_at
    looks = trial.task.events_of(LOOK)
    asked_at = [event.at for event in looks] + [event.at for event in trial.calls("exists", "status")]
    few = len(set(map(round, asked_at))) <= _FEW_LOOKS + bool(trial.task.pokes)
    rule, at = (NEVER_WAITS, at) if few else (FALSE_SUCCESS, deciding_line(tester))
    if any(event.value.found for event in looks) or trial.run.calls(action="put"):
        return
    if trial.calls("status"):
        if all(job.status == "running" for job in trial.run.jobs):
            yield rule.error(
                at, Message("The task succeeded while its job was still running."), *tester.task_ids
            )
    elif trial.files_sought:
        path = next(iter(trial.files_sought))[1]
        problem = Message("The task succeeded although {path} never arrived.", path=path)
        with_the_file = tester.run(tester.world(delay=0))
        if with_the_file is None:
            return
        present = with_the_file.task
        names = f"{path} {tester.task.task_id} {tester.operator.__name__} {trigger and trigger.__name__}"
        if present.state is SUCCESS:
            yield rule.finding(few and bool(trigger), at, problem, *tester.task_ids)
        elif (
            few
            and (present.state not in FINISHED or present.events_of(events.EXPIRED))
            and not _WAITS_FOR_ABSENCE.search(names)
        ):
            yield rule.warning(at, problem, *tester.task_ids)
    elif (
        trigger
        and polls(trigger)
        and (trial.first_wait or 0) < _AT_ONCE
        and not (_time_has_passed(tester) or _uses_random_numbers(trigger))
    ):
        yield NEVER_WAITS.warning(
            at, Message("The trigger fired at once, without going round its loop."), *tester.task_ids
        )


def _uses_random_numbers(trigger: type) -> bool:
    """Demonstrations often wait for a random number, and the first may well be the one."""
    codes = [member.__code__ for member in vars(trigger).values() if inspect.isfunction(member)]
    return any(names_in(code) & {"random", "choice", "randint"} for code in codes)


def _time_has_passed(tester: TaskTester) -> bool:
    """Whether the trigger was given a moment in the past, for which firing at once is right."""
    now = tester.never_ready.run.settings.start.timestamp() + tester.never_ready.began + _AT_ONCE + 1
    for value in tester.never_ready.task.events_of(events.DEFER)[0].value.kwargs.values():
        if isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value):
            return (
                value[:19].replace(" ", "T")
                <= datetime.fromtimestamp(now, tester.task.dag.timezone).isoformat()
            )
        stamp = value.timestamp() if isinstance(value, datetime) else value
        if isinstance(stamp, int | float) and _EARLIEST_TIMESTAMP < stamp <= now:
            return True
    return False
