"""``context["dag_run"]``: what task code sees of its DAG run."""

from datetime import datetime
from enum import Enum
from typing import TYPE_CHECKING, Any

from deferlab.engine.assets.accessors import AssetEvent
from deferlab.engine.execution.queries import previous_run, refuse_missing_attribute, runs_of
from deferlab.engine.execution.runtime_ti import RuntimeTaskInstance, note_airflow_2_only
from deferlab.engine.schedules.timetable import plain_utc
from deferlab.machine.isolation.plaindata import Shared
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions.arguments import as_list
from deferlab.sdk.definitions.placeholders import HasColumns
from deferlab.sdk.states import DagRunType

if TYPE_CHECKING:
    from deferlab.engine.dag_run import DagRun

# What the real class has in Airflow 2, and this one lacks.
_ONLY_REAL_2 = """active_runs_of_dags dag_hash fetch_task_instance fetch_task_instances get_latest_runs
get_previous_scheduled_dagrun id queued_at refresh_from_db set_state task_instances update_state"""

# Airflow 3's tasks get a plain enum: it equals "manual", but is shown as "DagRunType.MANUAL".
_ApiRunType: Any = Enum("DagRunType", {each.name: each.value for each in DagRunType}, type=str)  # type: ignore[misc]
_ApiRunType.__qualname__ = "_ApiRunType"  # by which it is pickled


class RuntimeDagRun(Shared, metaclass=HasColumns):
    """A view of a `DagRun` with Airflow's attributes, those of Airflow 2's database model included."""

    clear_number = 0
    note = None
    triggering_user_name = None
    is_backfill = False

    def __init__(self, row: "DagRun") -> None:
        self._row = row
        self.dag = row.dag
        self.dag_id = row.dag_id
        self.run_id = row.run_id
        uses_database = row.deployment.release.tasks_use_database
        self.run_type = str(row.run_type) if uses_database else _ApiRunType(row.run_type)
        self.conf = row.conf
        self.partition_key = row.partition.key if row.partition else None
        self.partition_date = row.partition.date if row.partition else None
        # Unlike the dates in the context itself, these are not pendulum's.
        self.run_after = plain_utc(row.run_after)
        self.logical_date = row.logical_date and plain_utc(row.logical_date)
        self.data_interval_start = row.data_interval_start and plain_utc(row.data_interval_start)
        self.data_interval_end = row.data_interval_end and plain_utc(row.data_interval_end)

    @property
    def state(self) -> str:
        """The run's state at this moment."""
        return self._row.state

    @property
    def start_date(self) -> Any:
        """When the run began; None while it is first queued."""
        return None if self._row.started_at is None else self._row.deployment.date_at(self._row.started_at)

    @property
    def end_date(self) -> Any:
        """When the run ended; None until then."""
        return None if self._row.ended_at is None else self._row.deployment.date_at(self._row.ended_at)

    @property
    def execution_date(self) -> Any:
        """Airflow 2's name for `logical_date`."""
        note_airflow_2_only("dag_run.execution_date")
        return self.logical_date

    @property
    def external_trigger(self) -> bool:
        """Whether a person or a task started the run. Airflow 2 only."""
        note_airflow_2_only("dag_run.external_trigger")
        return self.run_type == "manual"

    @property
    def consumed_asset_events(self) -> list[AssetEvent]:
        """The asset events that started the run."""
        return [AssetEvent(event) for event in self._row.asset_events]

    @property
    def consumed_dataset_events(self) -> list[AssetEvent]:
        """Airflow 2's name for `consumed_asset_events`."""
        note_airflow_2_only("dag_run.consumed_dataset_events")
        return self.consumed_asset_events

    @staticmethod
    def find(
        dag_id: Any = None,
        run_id: Any = None,
        execution_date: Any = None,
        state: str | None = None,
        external_trigger: bool | None = None,
        no_backfills: bool = False,
        run_type: str | None = None,
        session: object = None,
        execution_start_date: datetime | None = None,
        execution_end_date: datetime | None = None,
    ) -> "list[RuntimeDagRun]":
        """The runs that match every filter given, oldest first. Raises RuntimeError in Airflow 3."""
        if not runtime.release().tasks_use_database:
            raise RuntimeError(Message("In Airflow 3 a task cannot query the database through dag_run."))
        dag_ids = as_list(dag_id)
        first = execution_start_date
        last = execution_end_date
        runs = [
            run
            for each in dict.fromkeys(dag_ids or [None])
            for run in runs_of(each, as_list(execution_date), as_list(run_id))
        ]
        return [
            run.for_tasks
            for run in sorted(runs, key=lambda run: run.timestamp)
            if state in (None, run.state)
            and run_type in (None, run.run_type)
            and external_trigger in (None, run.for_tasks.external_trigger)
            and (not first or run.timestamp >= first.timestamp())
            and (not last or run.timestamp <= last.timestamp())
        ]

    def get_state(self) -> str:
        """Airflow 2's other way to read `state`."""
        note_airflow_2_only("dag_run.get_state()")
        return self.state

    def get_dag(self) -> Any:
        """Airflow 2's other way to read `dag`."""
        note_airflow_2_only("dag_run.get_dag()")
        return self.dag

    def get_previous_dagrun(self, state: str | None = None) -> "RuntimeDagRun | None":
        """The latest earlier run, in `state` if one is given; None if there is none. Airflow 2 only."""
        note_airflow_2_only("dag_run.get_previous_dagrun()")
        return previous_run(self._row, state)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            return refuse_missing_attribute("DagRun", name, in_airflow_3="", in_airflow_2=_ONLY_REAL_2)

    def get_task_instances(self, state: Any = None) -> list[RuntimeTaskInstance]:
        """The run's task instances, or those in the given states. Raises AttributeError in Airflow 3."""
        if not self._row.deployment.release.tasks_use_database:
            raise AttributeError(Message("In Airflow 3 a task cannot query the database through dag_run."))
        states = [state] if isinstance(state, str) else state
        return [
            RuntimeTaskInstance(ti, ti.task)
            for ti in self._row.in_order()
            if not states or ti.state in states
        ]

    def get_task_instance(self, task_id: str, map_index: int = -1) -> RuntimeTaskInstance | None:
        """One of `get_task_instances`; None if the run has no such task."""
        return next(
            (ti for ti in self.get_task_instances() if (ti.task_id, ti.map_index) == (task_id, map_index)),
            None,
        )

    def __repr__(self) -> str:
        return f"<DagRun {self.dag_id} {self.run_id}>"
