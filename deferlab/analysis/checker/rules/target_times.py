"""A wait for a time that counts from the wrong moment."""

import ast
from collections.abc import Iterator
from datetime import datetime, timedelta

from deferlab.analysis.checker.deferrals import reads_clock
from deferlab.analysis.checker.findings import Finding, Results, Rule
from deferlab.analysis.checker.project import Project
from deferlab.analysis.source import attributes_read, method, methods_with_helpers, self_attribute
from deferlab.analysis.waiting import RESCHEDULE, renders_the_present, written_mode
from deferlab.engine.schedules.timetable import Timetable
from deferlab.messages import Message
from deferlab.sdk.operator import BaseOperator
from deferlab.standard.temporal import TimeDeltaSensor, TimeSensor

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
        elif renders_the_present(sensor):
            yield from _moving(sensor, project)
    moving = {note.location for dag in project.dags for note in dag.notes if note.code == "moving-target"}
    for task in project.tasks:
        if task.defined_at in moving:
            yield from _moving(task, project)
    for group in project.groups:
        if written_mode(group[0]) == RESCHEDULE and group[0].defined_at not in moving:
            yield from _clock_in_constructor(type(group[0]))


def _moving(task: BaseOperator, project: Project) -> Iterator[Finding]:
    """A wait in one execution, or in one deferral, works its target out only once."""
    defers_again = any(
        site.function.node.name == site.method_name
        for site in project.defer_calls
        if site.operator is type(task)
    )
    reschedules = written_mode(task) == RESCHEDULE
    if reschedules or defers_again:
        yield MOVING_TARGET.finding(reschedules, task.defined_at, _FROM_THE_CLOCK, task.task_id)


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
