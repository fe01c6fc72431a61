"""One look at the runs of another DAG, and the trigger that repeats it."""

import asyncio
from collections.abc import AsyncIterator, Collection
from datetime import datetime
from typing import Any, NamedTuple

from deferlab.engine.execution.queries import run_with_id
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.dag import DAG
from deferlab.sdk.exceptions import AirflowRuntimeError
from deferlab.sdk.trigger import BaseTrigger, TriggerEvent
from deferlab.world.deployment import current_deployment

_DAY = 86_400


def lacks_group(dag: DAG, group_id: str | None) -> Message | None:
    if not group_id or group_id in dag.task_group_dict:
        return None
    return Message("The DAG {dag} has no task group {group!r}.", dag=dag.dag_id, group=group_id)


def _states_in_run(watcher: "WorkflowTrigger", key: datetime | str) -> list[str]:
    """`key` is the run's logical date or its id."""
    series = current_deployment().planner.series.get(watcher.external_dag_id)
    if series is None:
        return ["absent"]
    lacking = lacks_group(series.dag, watcher.external_task_group_id)
    if lacking and runtime.release().missing_external_group_is_error:
        raise AirflowRuntimeError(lacking)
    run = run_with_id(series.dag.dag_id, key) if isinstance(key, str) else series.by_date.get(key)
    if run is None:
        return ["absent"]
    task_ids = watcher.external_task_ids
    if watcher.external_task_group_id:
        group = run.dag.task_group_dict.get(watcher.external_task_group_id)
        task_ids = [task.task_id for task in group] if group else [""]
    if not task_ids:
        return [run.state]
    return [run.tis[task_id].state if task_id in run.tis else "absent" for task_id in task_ids]


class Look(NamedTuple):
    """How many of the watched runs have failed or been skipped, and whether all are as allowed."""

    failed: int
    skipped: int
    done: bool


def look_through(watcher: "WorkflowTrigger") -> Look:
    failed, skipped, done = 0, 0, True
    for key in watcher.run_ids or watcher.logical_dates or watcher.execution_dates or ():
        states = _states_in_run(watcher, key)
        failed += not set(watcher.failed_states or ()).isdisjoint(states)
        skipped += not set(watcher.skipped_states or ()).isdisjoint(states)
        done = done and set(watcher.allowed_states or ()).issuperset(states)
    return Look(failed, skipped, done)


class WorkflowTrigger(BaseTrigger):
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
        self.external_dag_id, self.run_ids = external_dag_id, run_ids
        self.execution_dates, self.logical_dates = execution_dates, logical_dates
        self.external_task_ids, self.external_task_group_id = external_task_ids, external_task_group_id
        self.failed_states, self.skipped_states = failed_states, skipped_states
        self.allowed_states, self.poke_interval, self.soft_fail = allowed_states, poke_interval, soft_fail

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = (
            *("external_dag_id", "run_ids", "execution_dates", "logical_dates"),
            *("external_task_ids", "external_task_group_id"),
            *("failed_states", "skipped_states", "allowed_states", "poke_interval", "soft_fail"),
        )
        arguments = {name: getattr(self, name) for name in names}
        return "airflow.providers.standard.triggers.external_task.WorkflowTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        given = self.external_dag_id in current_deployment().dags
        while not any(look := look_through(self)):
            await asyncio.sleep(self.poke_interval if given else _DAY)  # no look can find a DAG not given
        yield TriggerEvent({"status": "failed" if look.failed else "skipped" if look.skipped else "success"})
