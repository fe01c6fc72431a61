"""Check the states in another DAG's runs: once for `ExternalTaskSensor`, and repeatedly in its trigger."""

from collections.abc import AsyncIterator, Collection, Iterable
from datetime import datetime
from fractions import Fraction
from typing import Any, NamedTuple

from deferlab.engine.dag_run import DagRun
from deferlab.engine.execution.queries import run_dated, run_with_id, runs_of
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.dag import DAG
from deferlab.sdk.exceptions import AirflowRuntimeError
from deferlab.sdk.states import REMOVED, SUCCESS
from deferlab.sdk.trigger import BaseTrigger, TriggerEvent
from deferlab.standard.polling import pause
from deferlab.world.deployment import current_deployment

_DAY = 86_400


def lacks_group(dag: DAG, group_id: str | None) -> Message | None:
    """The error message if `group_id` is given and the DAG has no such task group; otherwise None."""
    if not group_id or group_id in dag.task_group_dict:
        return None
    return Message("The DAG {dag} has no task group {group!r}.", dag=dag.dag_id, group=group_id)


def _refuse_bad_date(key: object) -> None:
    """Airflow refuses to look up a date that has no time or no zone. Only 2.11 lets None match no run."""
    if key is None and not runtime.release().has_standard_provider:
        return
    if not (isinstance(key, str) or (isinstance(key, datetime) and key.tzinfo)):
        raise ValueError(
            Message(
                "The logical date to look for must be a datetime with a time zone, not {value}.", value=key
            )
        )


def _states_in_run(watcher: "WorkflowTrigger", key: datetime | str) -> list[str]:
    """The states of what is watched in one run, or "absent". `key` is the run's logical date or its id."""
    series = current_deployment().planner.series.get(watcher.external_dag_id)
    if series is None:
        return ["absent"]
    missing_group = lacks_group(series.dag, watcher.external_task_group_id)
    if missing_group and runtime.release().missing_external_group_is_error:
        raise AirflowRuntimeError(missing_group)
    dag_id = series.dag.dag_id
    run = run_with_id(dag_id, key) if isinstance(key, str) else run_dated(dag_id, key)
    if run is None:
        return ["absent"]
    task_ids = watcher.external_task_ids
    if watcher.external_task_group_id:
        group = run.dag.task_group_dict.get(watcher.external_task_group_id)
        task_ids = [task.task_id for task in group] if group else [""]
    if not task_ids:
        return [run.state]
    return [state for task_id in task_ids for state in _states_of_task(run, task_id)]


def _states_of_task(run: DagRun, task_id: str) -> list[str]:
    """The state of each instance. Airflow 3 passes over those that a shorter input has left removed."""
    if run.is_detached:  # as below, without making its instances
        return [SUCCESS if run.dag.has_task(task_id) and task_id not in run.left_out else "absent"]
    states: list[str] = [ti.state for ti in run.instances_of(task_id)] if task_id in run.tis else ["absent"]
    if runtime.release().external_sensor_counts_instances:
        return states
    return [state for state in states if state != REMOVED] or states


def _allowed_share(watcher: "WorkflowTrigger", states: list[str]) -> Fraction:
    """What one run adds to the count of those that are as allowed: 1 if it is, and less if it is not.

    Airflow 2 divides the instances in an allowed state by the number of task ids. So a mapped task satisfies
    it only while exactly one instance is in such a state.
    """
    matching = sum(state in (watcher.allowed_states or ()) for state in states)
    if watcher.external_task_ids and runtime.release().external_sensor_counts_instances:
        return Fraction(matching, len(watcher.external_task_ids))
    return Fraction(matching == len(states))


class RunCounts(NamedTuple):
    """How many of the watched runs have failed or been skipped, and whether all are as allowed."""

    failed: int
    skipped: int
    done: bool


def check_runs(watcher: "WorkflowTrigger") -> RunCounts:
    """Check each run that `watcher` names, once."""
    failed = 0
    skipped = 0
    allowed = Fraction()
    keys = watcher.run_ids or watcher.logical_dates or watcher.execution_dates or ()
    distinct: Iterable[datetime | str] = dict.fromkeys(keys)
    if not keys and runtime.release().no_external_dates_match_every_run:
        distinct = [run.run_id for run in runs_of(watcher.external_dag_id)]
    for key in distinct:
        _refuse_bad_date(key)
        states = _states_in_run(watcher, key)
        failed += not set(watcher.failed_states or ()).isdisjoint(states)
        skipped += not set(watcher.skipped_states or ()).isdisjoint(states)
        allowed += _allowed_share(watcher, states)
    # Airflow compares a count of runs with the length of the list, so a date given twice is never matched.
    return RunCounts(failed, skipped, done=allowed == len(keys))


class WorkflowTrigger(BaseTrigger):
    """The trigger of `ExternalTaskSensor`. Its payload's "status" is "success", "failed" or "skipped"."""

    def __init__(
        self,
        external_dag_id: str,
        run_ids: list[str] | None = None,
        execution_dates: list[datetime] | None = None,
        logical_dates: list[datetime] | None = None,
        external_task_ids: Collection[str] | None = None,
        external_task_group_id: str | None = None,
        failed_states: Collection[str] | None = None,
        skipped_states: Collection[str] | None = None,
        allowed_states: Collection[str] | None = ("success",),
        poke_interval: float = 2.0,
        soft_fail: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        self.external_dag_id = external_dag_id
        self.run_ids = run_ids
        self.execution_dates = execution_dates
        self.logical_dates = logical_dates
        self.external_task_ids = external_task_ids
        self.external_task_group_id = external_task_group_id
        self.failed_states = failed_states
        self.skipped_states = skipped_states
        self.allowed_states = allowed_states
        self.poke_interval = poke_interval
        self.soft_fail = soft_fail

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Give Airflow's path of this class, and the arguments that build it again."""
        names = (
            *("external_dag_id", "run_ids", "execution_dates", "logical_dates"),
            *("external_task_ids", "external_task_group_id"),
            *("failed_states", "skipped_states", "allowed_states", "poke_interval", "soft_fail"),
        )
        arguments = {name: getattr(self, name) for name in names}
        return "airflow.providers.standard.triggers.external_task.WorkflowTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Check until the watched runs reach an allowed, failed or skipped state."""
        given = self.external_dag_id in current_deployment().dags
        gives_up = self.failed_states and not runtime.release().workflow_trigger_waits_with_failed_states
        while not any(look := check_runs(self)) and not gives_up:
            await pause(self.poke_interval if given else _DAY)  # a DAG not given never appears
        yield TriggerEvent({"status": "failed" if look.failed else "skipped" if look.skipped else "success"})
