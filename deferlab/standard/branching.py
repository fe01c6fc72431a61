"""Operators that choose which tasks run, and the one that does nothing."""

from collections.abc import Iterable
from typing import Any

from deferlab.engine.execution.runtime_ti import RuntimeTaskInstance, note_airflow_2_only
from deferlab.engine.execution.task_log import running_ti
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions import timezone
from deferlab.sdk.exceptions import AirflowException, DownstreamTasksSkipped
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.world.deployment import current_deployment

_DECISION_KEY = "skipmixin_key"  # the XCom in which Airflow keeps what a branch chose


class EmptyOperator(BaseOperator):
    """A task that does nothing, to join or group others.

    The scheduler marks it as succeeded without a worker, unless it has a callback to run.

    :param kwargs: those of `BaseOperator`, such as `task_id` and `retries`.

    Example::

        from deferlab import DAG, EmptyOperator, simulate

        with DAG("demo") as demo:
            EmptyOperator(task_id="start") >> EmptyOperator(task_id="end")
        print(simulate(demo)["end"].launches)  # 0
    """

    inherits_from_empty_operator = True

    def execute(self, context: Context) -> None:
        """Reached only when a callback needs a worker."""


def _skip(ti: Any, tasks: Iterable[BaseOperator]) -> None:
    if task_ids := [task.task_id for task in tasks]:
        ti.xcom_push(_DECISION_KEY, {"skipped": task_ids})
        _set_skipped(ti, task_ids)


def _set_skipped(ti: Any, task_ids: list[str], *, by_branch: bool = False) -> None:
    if task_ids:
        ti.task.log.info("Skipping tasks %s", task_ids)
        ti.skip(task_ids, by_branch=by_branch)
        if runtime.release().skipping_ends_execution and ti.map_index < 0:
            raise DownstreamTasksSkipped


def _skip_as_airflow_2(
    dag_run: Any, execution_date: Any, tasks: Iterable[BaseOperator], map_index: int = -1
) -> None:
    note_airflow_2_only("skip(dag_run, execution_date, tasks)")
    row = running_ti()  # a hook may call this, and has no current context
    ti = RuntimeTaskInstance(row, row.task)
    if task_ids := [task.task_id for task in tasks]:
        ti.xcom_push(_DECISION_KEY, {"skipped": task_ids})
        ti.skip(task_ids)


class SkipMixin:
    """Lets an operator skip tasks that are downstream of it."""

    def skip(self, *args: Any, **kwargs: Any) -> None:
        """``skip(ti, tasks)``, or Airflow 2's ``skip(dag_run, execution_date, tasks)``."""
        (_skip_as_airflow_2 if len(args) + len(kwargs) > 2 else _skip)(*args, **kwargs)

    def _skip_what_follows(self, ti: Any, *, everything: bool) -> None:
        tasks = ti.task.get_flat_relatives() if everything else ti.task.downstream_list
        _skip(ti, [task for task in tasks if not task.is_teardown])

    def do_branch(self, context: Context, branches_to_execute: str | Iterable[str] | None) -> Any:
        """Follow the branches named and skip the others. Returns `branches_to_execute`."""
        context["task"].log.info("Branch into %s", branches_to_execute)
        self.skip_all_except(context["ti"], branches_to_execute)
        return branches_to_execute

    def skip_all_except(self, ti: Any, branch_task_ids: str | Iterable[str] | None) -> None:
        """Skip each task directly downstream, unless it is chosen or is downstream of one that is.

        :param branch_task_ids: ids of tasks or task groups; None chooses nothing.
        :raises AirflowException: if the DAG has no such id.
        """
        dag = ti.task.dag
        choice = branch_task_ids
        followed: set[str] = set()
        for name in choice if isinstance(choice, Iterable) and not isinstance(choice, str) else [choice]:
            if name in dag.task_group_dict:
                chosen = dag.task_group_dict[name].roots
            elif name in dag.task_dict:
                chosen = [dag.task_dict[name]]
            elif choice is None:
                break
            else:
                raise AirflowException(Message("The branch chose {name!r}, which is no task id.", name=name))
            for task in chosen:
                followed |= {task.task_id, *task.get_flat_relative_ids()}
        if children := sorted(ti.task.downstream_task_ids):
            ti.xcom_push(_DECISION_KEY, {"followed": [name for name in children if name in followed]})
            _set_skipped(ti, [name for name in children if name not in followed], by_branch=True)


class SkipsInAirflow2:
    """Gives a stock sensor the methods of `SkipMixin`, which every sensor has in Airflow 2.

    It does not inherit from `SkipMixin`, so a user's subclass can list that before or after the sensor.
    """

    def skip(self, *args: Any, **kwargs: Any) -> None:
        """`SkipMixin.skip`, noted as something that only Airflow 2 allows here."""
        self.__as_mixin("skip").skip(*args, **kwargs)

    def skip_all_except(self, ti: Any, branch_task_ids: str | Iterable[str] | None) -> None:
        """`SkipMixin.skip_all_except`, noted as something that only Airflow 2 allows here."""
        self.__as_mixin("skip_all_except").skip_all_except(ti, branch_task_ids)

    def __as_mixin(self, method: str) -> SkipMixin:
        if not isinstance(self, SkipMixin):
            note_airflow_2_only(f"BaseSensorOperator.{method}")
        return SkipMixin()


class BaseBranchOperator(BaseOperator, SkipMixin):
    """The base of an operator that chooses which tasks run next. Override `choose_branch`."""

    def choose_branch(self, context: Context) -> str | Iterable[str] | None:
        """The ids of the tasks or task groups to follow; None to follow nothing."""
        raise NotImplementedError

    def execute(self, context: Context) -> Any:
        """Choose, and skip the branches not chosen."""
        return self.do_branch(context, self.choose_branch(context))


class LatestOnlyOperator(BaseBranchOperator):
    """Skip the tasks directly downstream in a scheduled run, if the schedule's next run is already due.

    Use it for work that a backlog of old runs should not repeat. A manual run skips nothing.

    :param kwargs: those of `BaseOperator`, such as `task_id` and `retries`.

    Example::

        from datetime import datetime
        from deferlab import DAG, EmptyOperator, LatestOnlyOperator, simulate

        with DAG("demo", schedule="@daily", start_date=datetime(2025, 12, 30), catchup=True) as demo:
            LatestOnlyOperator(task_id="latest") >> EmptyOperator(task_id="publish")
        run = simulate(demo, backlog=True)  # it is 1 January 2026, and the first run is that of 30 December
        print([each["publish"].state.value for each in run.runs])  # ['skipped', 'skipped', 'success']
    """

    def choose_branch(self, context: Context) -> list[str]:
        """Every task directly downstream, or none if a later run is due."""
        run = context["dag_run"]
        schedule = current_deployment().planner.series[self.dag_id].timetable.schedule
        if run.run_type == "scheduled" and schedule and timezone.utcnow() > schedule.after(run.run_after):
            self.log.info("Not latest execution, skipping downstream.")
            return []
        return sorted(self.downstream_task_ids)
