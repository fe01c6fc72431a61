"""An ExternalTaskSensor that seeks a run which never exists."""

from collections.abc import Iterator
from dataclasses import replace

from deferlab import events
from deferlab.analysis import facts
from deferlab.analysis.checker.findings import Finding, Results, Rule, Unexercised
from deferlab.analysis.checker.project import Project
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

_SCHEDULE_SECONDS = 70 * 86_400
_SCHEDULE_STEPS = 3000
_MOST_DAG_PAIRS = 10
_LOOKS_ONCE = {
    **dict.fromkeys(("timeout", "retries"), 0),
    **dict.fromkeys(("deferrable", "check_existence", "depends_on_past", "wait_for_downstream"), False),
    **dict.fromkeys(("on_failure_callback", "on_success_callback", "on_skipped_callback")),
    "mode": "poke",
    "trigger_rule": TriggerRule.ALWAYS,
}


def check(project: Project) -> Results:
    """Simulate weeks of both DAGs' schedules, and report sensors that seek a missing run or task."""
    dags = {dag.dag_id: dag for dag in project.dags}
    pairs: dict[tuple[DAG, DAG], list[ExternalTaskSensor]] = {}
    for sensor in (task for task in project.sensors if isinstance(task, ExternalTaskSensor)):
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
    for (dag, other), sensors in list(pairs.items())[:_MOST_DAG_PAIRS]:
        yield from _over_many_runs(_simulate_schedules(project, dag, other, sensors))
    if left := [sensor.task_id for sensors in list(pairs.values())[_MOST_DAG_PAIRS:] for sensor in sensors]:
        yield Unexercised(
            Message(
                "{tasks}: not run, to keep the check quick. Check fewer files at a time.",
                tasks=facts.listed(left),
            )
        )
    for task in project.run.tasks:
        sought = facts.last_value(task, events.SEEKS)
        by_hand = (
            sought
            and sought.dag_id in dags
            and not (dags[sought.dag_id].schedule and dags[task.dag_id].schedule)
        )
        if by_hand and not facts.sought_runs(project.run, task):
            yield _mismatch(project.run, task, certain=False)


def _simulate_schedules(project: Project, dag: DAG, other: DAG, sensors: list[ExternalTaskSensor]) -> Run:
    """Simulate weeks of both schedules. Each sensor pokes once, only to record the run that it seeks."""
    distinct = {
        (s.defined_at, s.execution_delta, s.execution_date_fn): s
        for s in sensors
        if project.simulator.may_run(s)
    }
    dags = [only(dag, list(distinct.values())), *([] if other is dag else [only(other, [])])]
    dags = with_changes(
        dags, lambda _: _LOOKS_ONCE, catchup=False, on_success_callback=None, on_failure_callback=None
    )
    return project.simulator.simulate(
        *without_limits(dags, replace(project.settings, until=_SCHEDULE_SECONDS)), None, _SCHEDULE_STEPS
    )[0]


def _over_many_runs(run: Run) -> Iterator[Finding]:
    seekers = [(task, sought) for task in run.tasks if (sought := facts.last_value(task, events.SEEKS))]
    dates = set(facts.logical_dates(run, seekers[0][1].dag_id)) if seekers else set()
    if not dates:
        return
    first = min(dates)
    last = max(dates)
    verdicts: dict[str, list[tuple[TaskRun, bool]]] = {}
    for task, sought in seekers:
        if all(date.tzinfo and first <= date <= last for date in sought.logical_dates):
            verdicts.setdefault(task.task_id, []).append((task, dates.issuperset(sought.logical_dates)))
    for runs in verdicts.values():
        if misses := [task for task, found in runs if not found]:
            yield _mismatch(run, misses[0], certain=len(misses) == len(runs))


def _mismatch(run: Run, task: TaskRun, certain: bool) -> Finding:
    sought = task.events_of(events.SEEKS)[-1].value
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
