"""Pokes that come too often, or too seldom."""

import ast

from deferlab.analysis.checker.findings import Results, Rule
from deferlab.analysis.checker.project import Project
from deferlab.analysis.source import keyword, read
from deferlab.analysis.waiting import DEFERRED, RESCHEDULE, SHORT_WAIT, provider_cannot_defer, written_mode
from deferlab.durations import format_duration
from deferlab.machine.isolation.plaindata import is_users
from deferlab.machine.usercode import Location
from deferlab.messages import Message
from deferlab.sdk import backoff
from deferlab.sdk.sensor import BaseSensorOperator

BACKOFF = Rule(
    "backoff",
    "backoff",
    Message("The condition is noticed at other times than its author expects, perhaps hours late."),
    Message(
        "Set max_wait to the longest delay that you can accept. Backoff works only in poke and reschedule"
        " mode."
    ),
)
FREQUENT_RESCHEDULE = Rule(
    "frequent-reschedule",
    "slots",
    Message("Every poke is a full task launch, which loads the scheduler, the database and the workers."),
    Message("Raise poke_interval to 60 or more, use poke mode for a short wait, or defer."),
)

_HARMLESS_GAP = 300  # seconds


def check(project: Project) -> Results:
    """Report backoff that has no cap or no effect, and rescheduling more than once a minute."""
    for sensor in project.sensors:
        mode = written_mode(sensor)
        if sensor.exponential_backoff and mode == DEFERRED and not is_users(type(sensor)):
            problem = Message("The trigger of {sensor} does not back off.", sensor=sensor.task_type)
            yield BACKOFF.warning(sensor.defined_at, problem, sensor.task_id)
        elif sensor.exponential_backoff and mode != DEFERRED and not sensor.max_wait:
            if (gap := _longest_gap(sensor)) > max(_HARMLESS_GAP, sensor.poke_interval):
                problem = Message(
                    "With no max_wait, the gap between pokes grows to {time} or more.",
                    time=format_duration(gap),
                )
                yield BACKOFF.warning(sensor.defined_at, problem, sensor.task_id)
        elif mode == RESCHEDULE and sensor.poke_interval < SHORT_WAIT and not sensor.exponential_backoff:
            problem = Message(
                "Rescheduling every {time} starts up to {count} worker processes an hour.",
                time=format_duration(sensor.poke_interval),
                count=round(3600 / max(sensor.poke_interval, 1)),
            )
            finding = FREQUENT_RESCHEDULE.warning(_interval_line(sensor), problem, sensor.task_id)
            fix = Message("Raise poke_interval to 60 or more, or use poke mode for a short wait.")
            yield finding._replace(fix=fix) if provider_cannot_defer(sensor) else finding


def _interval_line(sensor: BaseSensorOperator) -> Location | None:
    """The decorator that sets its `poke_interval`, which many tasks may share; or else the task's line."""
    function = read(getattr(sensor, "python_callable", None))
    for decorator in function.node.decorator_list if function else ():
        given = keyword(decorator, "poke_interval") if isinstance(decorator, ast.Call) else None
        if function and given and function.value_of(given) == sensor.poke_interval:
            return function.at(given)
    return sensor.defined_at


def _longest_gap(sensor: BaseSensorOperator) -> float:
    """Without jitter, which only lengthens each gap."""
    waited = 0.0
    longest = 0.0
    count = 1
    while sensor.poke_interval and waited < sensor.timeout:
        gap = min(backoff.poke_base(sensor.poke_interval, count), sensor.timeout - waited)
        waited = waited + gap
        longest = max(longest, gap)
        count = count + 1
    return longest
