"""Operators that choose which tasks run, and the one that does nothing."""

from collections.abc import Iterable
from typing import Any

from deferlab.engine.execution.runtime_ti import note_airflow_2_only
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions import timezone
from deferlab.sdk.exceptions import AirflowException, DownstreamTasksSkipped
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.world.deployment import current_deployment


class EmptyOperator(BaseOperator):
    inherits_from_empty_operator = True

    def execute(self, context: Context) -> None:
        """Reached only when a callback needs a worker."""


def _skip(ti: Any, tasks: Iterable[BaseOperator]) -> None:
    if task_ids := [task.task_id for task in tasks]:
        ti.task.log.info("Skipping tasks %s", task_ids)
        ti.skip(task_ids)
        if runtime.release().skipping_ends_execution:
            raise DownstreamTasksSkipped


def _skip_as_airflow_2(
    dag_run: Any, execution_date: Any, tasks: Iterable[BaseOperator], map_index: int = -1
) -> None:
    note_airflow_2_only("skip(dag_run, execution_date, tasks)")
    runtime.get_current_context()["ti"].skip([task.task_id for task in tasks])


class SkipMixin:
    def skip(self, *args: Any, **kwargs: Any) -> None:
        """``skip(ti, tasks)``, or Airflow 2's ``skip(dag_run, execution_date, tasks)``."""
        (_skip_as_airflow_2 if len(args) + len(kwargs) > 2 else _skip)(*args, **kwargs)

    def _skip_what_follows(self, ti: Any, *, everything: bool) -> None:
        _skip(ti, ti.task.get_flat_relatives() if everything else ti.task.downstream_list)

    def do_branch(self, context: Context, branches_to_execute: str | Iterable[str] | None) -> Any:
        context["task"].log.info("Branch into %s", branches_to_execute)
        self.skip_all_except(context["ti"], branches_to_execute)
        return branches_to_execute

    def skip_all_except(self, ti: Any, branch_task_ids: str | Iterable[str] | None) -> None:
        dag, choice = ti.task.dag, branch_task_ids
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
        _skip(ti, [task for task in ti.task.downstream_list if task.task_id not in followed])


class SkipsInAirflow2:
    """There every sensor is a SkipMixin. This is not one, so a subclass may add it on either side."""

    def skip(self, *args: Any, **kwargs: Any) -> None:
        self.__as_mixin("skip").skip(*args, **kwargs)

    def skip_all_except(self, ti: Any, branch_task_ids: str | Iterable[str] | None) -> None:
        self.__as_mixin("skip_all_except").skip_all_except(ti, branch_task_ids)

    def __as_mixin(self, method: str) -> SkipMixin:
        if not isinstance(self, SkipMixin):
            note_airflow_2_only(f"BaseSensorOperator.{method}")
        return SkipMixin()


class BaseBranchOperator(BaseOperator, SkipMixin):
    def choose_branch(self, context: Context) -> str | Iterable[str] | None:
        raise NotImplementedError

    def execute(self, context: Context) -> Any:
        return self.do_branch(context, self.choose_branch(context))


class LatestOnlyOperator(BaseBranchOperator):
    """Skips what follows it, unless this run is the schedule's latest or a manual one."""

    def choose_branch(self, context: Context) -> list[str]:
        run = context["dag_run"]
        schedule = current_deployment().planner.series[self.dag_id].timetable.schedule
        if run.run_type == "scheduled" and schedule and timezone.utcnow() > schedule.after(run.run_after):
            self.log.info("Not latest execution, skipping downstream.")
            return []
        return sorted(self.downstream_task_ids)
