"""Create each DAG's runs when its timetable says so."""

from functools import partial
from typing import TYPE_CHECKING, Any

from deferlab.engine.dag_run import DagRun
from deferlab.engine.execution.param_checks import check_run_params
from deferlab.engine.mapping.plan import MappingPlan, expands
from deferlab.engine.schedules.priorities import priorities
from deferlab.engine.schedules.setup_scopes import SetupScopes, has_setup_or_teardown
from deferlab.engine.schedules.timetable import RunPlan, Timetable, only_triggered
from deferlab.machine.limits import Overrun
from deferlab.machine.owner import Note
from deferlab.messages import Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.releases import Release

if TYPE_CHECKING:
    from deferlab.engine.deployment import Deployment


class Series:
    """The runs of one DAG, and what they all share: its timetable and the priorities of its tasks."""

    def __init__(self, dag: DAG, timetable: Timetable, release: Release) -> None:
        self.dag = dag
        self.timetable = timetable
        self.priorities = priorities(dag)
        self.setup_scopes = SetupScopes(dag, release) if has_setup_or_teardown(dag) else None
        self.mapping_plan = MappingPlan(dag) if any(map(expands, dag.tasks)) else None
        self.runs: list[DagRun] = []
        self.by_date: dict[Any, DagRun] = {}
        self.by_id: dict[str, DagRun] = {}
        self.last_dated: DagRun | None = None  # the latest run that has a logical date
        self.last_plan: RunPlan | None = None
        self.planning = False  # whether the run of `last_plan` has yet to be created


class Planner:
    """Creates the DAG runs, as Airflow's scheduler does from each DAG's timetable."""

    def __init__(self, deployment: "Deployment") -> None:
        self._deployment = deployment
        self._clock = deployment.clock
        self.all: list[DagRun] = []  # the runs of every DAG, in the order of their creation
        self._only_triggered = only_triggered(deployment.dags)
        self.series = {
            dag.dag_id: Series(dag, Timetable(dag, deployment.release, position), deployment.release)
            for position, dag in enumerate(deployment.dags.values())
        }

    def plan_next(self, series: Series) -> float | None:
        """Put the DAG's next run on the clock, and give its time; None if there is none to plan now.

        A DAG gets one run unless the simulation has an `until`.
        """
        deployment = self._deployment
        until = self._deployment.settings.until
        if series.dag.dag_id in self._only_triggered or series.timetable.waits_only_for_assets:
            return None
        if series.planning or (series.last_plan and until is None):
            return None
        if (
            series.last_plan
            and deployment.run_queue.unfinished(series.dag.dag_id) >= series.dag.max_active_runs
        ):
            return None
        plan = series.timetable.next_run(series.last_plan, deployment.date_at(self._clock.now))
        when = plan and max(self._clock.now, deployment.seconds_to(plan.run_after))
        if plan is None or when is None or (until is not None and when >= until):
            if not series.last_plan:
                message = Message(
                    "The schedule of {dag} gives no run in the simulated time.", dag=series.dag.dag_id
                )
                deployment.notes.append(Note("warning", "no-run", message, series.dag.defined_at))
            return None
        series.planning = True
        series.last_plan = plan
        gate = deployment.assets.gates.get(series.dag.dag_id)  # its runs wait for assets too
        self._clock.call_at(when, partial(gate.hold if gate else partial(self.create_planned, series), plan))
        return when

    def create_planned(self, series: Series, plan: RunPlan) -> DagRun | None:
        """Create the run that is due, unless a task has triggered that very run, and plan the next."""
        series.planning = False
        exists = plan.logical_date and plan.logical_date in series.by_date
        run = None if exists else self.create(series.dag, plan)
        self.plan_next(series)
        return run

    def create(
        self,
        dag: DAG,
        plan: RunPlan,
        run_id: str | None = None,
        conf: dict[str, Any] | None = None,
        parent: DagRun | None = None,
    ) -> DagRun:
        """Create a run now, and queue it. Only one that a task triggers has a `run_id`, `conf` and `parent`.

        :raises ParamValidationError: if the DAG's params are not valid with the run's conf.
        """
        deployment = self._deployment
        series = self.series[dag.dag_id]
        if run_id is None:  # no task triggered it
            conf = dict(deployment.settings.conf)
        check_run_params(dag, conf or {}, deployment.settings)
        named_after = plan.logical_date if deployment.release.runs_are_known_by_logical_date else None
        key = f"__{plan.partition.key}" if plan.partition else ""  # Airflow adds random letters too
        run_id = run_id or f"{plan.run_type}__{(named_after or plan.run_after).isoformat()}{key}"
        run = DagRun(deployment, series, plan, run_id, conf or {})
        run.trigger_depth = parent.trigger_depth + 1 if parent else 0
        if len(deployment.tis) > self._clock.limits.task_instances:
            self._clock.stop(Overrun("task_instances"))
        if run.logical_date:  # Airflow finds the previous run by that date, so one without it has no past
            if series.last_dated:
                run.previous = series.last_dated
                series.last_dated.next = run
            series.last_dated = run
        self.all.append(run)
        series.runs.append(run)
        series.by_date[run.logical_date] = run
        series.by_id.setdefault(run_id, run)
        deployment.run_queue.enqueue(run)
        return run
