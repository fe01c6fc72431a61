"""A wait must go on while its condition is false, and end when it is true."""

import ast
import re
from collections.abc import Iterator
from datetime import datetime

from deferlab import events
from deferlab.analysis.checker.deferrals import polls, reads_clock
from deferlab.analysis.checker.findings import Finding, Results, Rule
from deferlab.analysis.checker.fixed_conditions import fixed_conditions
from deferlab.analysis.checker.project import Project
from deferlab.analysis.checker.rules.wrong_outcomes import FALSE_SUCCESS, deciding_line
from deferlab.analysis.checker.task_tester import TaskTester
from deferlab.analysis.pokes import is_always_true, poke_of, wrong_answers
from deferlab.analysis.source import method, methods_with_helpers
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
# A first draw may be the lucky one, and the checker does not control the machine or the Variables.
_MAY_HOLD_AT_ONCE = re.compile(r"(?i:random)|\b(secrets|uuid|Variable|environ|getenv|psutil|shutil)\b")
_FEW_LOOKS = 2
_AT_ONCE = 0.5  # seconds
_EARLIEST_TIMESTAMP = 1e9


def check(project: Project) -> Results:
    """Report a `poke` that cannot answer, and a task that succeeds although its condition never held."""
    for poke, names in project.pokes:
        yield from (POKE_ANSWER.finding(*fault, *names) for fault in wrong_answers(poke))
        yield from (NEVER_WAITS.finding(*fault, *names) for fault in fixed_conditions(poke))
        if is_always_true(poke):
            problem = Message("Every path through this poke returns a true value.")
            yield NEVER_WAITS.warning(poke.at(), problem, *names)
    for trigger in project.triggers:
        for function in methods_with_helpers(trigger, "run"):
            yield from (NEVER_WAITS.finding(*fault) for fault in fixed_conditions(function))
    for tester in project.testers:
        if tester.never_ready.task.state is SUCCESS:
            yield from _succeeded_too_soon(tester, project.first_trigger(tester))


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
    elif tester.server and trial.calls("GET", "HEAD"):
        # Giving up and succeeding may be meant, and one that is not is found by feeding its event.
        if trial.http_polls < 2 and (trial.task.pokes or (trigger and polls(trigger))):
            problem = Message("The task succeeded while its job was still running.")
            yield NEVER_WAITS.warning(at, problem, *tester.task_ids)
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
    elif trigger and polls(trigger) and (trial.first_wait or 0) < _AT_ONCE:
        running = methods_with_helpers(trigger, "run")
        origins = [function.origin(node) for function in running for node in function.all(ast.Attribute)]
        origins += [function.origin(call.func) for function in running for call in function.calls]
        is_timed = any(reads_clock(function, function.node) for function in running)
        if not any(map(_MAY_HOLD_AT_ONCE.search, origins)) and not (is_timed and _time_has_passed(tester)):
            problem = Message("The trigger fired at once, without going round its loop.")
            yield NEVER_WAITS.warning(at, problem, *tester.task_ids)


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
