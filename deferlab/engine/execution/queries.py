"""What task code may ask about other runs and tasks. Sensors that people write are often built on these."""

import sys
from collections.abc import Collection
from datetime import datetime
from typing import TYPE_CHECKING, NoReturn

from deferlab.engine.execution.task_log import running_ti
from deferlab.engine.task_instance import TaskInstance
from deferlab.machine import notes
from deferlab.machine.usercode import asks_outright
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.exceptions import AirflowRuntimeError
from deferlab.sdk.states import NONE

if TYPE_CHECKING:
    from deferlab.engine.dag_run import DagRun
    from deferlab.engine.execution.runtime_dag_run import RuntimeDagRun

Names = Collection[str] | None
Dates = Collection[datetime] | None


def _runs_in_order_of_creation(dag_id: str | None) -> "list[DagRun]":
    if not runtime.running_task():  # a file is parsed before there is any run
        return []
    planner = running_ti().deployment.planner
    return planner.all if dag_id is None else getattr(planner.series.get(dag_id), "runs", [])


def runs_of(dag_id: str | None, logical_dates: Dates = None, run_ids: Names = None) -> "list[DagRun]":
    """The runs of that DAG, or with None of all DAGs, oldest first. An empty filter matches every run."""
    wanted = [
        run
        for run in _runs_in_order_of_creation(dag_id)
        if (not logical_dates or run.logical_date in logical_dates) and (not run_ids or run.run_id in run_ids)
    ]
    return sorted(wanted, key=lambda run: run.timestamp)


def run_with_id(dag_id: str, run_id: str) -> "DagRun | None":
    """That run of that DAG; None if it has not been created."""
    return next((run for run in _runs_in_order_of_creation(dag_id) if run.run_id == run_id), None)


def runs_before(dag_id: str, date: datetime | None) -> "list[DagRun]":
    """The DAG's runs with a logical date before `date`, latest first."""
    return [run for run in reversed(runs_of(dag_id)) if date and run.logical_date and run.logical_date < date]


def previous_run(run: "DagRun", state: str | None) -> "RuntimeDagRun | None":
    """The latest earlier run of the same DAG, in `state` if one is given, as task code sees it."""
    return next(
        (each.for_tasks for each in runs_before(run.dag_id, run.logical_date) if state in (None, each.state)),
        None,
    )


def _tasks_in(run: "DagRun", task_ids: Names, group_id: str | None) -> tuple[set[str], set[str]]:
    """The ids of the run's tasks that are among `task_ids`, and of those that are in the group."""
    group = run.dag.task_group_dict.get(group_id or "", ())
    return run.dag.task_dict.keys() & (task_ids or ()), {task.task_id for task in group}


def _instances(run: "DagRun", task_ids: Collection[str], map_index: int | None) -> list[TaskInstance]:
    """The instances of those tasks, at `map_index` if one is given."""
    return [ti for ti in run.in_order() if ti.task.task_id in task_ids and map_index in (None, ti.map_index)]


def _state_of(ti: TaskInstance) -> str | None:
    return None if ti.state is NONE else str(ti.state)


def _only_in_airflow_3(name: str) -> None:
    if runtime.release().tasks_use_database:
        raise AttributeError(f"'TaskInstance' object has no attribute {name!r}")


class ApiQueries:
    """The static methods of Airflow 3's ``ti``, which ask the API server."""

    @staticmethod
    def get_dr_count(
        dag_id: str, logical_dates: Dates = None, run_ids: Names = None, states: Names = None
    ) -> int:
        """How many runs of the DAG match every filter that is given."""
        _only_in_airflow_3("get_dr_count")
        return sum(not states or run.state in states for run in runs_of(dag_id, logical_dates, run_ids))

    @staticmethod
    def get_dagrun_state(dag_id: str, run_id: str) -> str:
        """The state of that run. Raises `AirflowRuntimeError` if it does not exist."""
        _only_in_airflow_3("get_dagrun_state")
        if run := run_with_id(dag_id, run_id):
            return str(run.state)
        raise AirflowRuntimeError(Message("{dag} has no run {run_id}.", dag=dag_id, run_id=run_id))

    @staticmethod
    def get_ti_count(
        dag_id: str,
        map_index: int | None = None,
        task_ids: Names = None,
        task_group_id: str | None = None,
        logical_dates: Dates = None,
        run_ids: Names = None,
        states: Names = None,
    ) -> int:
        """How many task instances match every filter that is given. The state `none` is "null" here."""
        _only_in_airflow_3("get_ti_count")
        count = 0
        for run in runs_of(dag_id, logical_dates, run_ids):
            named, grouped = _tasks_in(run, task_ids, task_group_id)
            every = run.dag.task_dict.keys()
            names = (named if task_ids else every) & (grouped if task_group_id else every)
            found = _instances(run, names, map_index)
            count += sum(not states or (_state_of(ti) or "null") in states for ti in found)
        return count

    @staticmethod
    def get_task_states(
        dag_id: str,
        map_index: int | None = None,
        task_ids: Names = None,
        task_group_id: str | None = None,
        logical_dates: Dates = None,
        run_ids: Names = None,
    ) -> dict[str, dict[str, str | None]]:
        """The states of the named tasks and of the group's, by run id and then by task id, as in "wait_0"."""
        _only_in_airflow_3("get_task_states")
        found: dict[str, dict[str, str | None]] = {}
        for run in runs_of(dag_id, logical_dates, run_ids):
            named, grouped = _tasks_in(run, task_ids, task_group_id)
            names = named | grouped if task_ids or task_group_id else run.dag.task_dict.keys()
            for ti in _instances(run, names, map_index):
                name = ti.task.task_id if ti.map_index < 0 else f"{ti.task.task_id}_{ti.map_index}"
                found.setdefault(run.run_id, {})[name] = _state_of(ti)
        return found


def refuse_missing_attribute(owner: str, name: str, *, in_airflow_3: str, in_airflow_2: str) -> NoReturn:
    """Raise for an attribute that a ``__getattr__`` was asked for and deferlab does not have.

    If the real class has it, the error is `Unsupported`, so that the learner does not look for a typing
    mistake. Otherwise it is AttributeError. The last two arguments list the real names, separated by spaces.
    """
    real = in_airflow_2 if runtime.release().tasks_use_database else in_airflow_3
    if name in real.split() and asks_outright(sys._getframe(2)):
        notes.refuse(f"{owner}.{name}")
    raise AttributeError(f"{owner!r} object has no attribute {name!r}")
