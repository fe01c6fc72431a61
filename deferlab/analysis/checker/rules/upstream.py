"""An ExternalTaskSensor that seeks a run which never exists."""

from collections.abc import Iterator
from dataclasses import replace

from deferlab.analysis import facts
from deferlab.analysis.checker.bench import bounded
from deferlab.analysis.checker.findings import Finding, Results, Rule, Unexercised
from deferlab.analysis.checker.inquiry import Inquiry
from deferlab.analysis.variants import only, with_changes, without_limits
from deferlab.messages import Message
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.dag import DAG
from deferlab.sdk.states import TriggerRule
from deferlab.standard.external import ExternalTaskSensor

WRONG_UPSTREAM = Rule(
    "wrong-upstream-run",
    "operators",
    Message("The sensor waits until its timeout, although the other DAG is green."),
    Message(
        "Align the schedules, or correct execution_delta or execution_date_fn. Set failed_states and a"
        " timeout too."
    ),
)

_CALENDAR_SECONDS, _CALENDAR_STEPS = 70 * 86_400, 3000
_MOST_CALENDARS = 10
_LOOKS_ONCE = {
    **dict.fromkeys(("timeout", "retries"), 0),
    **dict.fromkeys(("deferrable", "check_existence", "depends_on_past", "wait_for_downstream"), False),
    **dict.fromkeys(("on_failure_callback", "on_success_callback", "on_skipped_callback")),
    "mode": "poke",
    "trigger_rule": TriggerRule.ALWAYS,
}


def check(inquiry: Inquiry) -> Results:
    dags = {dag.dag_id: dag for dag in inquiry.dags}
    pairs: dict[tuple[DAG, DAG], list[ExternalTaskSensor]] = {}
    for sensor in (task for task in inquiry.sensors if isinstance(task, ExternalTaskSensor)):
        other = dags.get(sensor.external_dag_id)
        if other is None:
            yield Unexercised(
                Message(
                    "{task}: the DAG {dag} was not given, so the dates were not compared.",
                    task=sensor.task_id,
                    dag=sensor.external_dag_id,
                )
            )
        elif missing := [
            name for name in sensor.external_task_ids if "{{" not in name and not other.has_task(name)
        ]:
            problem = Message("DAG {dag} has no task {task!r}.", dag=other.dag_id, task=missing[0])
            yield WRONG_UPSTREAM.error(sensor.defined_at, problem, sensor.task_id)
        elif sensor.dag.schedule and other.schedule:
            pairs.setdefault((sensor.dag, other), []).append(sensor)
    for (dag, other), sensors in list(pairs.items())[:_MOST_CALENDARS]:
        yield from _over_many_runs(_calendar(inquiry, dag, other, sensors))
    if left := [sensor.task_id for sensors in list(pairs.values())[_MOST_CALENDARS:] for sensor in sensors]:
        yield Unexercised(
            Message(
                "{tasks}: not run, to keep the check quick. Check fewer files at a time.",
                tasks=facts.listed(left),
            )
        )
    for task in inquiry.run.tasks:
        sought = facts.last_value(task, "seeks")
        by_hand = (
            sought
            and sought.dag_id in dags
            and not (dags[sought.dag_id].schedule and dags[task.dag_id].schedule)
        )
        if by_hand and not facts.sought_runs(inquiry.run, task):
            yield _mismatch(inquiry.run, task, certain=False)


def _calendar(inquiry: Inquiry, dag: DAG, other: DAG, sensors: list[ExternalTaskSensor]) -> Run:
    """Weeks of both schedules, in which the sensors only say what they seek."""
    distinct = {(s.defined_at, s.execution_delta, s.execution_date_fn): s for s in sensors}
    dags = [only(dag, list(distinct.values())), *([] if other is dag else [only(other, [])])]
    dags = with_changes(
        dags, lambda _: _LOOKS_ONCE, catchup=False, on_success_callback=None, on_failure_callback=None
    )
    return bounded(
        *without_limits(dags, replace(inquiry.settings, until=_CALENDAR_SECONDS)), None, _CALENDAR_STEPS
    )[0]


def _over_many_runs(run: Run) -> Iterator[Finding]:
    seekers = [(task, sought) for task in run.tasks if (sought := facts.last_value(task, "seeks"))]
    dates = set(facts.logical_dates(run, seekers[0][1].dag_id)) if seekers else set()
    if not dates:
        return
    first, last = min(dates), max(dates)
    verdicts: dict[str, list[tuple[TaskRun, bool]]] = {}
    for task, sought in seekers:
        if all(date.tzinfo and first <= date <= last for date in sought.logical_dates):
            verdicts.setdefault(task.task_id, []).append((task, dates.issuperset(sought.logical_dates)))
    for runs in verdicts.values():
        if misses := [task for task, found in runs if not found]:
            yield _mismatch(run, misses[0], certain=len(misses) == len(runs))


def _mismatch(run: Run, task: TaskRun, certain: bool) -> Finding:
    sought = facts.last_value(task, "seeks")
    dates = facts.logical_dates(run, sought.dag_id)
    date = next((date for date in sought.logical_dates if date not in dates), None)
    nearest = sorted(dates, key=lambda other: abs(other.timestamp() - (date or other).timestamp()))[:2]
    problem = Message(
        "It needs a run of {dag} whose logical date is exactly {sought}. The nearest are: {dates}.",
        dag=sought.dag_id,
        sought=date,
        dates=facts.listed(sorted(nearest)) or "-",
    )
    return WRONG_UPSTREAM.finding(certain, task.location, problem, task.task_id)
