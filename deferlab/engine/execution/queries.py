"""What task code may ask about other runs and tasks. Sensors that people write are often built on these."""

import sys
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NoReturn

from deferlab.engine.execution.task_log import running_ti
from deferlab.engine.task_instance import TaskInstance
from deferlab.machine import notes
from deferlab.machine.usercode import asks_outright
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions.placeholders import stop_at
from deferlab.sdk.exceptions import AirflowRuntimeError
from deferlab.sdk.states import NONE

if TYPE_CHECKING:
    from deferlab.engine.dag_run import DagRun
    from deferlab.engine.execution.runtime_dag_run import RuntimeDagRun
    from deferlab.engine.schedules.planner import Series

Names = Collection[str] | None
Dates = Collection[datetime] | None
_PAST_RUN = "past-run"


def _series_of(dag_id: str | None) -> "Series | None":
    if not runtime.running_task():  # a file is parsed before there is any run
        return None
    ti = running_ti()
    ti.has_queried = True
    return ti.deployment.planner.series.get(dag_id or "")


def _simulated_runs(dag_id: str | None) -> "list[DagRun]":
    """The runs of that DAG, or with None of all DAGs, that have been created so far."""
    series = _series_of(dag_id)
    if dag_id is None and runtime.running_task():
        return running_ti().deployment.planner.all
    return series.runs if series else []


def run_dated(dag_id: str, date: datetime) -> "DagRun | None":
    """The DAG's run with that logical date, if it exists by now. An old one marks the task as assumed."""
    series = _series_of(dag_id)
    if series is None or running_ti().run.is_detached:
        return None
    run = running_ti().deployment.planner.seek(series, date)
    if run and run.is_detached and _PAST_RUN not in running_ti().notes:
        message = Message(
            "An earlier run of {dag} is not simulated. It is on that DAG's schedule, so it is taken to have"
            " succeeded.",
            dag=dag_id,
        )
        notes.note("assumed", _PAST_RUN, message)
    return run


def _dates_implied(series: "Series", run_ids: Names) -> list[datetime]:
    """The logical dates of the scheduled runs with those ids; with no ids, that of the latest run due."""
    deployment = running_ti().deployment
    calendar = series.calendar
    if calendar is None:
        return []
    plans = []
    if not run_ids and series is not running_ti().run.series:
        plans.append(calendar.last_due_before(deployment.date_at(deployment.clock.now)))
    for run_id in run_ids or ():
        with suppress(ValueError):
            moment = datetime.fromisoformat(str(run_id).removeprefix("scheduled__")).astimezone(UTC)
            named = (calendar.dated(moment), calendar.first_due_from(moment))
            plans += [plan for plan in named if plan and series.run_id(plan) == run_id]
    return [plan.logical_date for plan in plans if plan and plan.logical_date]


def runs_of(dag_id: str | None, logical_dates: Dates = None, run_ids: Names = None) -> "list[DagRun]":
    """The runs of that DAG, or with None of all DAGs, oldest first. An empty filter matches every run.

    Of the runs that are not simulated, it gives those that a filter names, or else another DAG's latest.
    """
    runs = dict.fromkeys(_simulated_runs(dag_id))
    if dag_id and (series := _series_of(dag_id)):
        dates = logical_dates or _dates_implied(series, run_ids)
        runs |= dict.fromkeys(filter(None, (run_dated(dag_id, date) for date in dates)))
    wanted = [
        run
        for run in runs
        if (not logical_dates or run.logical_date in logical_dates) and (not run_ids or run.run_id in run_ids)
    ]
    return sorted(wanted, key=lambda run: run.timestamp)


def run_with_id(dag_id: str, run_id: str) -> "DagRun | None":
    """That run of that DAG; None if it does not exist yet."""
    series = _series_of(dag_id)
    if series and run_id in series.by_id:
        return series.by_id[run_id]
    return next(iter(runs_of(dag_id, run_ids=[run_id])), None)


def runs_before(dag_id: str, date: datetime | None) -> "list[DagRun]":
    """The DAG's simulated runs with a logical date before `date`, latest first."""
    earlier = [
        run for run in _simulated_runs(dag_id) if date and run.logical_date and run.logical_date < date
    ]
    return sorted(earlier, key=lambda run: run.timestamp, reverse=True)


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

    If the real class has it, the error is `NotKnown`, so that the learner does not look for a typing
    mistake. Otherwise it is AttributeError. The last two arguments list the real names, separated by spaces.
    """
    real = in_airflow_2 if runtime.release().tasks_use_database else in_airflow_3
    if name in real.split() and asks_outright(sys._getframe(2)):
        stop_at(f"{owner}.{name}")
    raise AttributeError(f"{owner!r} object has no attribute {name!r}")
