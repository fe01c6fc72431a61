"""A timeout that does not bound what its author meant it to."""

import ast
from collections.abc import Iterator
from datetime import timedelta

from deferlab.analysis import facts
from deferlab.analysis.checker.deferrals import may_give_up, polls
from deferlab.analysis.checker.findings import Finding, Results, Rule
from deferlab.analysis.checker.project import Project
from deferlab.analysis.checker.task_tester import TaskTester
from deferlab.analysis.source import method
from deferlab.analysis.waiting import DEFERRED, POKE, RESCHEDULE, written_mode
from deferlab.durations import format_duration
from deferlab.machine.isolation.plaindata import is_users
from deferlab.messages import Message
from deferlab.results.record import TaskRun
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.states import TaskInstanceState
from deferlab.standard.external import ExternalTaskSensor
from deferlab.standard.files import FileSensor
from deferlab.standard.temporal import (
    DateTimeSensor,
    DateTimeTrigger,
    TimeDeltaSensorAsync,
    TimeSensor,
    WaitSensor,
)

WRONG_TIMEOUT = Rule(
    "wrong-timeout",
    "timeouts",
    Message("The wait does not end when its author expects."),
    Message("Bound the whole wait with the sensor's timeout, or with defer(timeout=...)."),
)
UNBOUNDED_DEFERRAL = Rule(
    "unbounded-deferral",
    "timeouts",
    Message("If the condition never holds, or no triggerer runs, the task stays deferred for ever."),
    Message("Pass timeout= to defer(). In a sensor: timeout=timedelta(seconds=self.timeout)."),
)
TIMEOUT_IGNORED = Rule(
    "timeout-ignored",
    "timeouts",
    Message("It waits for its target however long that takes."),
    Message('If the bound matters, use a time sensor with mode="reschedule".'),
)

_DEFAULT_TIMEOUT = timedelta(days=7).total_seconds()
_SHORT_TIMEOUT = 1800
_MANY_RETRIES = 5


def check(project: Project) -> Results:
    """Report timeouts that are ignored or mean something else, and deferrals that have none."""
    recorded = {(task.dag_id, task.task_id): task for task in reversed(project.run.tasks)}
    for sensor in project.sensors:
        yield from _arguments(sensor, project)
        if _ignores_timeout(sensor, project):
            yield _ignored(sensor, recorded.get((sensor.dag_id, sensor.task_id)))
    for tester in project.testers:
        if written_mode(tester.task) == DEFERRED or tester.never_ready.deferrings:
            yield from _deferrals(tester, project)
    for site in project.defer_calls:
        is_endless = site.trigger and polls(site.trigger) and not may_give_up(site.trigger)
        if is_endless and not site.passes_timeout and not project.tasks_of(site.operator):
            yield UNBOUNDED_DEFERRAL.warning(site.location, Message("This deferral has no timeout."))


def _own_timeout(task: BaseOperator) -> float | None:
    return task.timeout if isinstance(task, BaseSensorOperator) and task.timeout != _DEFAULT_TIMEOUT else None


def _arguments(sensor: BaseSensorOperator, project: Project) -> Iterator[Finding]:
    timeout = _own_timeout(sensor)
    defaults = {**sensor.dag.default_args, **getattr(sensor.task_group, "default_args", {})}
    if written_mode(sensor) == RESCHEDULE and sensor.execution_timeout and timeout is None:
        problem = Message(
            "In reschedule mode execution_timeout covers one poke, so this sensor may wait 7 days."
        )
        yield WRONG_TIMEOUT.warning(sensor.defined_at, problem, sensor.task_id)
    limit = sensor.execution_timeout
    if written_mode(sensor) == POKE and timeout and limit and limit.total_seconds() < timeout:
        problem = Message(
            "execution_timeout={limit} ends each try first, so timeout={time} is never reached.",
            limit=format_duration(limit.total_seconds()),
            time=format_duration(timeout),
        )
        # With retries, that is a way to restart a poke that hangs.
        if not sensor.retries:
            yield WRONG_TIMEOUT.warning(sensor.defined_at, problem, sensor.task_id)
    if written_mode(sensor) == DEFERRED and not project.release.has_deferral_timeout_error:
        if timeout and sensor.retries and not sensor.soft_fail and _passes_timeout(sensor, project):
            problem = Message(
                "In this release a deferral's timeout is retried, so with retries={retries}, timeout={time}"
                " waits {total} in all.",
                retries=sensor.retries,
                time=format_duration(timeout),
                total=format_duration(timeout * (sensor.retries + 1)),
            )
            fix = Message("Set retries=0 on this sensor, or divide the timeout among its tries.")
            yield WRONG_TIMEOUT.warning(sensor.defined_at, problem, sensor.task_id)._replace(fix=fix)
        return
    # Retries are right for a poke that may raise. Many of them, or a short timeout, suggest another purpose.
    own_retries = (
        sensor.retries and sensor.retries != defaults.get("retries") and not sensor.execution_timeout
    )
    if timeout is not None and own_retries and (timeout <= _SHORT_TIMEOUT or sensor.retries >= _MANY_RETRIES):
        problem = Message(
            "retries={retries} does not extend the wait: a sensor's timeout is final, after {time}.",
            retries=sensor.retries,
            time=format_duration(timeout),
        )
        yield WRONG_TIMEOUT.warning(sensor.defined_at, problem, sensor.task_id)


def _passes_timeout(sensor: BaseSensorOperator, project: Project) -> bool:
    """As far as is known: what a provider's class does is not."""
    if sites := [site for site in project.defer_calls if site.operator is type(sensor)]:
        return any(
            "self.timeout" in ast.unparse(site.function.node) and site.passes_timeout for site in sites
        )
    return isinstance(sensor, FileSensor)


def _ignores_timeout(sensor: BaseSensorOperator, project: Project) -> bool:
    kinds: tuple[type, ...] = (TimeSensor, DateTimeSensor, WaitSensor)
    if not project.release.time_delta_deferral_has_timeout:
        kinds += (TimeDeltaSensorAsync,)
    if not project.release.external_deferral_keeps_options:
        kinds += (ExternalTaskSensor,)
    is_stock = isinstance(sensor, kinds) and not is_users(type(sensor))
    return is_stock and written_mode(sensor) == DEFERRED and _own_timeout(sensor) is not None


def _ignored(sensor: BaseSensorOperator, recorded: TaskRun | None) -> Finding:
    waited = (
        max((end - start for state, start, end in recorded.spans if state == "deferred"), default=0)
        if recorded
        else 0
    )
    problem = Message(
        "Once deferred, {sensor} ignores timeout={time}.",
        sensor=sensor.task_type,
        time=format_duration(sensor.timeout),
    )
    finding = TIMEOUT_IGNORED.finding(waited > sensor.timeout + 5, sensor.defined_at, problem, sensor.task_id)
    if isinstance(sensor, ExternalTaskSensor):
        return finding._replace(fix=Message('Give execution_timeout, or use mode="reschedule".'))
    return finding


def _deferrals(tester: TaskTester, project: Project) -> Iterator[Finding]:
    task = tester.task
    trial = tester.never_ready
    if task.execution_timeout and project.release.execution_timeout_spans_deferral:
        return
    seen = [(d.location, type(d.trigger), d.timeout is not None) for d in trial.deferrings[:1]]
    read = [
        (site.location, site.trigger, site.passes_timeout)
        for site in project.defer_calls
        if site.operator is tester.operator
    ]
    start = task.start_trigger_args
    if task.start_from_trigger and start:
        seen = [
            (
                task.defined_at,
                project.first_trigger(tester) or object,
                bool(start.timeout or task.execution_timeout),
            )
        ]
    waited = (
        (trial.task.ended_at or trial.run.duration) - trial.began
        if TaskInstanceState.DEFERRED in trial.task.states
        else 0
    )
    timeout = _own_timeout(task)
    limit = task.execution_timeout
    for at, trigger, passes_timeout in seen or read:
        if passes_timeout or trigger is None or facts.timed_out(trial.task):
            continue
        own = method(trigger, "run") is not None
        may_end = (
            may_give_up(trigger)
            if own
            else issubclass(trigger, DateTimeTrigger) and len(trial.deferrings) < 5
        )
        endless = trial.task.ended_at is None and waited and not trial.stalled_at
        untried = (
            bool(trial.failure or not waited) and (trial.first_wait or 0) < 1 and (polls(trigger) or not own)
        )
        unbounded = not may_end and (endless or untried)
        if timeout is not None and (
            unbounded or waited > 1.5 * timeout + 5 + may_end * getattr(task, "poke_interval", 0)
        ):
            problem = Message(
                "timeout={time} is not passed to defer(), so it does not apply.",
                time=format_duration(timeout),
            )
            yield UNBOUNDED_DEFERRAL.finding(waited > timeout, at, problem, *tester.task_ids)
        elif limit and timeout is None and (unbounded or waited > limit.total_seconds() + 5):
            problem = Message("In Airflow 3, execution_timeout does not count the time spent deferred.")
            yield WRONG_TIMEOUT.warning(task.defined_at, problem, *tester.task_ids)
        elif unbounded and not task.dag.dagrun_timeout:
            yield UNBOUNDED_DEFERRAL.warning(at, Message("This deferral has no timeout."), *tester.task_ids)
