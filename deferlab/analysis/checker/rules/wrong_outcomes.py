"""A task that succeeds, or is skipped, although what it waited for went wrong."""

import ast
import re
from collections.abc import Iterator
from enum import Enum
from typing import Any

from deferlab.analysis import facts
from deferlab.analysis.checker.deferrals import DeferCall, events_built
from deferlab.analysis.checker.findings import Finding, Results, Rule
from deferlab.analysis.checker.project import Project
from deferlab.analysis.checker.task_tester import TaskTester
from deferlab.analysis.pokes import poke_of
from deferlab.analysis.source import UNKNOWN, Function, keyword, method, methods_with_helpers, only_shows
from deferlab.machine.usercode import Location
from deferlab.messages import Message
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.states import FINISHED, SUCCESS

FALSE_SUCCESS = Rule(
    "false-success",
    "deferring",
    Message(
        "Returning normally means success, so the task turns green and those downstream run without the"
        " result."
    ),
    Message("Succeed only on a status known to be good, and raise for every other."),
)
UNHANDLED_STATUS = Rule(
    "unhandled-status",
    "triggers",
    Message("The task goes on waiting for a job that is over, until some timeout ends it."),
    Message("Stop waiting on every final status, and fail the task for the bad ones."),
)
SOFT_FAIL = Rule(
    "soft-fail",
    "timeouts",
    Message("A skip spreads downstream, the run ends green and nobody is alerted."),
    Message(
        'To carry on, give the next task trigger_rule="none_failed"; to skip it on purpose, write'
        ' trigger_rule="all_success". Alert with on_skipped_callback.'
    ),
)

_BAD = re.compile(
    r"fail|error|cancel|time.?out|timed|abort|kill|terminat|expire|not.?found|missing", re.IGNORECASE
)
_STATUS_KEY = re.compile(r".*(status|state|outcome)|result", re.IGNORECASE)
_GOOD_FLAG = re.compile(r"(is_)?(ok|success|succeeded|found|ready)")
_MEANT_TO_RUN = re.compile(
    r"optional|always|anyway|regardless|must|continue|carry|clean|notify|alert", re.IGNORECASE
)
_MOST_EVENTS_TRIED = 8
_SECOND_LOOKS = 3  # a task may ask again to be sure of a failure, or for its details


def check(project: Project) -> Results:
    """End each job badly and send bad events, then report tasks that succeed, wait on or are skipped."""
    for tester in project.testers:
        yield from _job_endings(tester, project)
        if not tester.never_ready.stalled_at:
            for site in (site for site in project.defer_calls if site.operator is tester.operator):
                yield from _resumed_with_bad_events(
                    tester, site, site.trigger or project.first_trigger(tester)
                )
        yield from _crash_becomes_skip(tester, project)
    for site in project.defer_calls:
        yield from _ignores_bad_events(site)
    remarks: dict[Location | None, Message] = {}
    for sensor in project.sensors:
        for result in _skip_spreads(sensor):
            if isinstance(result, Message):
                remarks.setdefault(sensor.defined_at, result)
            else:
                yield result
    yield from remarks.values()


def deciding_line(tester: TaskTester) -> Location | None:
    """The method that decides whether the task succeeds."""
    names = [d.method_name for d in tester.becomes_ready.deferrings[-1:] if isinstance(d.method_name, str)]
    function = (
        method(tester.operator, names[0])
        if names
        else poke_of(tester.task) or method(tester.operator, "execute")
    )
    return function.at() if function else tester.task.defined_at


def _job_endings(tester: TaskTester, project: Project) -> Iterator[Finding]:
    never = tester.never_ready
    if tester.becomes_ready.task.state is not SUCCESS or (
        never.task.state is SUCCESS and never.http_polls < 2
    ):
        return  # it fails for another reason, or never waits at all
    for status, trial in tester.bad_job_endings.items():
        word = tester.server.word_for(status) if tester.server else status
        asks_on = trial.http_polls > tester.becomes_ready.http_polls + _SECOND_LOOKS
        if trial.task.state is SUCCESS and not asks_on:
            is_real = status in tester.server.words if tester.server else status != "unknown"
            problem = Message("The task succeeded although its job ended as {status!r}.", status=word)
            yield FALSE_SUCCESS.finding(is_real, deciding_line(tester), problem, *tester.task_ids)
        elif status != "unknown" and (
            asks_on or trial.task.state not in FINISHED or facts.timed_out(trial.task)
        ):
            trigger = project.first_trigger(tester)
            waiter = method(trigger, "run") if trigger else poke_of(tester.task)
            problem = Message("The wait does not end when the job ends as {status!r}.", status=word)
            yield UNHANDLED_STATUS.warning(
                waiter.at() if waiter else tester.task.defined_at, problem, *tester.task_ids
            )


def _resumed_with_bad_events(tester: TaskTester, site: DeferCall, trigger: type | None) -> Iterator[Finding]:
    resume = method(tester.operator, site.method_name or "")
    if trigger is None or resume is None or not site.method_name:
        return
    if (
        tester.never_ready.task.launches
        and not tester.never_ready.deferrings
        and not tester.never_ready.failure
    ):
        return  # this task does not defer
    tried_all = "unknown" in tester.bad_job_endings
    tried: list[Any] = []
    for payload, certain in sorted(_bad_events(trigger, resume, tried_all), key=lambda pair: not pair[1]):
        if payload not in tried and len(tried) < _MOST_EVENTS_TRIED:
            tried.append(payload)
            resumed = tester.resume_with(site.method_name, payload, site.keywords or [])
            if resumed and resumed.task.state is SUCCESS:
                problem = Message(
                    "The task succeeded when it was resumed with the event {event!r}.", event=payload
                )
                yield FALSE_SUCCESS.finding(certain, resume.at(), problem, *tester.task_ids)
                return


def _ignores_bad_events(site: DeferCall) -> Iterator[Finding]:
    """From the source alone, for a method that no trial can take to its end."""
    resume = method(site.operator, site.method_name or "")
    if resume is None or site.trigger is None:
        return
    code = resume.with_helpers()
    has_exit = any(f.all(ast.Raise) or f.all(ast.Assert) or f.all(ast.If) or f.all(ast.Match) for f in code)
    is_handed_on = any(
        not only_shows(call) and re.search(r"\b(event|kwargs)\b|^super\(|defer", ast.unparse(call))
        for call in resume.calls
        if not any(isinstance(outer, ast.Call) and only_shows(outer) for outer in resume.around(call))
    )
    sent = [payload for payload, certain in _bad_events(site.trigger, resume, False) if certain]
    if sent and not has_exit and not is_handed_on:
        problem = Message("The trigger can send {event!r}, and this method never tests it.", event=sent[0])
        yield FALSE_SUCCESS.warning(resume.at(), problem)


def _bad_events(trigger: type, resume: Function, statuses_were_tried: bool) -> Iterator[tuple[Any, bool]]:
    """Events that mean trouble, each with whether the trigger's source shows that it sends them."""
    built = [
        (f, call, node)
        for f, call in events_built(trigger)
        if (node := next(iter(call.args), None) or keyword(call, "payload"))
    ]
    payloads = [_literal(function, node) for function, _, node in built]
    reports_trouble = any(map(_means_trouble, payloads)) or any(
        f.all(ast.Raise) for f in methods_with_helpers(trigger, "run")
    )
    inspects = any(function.all(ast.Compare) for function in resume.with_helpers())
    for (function, call, node), payload in zip(built, payloads, strict=True):
        keys = (
            [key for key in payload if _STATUS_KEY.fullmatch(str(key))] if isinstance(payload, dict) else []
        )
        status = payload[keys[0]] if keys else payload

        def saying(text: str, payload: Any = payload, keys: list[str] = keys) -> Any:
            return _filled(payload | {keys[0]: text} if keys else text)

        if _means_trouble(payload):
            yield _filled(payload), True
        elif status is UNKNOWN and (
            keys[:1] not in ([], ["result"]) or _STATUS_KEY.fullmatch(ast.unparse(node))
        ):
            if not statuses_were_tried:
                possible = _compared_with(function, call)
                yield from ((saying(text), True) for text in possible if _BAD.search(text))
                if not possible and not reports_trouble:
                    yield from ((saying(text), False) for text in ("failed", "cancelled"))
        elif keys and isinstance(status, str) and inspects and repr(keys[0]) in ast.unparse(resume.node):
            yield saying("unknown"), False


def _literal(function: Function, node: ast.AST) -> Any:
    """As much of a value as the source shows."""
    if isinstance(node, ast.Name) and len(values := function.assignments.get(node.id, [])) == 1:
        node = values[0]
    if isinstance(node, ast.Dict):
        pairs = [
            (function.value_of(key), value) for key, value in zip(node.keys, node.values, strict=True) if key
        ]
    elif isinstance(node, ast.Call) and ast.unparse(node.func) == "dict":
        pairs = [(given.arg, given.value) for given in node.keywords]
    else:
        return _plain(function.value_of(node))
    return {key: _plain(function.value_of(value)) for key, value in pairs if isinstance(key, str)}


def _plain(value: Any) -> Any:
    value = value.value if isinstance(value, Enum) else value
    return value if isinstance(value, str | int | float | None) else UNKNOWN


def _filled(payload: Any) -> Any:
    return (
        {key: "x" if value is UNKNOWN else value for key, value in payload.items()}
        if isinstance(payload, dict)
        else payload
    )


def _means_trouble(payload: Any) -> bool:
    if not isinstance(payload, dict):
        return payload is False or (isinstance(payload, str) and bool(_BAD.match(payload)))
    return any(
        (_STATUS_KEY.fullmatch(key) and isinstance(value, str) and _BAD.search(value))
        or (_GOOD_FLAG.fullmatch(key) and value is False)
        or (key == "error" and value and len(payload) == 1)
        for key, value in payload.items()
    )


def _compared_with(function: Function, call: ast.Call) -> list[str]:
    """The statuses named by the ``if status in (...)`` around an event."""
    for outer in function.around(call):
        if isinstance(outer, ast.If) and any(call in ast.walk(part) for part in outer.body):
            tests = [
                node
                for node in ast.walk(outer.test)
                if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.In)
            ]
            values = [function.value_of(part) for test in tests for part in ast.walk(test.comparators[0])]
            flat = [
                item
                for value in values
                for item in (value if isinstance(value, tuple | list | set | frozenset) else [value])
            ]
            return sorted(text for text in map(_plain, flat) if isinstance(text, str))
    return []


def _skip_spreads(sensor: BaseSensorOperator) -> Results:
    if not sensor.soft_fail or sensor.on_skipped_callback or not sensor.downstream_task_ids:
        return
    below = sensor.get_flat_relatives()
    if any("trigger_rule" in vars(task) for task in below):
        return  # someone who has written a trigger rule further down has thought about skips
    names = {sensor.task_id, *(task.task_id for task in below)}
    joins_other_work = any(task.upstream_task_ids - names - sensor.upstream_task_ids for task in below)
    problem = Message(
        "With soft_fail, a timeout here also skips: {tasks}.",
        tasks=facts.listed(sorted(names - {sensor.task_id})),
    )
    if joins_other_work or any(map(_MEANT_TO_RUN.search, names)):
        yield SOFT_FAIL.warning(sensor.defined_at, problem, sensor.task_id)
    else:  # skipping what only this sensor feeds is what soft_fail is for
        yield Message("{tasks}: {text}", tasks=sensor.task_id, text=problem)


def _crash_becomes_skip(tester: TaskTester, project: Project) -> Iterator[Finding]:
    task = tester.task
    trigger = project.first_trigger(tester)
    if (
        getattr(task, "soft_fail", False)
        and trigger
        and method(trigger, "run")
        and not task.on_skipped_callback
    ):
        problem = Message(
            "With soft_fail, a crash of {trigger} also becomes a skip.", trigger=trigger.__name__
        )
        yield SOFT_FAIL.warning(task.defined_at, problem, *tester.task_ids)
