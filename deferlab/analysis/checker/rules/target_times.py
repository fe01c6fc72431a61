"""A wait for a time that counts from the wrong moment."""

import ast
import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from deferlab.analysis.checker.deferrals import reads_clock
from deferlab.analysis.checker.findings import Finding, Results, Rule
from deferlab.analysis.checker.project import Project
from deferlab.analysis.source import attributes_read, method, methods_with_helpers, self_attribute
from deferlab.analysis.waiting import RESCHEDULE, written_mode
from deferlab.engine.schedules.timetable import Timetable
from deferlab.messages import Message
from deferlab.sdk.operator import BaseOperator
from deferlab.standard.temporal import DateTimeSensor, TimeDeltaSensor, TimeSensor

WRONG_MOMENT = Rule(
    "wrong-moment",
    "operators",
    Message("The sensor passes at once, or far later than meant."),
    Message(
        "Use WaitSensor for a pause. For a fixed time, give DateTimeSensor a target built from the run's"
        " dates."
    ),
)
MOVING_TARGET = Rule(
    "moving-target",
    "execute",
    Message(
        "Airflow parses the file and renders templates again for every execution, so the target keeps moving."
    ),
    Message("Derive the target from the run, such as data_interval_end, or use WaitSensor for a pause."),
)

_NOW_IN_TEMPLATE = re.compile(r"\{\{.*\b(now|utcnow|today)\(")
_FROM_THE_CLOCK = Message("This target is worked out from the present time.")


def check(project: Project) -> Results:
    """Report time sensors whose target has already passed, or moves with each execution."""
    for sensor in project.sensors:
        if isinstance(sensor, TimeDeltaSensor):
            if any(
                not task.inherits_from_empty_operator for task in sensor.get_flat_relatives(upstream=True)
            ):
                problem = Message(
                    "delta counts from the end of the run's data interval, not from the task upstream."
                )
                yield WRONG_MOMENT.warning(sensor.defined_at, problem, sensor.task_id)
        elif isinstance(sensor, TimeSensor):
            yield from _time_of_day(sensor, project)
        elif isinstance(sensor, DateTimeSensor) and _NOW_IN_TEMPLATE.search(str(sensor.target_time)):
            yield _moving(sensor)
    moving = {note.location for dag in project.dags for note in dag.notes if note.code == "moving-target"}
    yield from (_moving(task) for task in project.tasks if task.defined_at in moving)
    for group in project.groups:
        if written_mode(group[0]) == RESCHEDULE and group[0].defined_at not in moving:
            yield from _clock_in_constructor(type(group[0]))


def _moving(sensor: BaseOperator) -> Finding:
    return MOVING_TARGET.finding(
        written_mode(sensor) == RESCHEDULE, sensor.defined_at, _FROM_THE_CLOCK, sensor.task_id
    )


def _time_of_day(sensor: TimeSensor, project: Project) -> Iterator[Finding]:
    target = sensor.target_time.replace(tzinfo=None)
    schedule = Timetable(sensor.dag, project.release, 0).schedule
    earlier = [
        task.target_time.replace(tzinfo=None)
        for task in sensor.get_flat_relatives(upstream=True)
        if isinstance(task, TimeSensor)
    ]
    if schedule and isinstance(schedule.every, str):
        first = schedule.after(project.settings.start)
        if schedule.after(first) - first >= timedelta(
            hours=23
        ):  # with several runs a day, some are late by design
            earlier.append(first.astimezone(sensor.dag.timezone).time())
    if earlier and target < max(earlier):
        problem = Message(
            "TimeSensor means {target} of the same day, which has passed when this task starts after"
            " {start}.",
            target=f"{target:%H:%M}",
            start=f"{max(earlier):%H:%M}",
        )
        yield WRONG_MOMENT.warning(sensor.defined_at, problem, sensor.task_id)
    late = datetime.combine(datetime.min, target) + timedelta(seconds=sensor.poke_interval)
    if written_mode(sensor) == RESCHEDULE and late.day > 1:
        problem = Message(
            "A poke can fall after midnight, and then TimeSensor waits for the next day's {target}.",
            target=f"{target:%H:%M}",
        )
        yield WRONG_MOMENT.warning(sensor.defined_at, problem, sensor.task_id)


def _clock_in_constructor(kind: type) -> Iterator[Finding]:
    constructor = method(kind, "__init__")
    used = attributes_read(methods_with_helpers(kind, "poke"))
    for node in constructor.all(ast.Assign) if constructor else ():
        if constructor and self_attribute(node.targets[0]) in used and reads_clock(constructor, node.value):
            yield MOVING_TARGET.error(constructor.at(node), _FROM_THE_CLOCK)
