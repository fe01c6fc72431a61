"""Airflow 2's `SubDagOperator`: a sensor that starts a run of an inner DAG, and waits for its end."""

from typing import Any

from deferlab.engine.dag_run import DagRun
from deferlab.engine.execution.task_log import running_ti
from deferlab.engine.schedules.timetable import RunPlan
from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.exceptions import AirflowException
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.states import FAILED, UPSTREAM_FAILED, DagRunState, DagRunType
from deferlab.world import interventions


class SubDagOperator(BaseSensorOperator):
    """Run `subdag` for this run's logical date. In poke mode it holds a slot that the inner tasks may need.

    :raises AirflowException: unless the inner DAG's id is ``<dag_id>.<task_id>``.
    """

    def __init__(
        self,
        *,
        subdag: DAG,
        conf: dict[str, Any] | None = None,
        propagate_skipped_state: object = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if propagate_skipped_state:
            notes.refuse("SubDagOperator(propagate_skipped_state=...)")
        wanted = f"{self.dag_id}.{kwargs['task_id']}"
        if subdag.dag_id != wanted:
            raise AirflowException(
                Message(
                    "{name}={value!r} is not valid: {reason}.",
                    name="subdag.dag_id",
                    value=subdag.dag_id,
                    reason=wanted,
                )
            )
        self.subdag = subdag
        self.conf = conf
        self.trigger_dag_id = wanted  # by which the planner knows that the DAG gets no run of its own
        subdag.schedule = None  # Airflow's scheduler passes over an inner DAG

    def pre_execute(self, context: Context) -> None:
        """Create the inner run. If an earlier try's has failed, clear its failed tasks."""
        super().pre_execute(context)
        outer = running_ti().run
        planner = outer.deployment.planner
        if self.trigger_dag_id not in planner.series:
            notes.refuse("SubDagOperator without its subdag")
        series = planner.series[self.trigger_dag_id]
        inner = series.by_date.get(outer.logical_date)
        if inner is None:
            now = outer.deployment.date_at(outer.deployment.clock.now)
            plan = RunPlan(
                DagRunType.SCHEDULED,
                outer.logical_date,
                now,
                outer.data_interval_end,
                outer.data_interval_start,
            )
            planner.create(series.dag, plan, series.run_id(plan), self.conf, outer)
        elif inner.state == DagRunState.FAILED:
            for ti in inner.tis.values():
                if ti.state in (FAILED, UPSTREAM_FAILED):
                    interventions.clear(ti)

    def _inner_run(self) -> DagRun:
        outer = running_ti().run
        return outer.deployment.planner.series[self.trigger_dag_id].by_date[outer.logical_date]

    def poke(self, context: Context) -> bool:
        """Whether the inner run has ended."""
        return self._inner_run().state in (DagRunState.SUCCESS, DagRunState.FAILED)

    def post_execute(self, context: Context, result: Any = None) -> None:
        """Fail unless the inner run has succeeded."""
        super().post_execute(context, result)
        if (state := self._inner_run().state) != DagRunState.SUCCESS:
            raise AirflowException(
                Message("The run of {dag} ended as {state}.", dag=self.trigger_dag_id, state=str(state))
            )
