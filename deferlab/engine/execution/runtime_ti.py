"""``context["ti"]``: one process's view of its task instance."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

from deferlab import events
from deferlab.engine.execution import serialization, xcom_pull
from deferlab.engine.execution.late_skips import skip_when_noticed
from deferlab.engine.execution.queries import (
    ApiQueries,
    previous_run,
    refuse_missing_attribute,
    run_with_id,
    runs_before,
)
from deferlab.engine.task_instance import TaskInstance
from deferlab.engine.transitions import WORKER
from deferlab.machine import notes
from deferlab.machine.clock import TICKS
from deferlab.machine.isolation.plaindata import Shared
from deferlab.sdk import runtime
from deferlab.sdk.definitions.arguments import old_spelling
from deferlab.sdk.definitions.placeholders import HasColumns
from deferlab.sdk.definitions.sequences import UNSET
from deferlab.sdk.definitions.xcom_arg import RETURN_VALUE
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.states import FAILED, NONE, RUNNING, SKIPPED, SUCCESS, TaskInstanceState

if TYPE_CHECKING:
    from deferlab.engine.execution.runtime_dag_run import RuntimeDagRun


# What the real class has in Airflow 3 and in Airflow 2, and this one lacks.
_ONLY_REAL_3 = """axcom_pull axcom_push bundle_instance dag_version_id get_dag get_task_breadcrumbs id
render_templates update_dagrun_note"""
_ONLY_REAL_2 = """are_dependencies_met are_dependents_done clear_xcom_data dag_model error
get_previous_execution_date get_previous_start_date handle_failure is_eligible_to_retry job_id key log
next_kwargs next_method next_retry_datetime next_try_number note pid prev_attempted_tries
previous_start_date_success queued_dttm refresh_from_db render_templates run set_state trigger_id unixname"""
# The operator's attributes that Airflow 2 also has on ``ti``.
_OF_THE_TASK_IN_2 = {"pool", "pool_slots", "operator_name", "executor_config", "task_display_name"}


def note_airflow_2_only(spelling: str) -> None:
    """Under Airflow 3, note that the code uses `spelling`, and let it go on.

    :raises AttributeError: if the code asks with ``getattr`` or ``hasattr``, and so can do without it.
    """
    if not runtime.release().accepts_old_spellings:
        if (line := notes.here()) and re.search(r"\b(get|has)attr\(", line.source):  # written for both
            raise AttributeError(spelling)
        notes.add(old_spelling(spelling))


class RuntimeTaskInstance(ApiQueries, Shared, metaclass=HasColumns):
    """A view of a `TaskInstance` with Airflow's attributes, those of Airflow 2's model included."""

    hostname = "worker"
    rendered_map_index = None
    _ending: tuple[TaskInstanceState, datetime] | None = None

    def __init__(self, row: TaskInstance, task: BaseOperator) -> None:
        self._row = row
        self.task = task
        self.dag_id = row.run.dag_id
        self.task_id = task.task_id
        self.map_index = row.map_index
        self.is_mapped = task.mapping is not None
        self.run_id = row.run.run_id
        self.try_number = row.try_number
        self.max_tries = row.max_tries
        self.queue = task.queue

    @property
    def state(self) -> str:
        """The task's state at this moment."""
        return self._ending[0] if self._ending else self._row.state

    def current_state(self, session: object = None) -> str | None:
        """Airflow 2's way to ask the database for the state."""
        note_airflow_2_only("ti.current_state()")
        return None if self._row.state is NONE else self._row.state

    def note_ending(self, state: TaskInstanceState) -> None:
        """The try has ended so. Its callbacks see that, although the database may not have it yet."""
        deployment = self._row.deployment
        self._ending = (state, deployment.date_at(deployment.clock.now))

    @property
    def start_date(self) -> datetime:
        """When `execute` was last called. A reschedule changes it, and a deferral does not."""
        return self._row.deployment.date_at(self._row.try_started_at or 0)

    @property
    def end_date(self) -> datetime | None:
        """When the task last changed state; None while it is running."""
        if self._ending:
            return self._ending[1]
        if self.state == "running":
            return None
        deployment = self._row.deployment
        last_change = next(
            ticks
            for ticks, task, kind, _, _ in reversed(deployment.events)
            if task == self._row.index and kind == events.STATE
        )
        return deployment.date_at(last_change / TICKS)

    def _seconds_taken(self) -> float | None:
        ended = self.end_date
        return (ended - self.start_date).total_seconds() if ended else None

    @property
    def duration(self) -> float | None:
        """The seconds from `start_date` to `end_date`; None while it is running. Airflow 2 only."""
        note_airflow_2_only("ti.duration")
        return self._seconds_taken()

    @property
    def logical_date(self) -> datetime | None:
        """The logical date of its run. Airflow 2 only."""
        note_airflow_2_only("ti.logical_date")
        return self._row.run.logical_date

    @property
    def execution_date(self) -> datetime | None:
        """The older name for `logical_date`. Airflow 2 only."""
        note_airflow_2_only("ti.execution_date")
        return self._row.run.logical_date

    def get_dagrun(self) -> "RuntimeDagRun":
        """The same as ``context["dag_run"]``. Airflow 2 only."""
        note_airflow_2_only("ti.get_dagrun()")
        return self._row.run.for_tasks

    @property
    def expanded_ti_count(self) -> int | None:
        """How many instances its task has; None if it is not mapped."""
        expansion = self._row.run.expansion
        return expansion.count(self.task_id) if expansion and self.map_index >= 0 else None

    @property
    def reschedule_count(self) -> int:
        """How often the present try has been rescheduled."""
        return self._row.reschedule_count

    @property
    def log_url(self) -> str:
        """Where a local Airflow would show the task. Alerts often quote this; nothing is served there."""
        return f"http://localhost:8080/dags/{self.dag_id}/runs/{self.run_id}/tasks/{self.task_id}"

    mark_success_url = log_url

    def get_template_context(self) -> Context:
        """The context of the running execution, or a new one outside a worker."""
        from deferlab.engine.execution.context import build_context  # which imports this module

        return runtime.CONTEXT.get() or build_context(self._row, self.task)

    def get_previous_dagrun(self, state: str | None = None) -> "RuntimeDagRun | None":
        """The latest earlier run of its DAG, in `state` if one is given; None if there is none."""
        return previous_run(self._row.run, state)

    def get_previous_ti(
        self, state: str | None = None, logical_date: datetime | None = None, map_index: int = -1
    ) -> "RuntimeTaskInstance | None":
        """The same task in the latest earlier run that matches `state`; None if there is none."""
        for run in runs_before(self.dag_id, logical_date or self._row.run.logical_date):
            rows = run.instances_of(self.task_id)
            # Airflow 2 takes the map index from this instance, and Airflow 3 from the argument.
            wanted = self.map_index if runtime.release().tasks_use_database else map_index
            if (row := next((each for each in rows if each.map_index == wanted), None)) is None:
                continue
            # Airflow 2 looks at the state of the run, and Airflow 3 at that of the task.
            if state in (None, run.state if runtime.release().tasks_use_database else row.state):
                return _EarlierTaskInstance(row, row.task)
        return None

    @property
    def previous_ti(self) -> "RuntimeTaskInstance | None":
        """The same task in the run before. Airflow 2 only."""
        note_airflow_2_only("ti.previous_ti")
        return self.get_previous_ti()

    @property
    def dag_run(self) -> "RuntimeDagRun":
        """The same as ``context["dag_run"]``. Airflow 2 only."""
        note_airflow_2_only("ti.dag_run")
        return self._row.run.for_tasks

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name in _OF_THE_TASK_IN_2 or name == "operator":
                note_airflow_2_only(f"ti.{name}")
                return getattr(self.task or self._row.task, "task_type" if name == "operator" else name)
            return refuse_missing_attribute(
                "TaskInstance", name, in_airflow_3=_ONLY_REAL_3, in_airflow_2=_ONLY_REAL_2
            )

    def get_first_reschedule_date(self, context: Context) -> datetime | None:
        """When the task was first rescheduled, which its `timeout` counts from; None if it has not been."""
        first = self._row.first_reschedule_at
        return None if first is None else self._row.deployment.date_at(first)

    def xcom_push(self, key: str, value: Any) -> None:
        """Store a copy of `value` for other tasks. Raises if Airflow could not serialize it."""
        self._row.xcoms[key] = serialization.store_xcom(value, self._row.deployment.release)

    def xcom_pull(
        self,
        task_ids: str | Iterable[str] | None = None,
        dag_id: str | None = None,
        key: str = RETURN_VALUE,
        include_prior_dates: bool = False,
        *,
        map_indexes: int | Iterable[int] | None = UNSET,
        default: Any = None,
        run_id: str | None = None,
    ) -> Any:
        """The XCom `key` of one task, or those of several tasks or of a mapped task's instances.

        With no `task_ids`, Airflow 3 reads this task's own, and Airflow 2 that of any task in the run. In a
        list, Airflow 3 gives None for a missing value, and Airflow 2 leaves it out.
        """
        deployment = self._row.deployment
        if include_prior_dates:
            notes.refuse("xcom_pull(include_prior_dates=True)")
        wanted = (dag_id or self.dag_id, run_id or self.run_id)
        run = self._row.run if wanted == (self.dag_id, self.run_id) else run_with_id(*wanted)
        if deployment.release.xcom_pull_defaults_to_own_task:
            return xcom_pull.from_api(
                run, self.task_id if task_ids is None else task_ids, key, map_indexes, default
            )
        return xcom_pull.from_database(run, task_ids, key, map_indexes, default)

    def _pull_argument(self, source: BaseOperator, key: str, *, lazily: bool = False) -> Any:
        """What an `XComArg` resolves to."""
        return xcom_pull.as_argument(self._row, source, key, lazily=lazily)

    def skip(self, task_ids: Iterable[str], *, by_branch: bool = False) -> None:
        """Skip other tasks of this run, as a branch does. That includes those which are already waiting."""
        spares_some = self._row.deployment.release.skipping_spares_some_states
        untouched = (SKIPPED, RUNNING, SUCCESS, FAILED) if spares_some else (SKIPPED,)
        row = self._row
        expansion = row.run.expansion
        for name in task_ids:
            if name in row.run.left_out:
                continue
            for other in (
                expansion.to_skip(row, name, by_branch=by_branch) if expansion else [row.run.tis[name]]
            ):
                if row.map_index < 0 and name in row.task.downstream_task_ids:
                    other.skipped_by = row
                if other.state not in untouched:
                    other.set_state_externally(SKIPPED, WORKER)
                elif other.state is RUNNING and other.skipped_by is row:
                    skip_when_noticed(other)

    def __repr__(self) -> str:
        return f"<TaskInstance: {self.dag_id}.{self.task_id} {self.run_id}>"


class _EarlierTaskInstance(RuntimeTaskInstance):
    """What `get_previous_ti` gives, which in Airflow 3 has two fields that ``ti`` itself lacks."""

    logical_date = property(lambda self: self._row.run.logical_date)
    duration = property(RuntimeTaskInstance._seconds_taken)
