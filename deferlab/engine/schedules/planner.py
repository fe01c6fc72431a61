"""Create each DAG's runs when its timetable says so.

The deployment has been running for a long time, so a DAG's run is the first that is due at or after the
start. Its other runs exist too, for a sensor that seeks them.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from deferlab.engine.dag_run import DagRun
from deferlab.engine.execution.param_checks import check_run_params
from deferlab.engine.mapping.plan import MappingPlan, expands
from deferlab.engine.schedules.calendar import RunCalendar
from deferlab.engine.schedules.detached import DetachedRun
from deferlab.engine.schedules.priorities import priorities
from deferlab.engine.schedules.setup_scopes import SetupScopes, has_setup_or_teardown
from deferlab.engine.schedules.timetable import RunPlan, Timetable, only_triggered
from deferlab.machine.limits import Overrun
from deferlab.machine.owner import Note
from deferlab.messages import Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.params import ParamValidationError

if TYPE_CHECKING:
    from deferlab.engine.deployment import Deployment

_NEW_FOR = timedelta(days=31)  # after its start_date, a DAG with catchup=True may still have a backlog


class Series:
    """The runs of one DAG, and what they all share: its timetable and the priorities of its tasks."""

    def __init__(self, deployment: "Deployment", dag: DAG, position: int) -> None:
        release = deployment.release
        self._deployment = deployment
        self.dag = dag
        self.timetable = Timetable(dag, release, position)
        start = deployment.settings.start
        self.calendar = RunCalendar(self.timetable, start) if self.timetable.schedule else None
        self.is_new = self._is_new()
        self.priorities = priorities(dag)
        self.setup_scopes = SetupScopes(dag, release) if has_setup_or_teardown(dag) else None
        self.mapping_plan = MappingPlan(dag) if any(map(expands, dag.tasks)) else None
        self.runs: list[DagRun] = []
        self.by_date: dict[Any, DagRun] = {}
        self.by_id: dict[str, DagRun] = {}
        self.last_dated: DagRun | None = None  # the latest run that has a logical date
        self.last_plan: RunPlan | None = None
        self.planning = False  # whether the run of `last_plan` has yet to be created
        self.first_plan: RunPlan | None = None
        self.sought: set[datetime | None] = set()  # the dates of the runs that are planned for sensors
        self.past: dict[datetime | None, DetachedRun] = {}  # the runs that are taken as succeeded

    def _is_new(self) -> bool:
        """Whether the DAG is unpaused at the start, so that it has no past and may have a backlog."""
        settings = self._deployment.settings
        if settings.backlog is not None:
            return settings.backlog
        earliest = self.timetable.bounds.earliest
        return bool(
            settings.until and self.dag.catchup and earliest and settings.start - earliest <= _NEW_FOR
        )

    def run_id(self, plan: RunPlan) -> str:
        """The id of a run that the scheduler creates."""
        named_after = plan.logical_date if self._deployment.release.runs_are_known_by_logical_date else None
        key = f"__{plan.partition.key}" if plan.partition else ""  # Airflow adds random letters too
        return f"{plan.run_type}__{(named_after or plan.run_after).isoformat()}{key}"

    def detached_run(self, plan: RunPlan) -> DetachedRun:
        """That run, outside the simulation."""
        return DetachedRun(
            self._deployment, self, plan, self.run_id(plan), dict(self._deployment.settings.conf)
        )

    def unplanned_run(self, date: object) -> RunPlan | None:
        """The schedule's run with that logical date, if only a sensor's asking would bring it about."""
        if not (self.calendar and isinstance(date, datetime) and date.tzinfo):
            return None
        plan = self.calendar.dated(date)
        if plan is None or plan == self.first_plan or plan.logical_date in self.sought:
            return None
        settings = self._deployment.settings
        if self.is_new and plan.run_after <= settings.start:  # the backlog has it, or nothing does
            return None
        return None if settings.until and plan.run_after >= settings.start else plan


class Planner:
    """Creates the DAG runs, as Airflow's scheduler does from each DAG's timetable."""

    def __init__(self, deployment: "Deployment") -> None:
        self._deployment = deployment
        self._clock = deployment.clock
        self.all: list[DagRun] = []  # the runs of every DAG, in the order of their creation
        self._only_triggered = only_triggered(deployment.dags)
        self.series = {
            dag.dag_id: Series(deployment, dag, position)
            for position, dag in enumerate(deployment.dags.values())
        }
        self.lacking_params: dict[str, ParamValidationError] = {}  # by the id of a DAG that gets no run
        for series in self.series.values():
            series.first_plan = self._first_plan(series)

    def _first_plan(self, series: Series) -> RunPlan | None:
        start = self._deployment.settings.start
        if not (self._runs_by_itself(series) and self._has_its_params(series)):
            return None
        if series.calendar and not series.is_new:
            return series.calendar.first_due_from(start)
        return series.timetable.next_run(None, start)

    def _has_its_params(self, series: Series) -> bool:
        """False if a person would have to fill in a form to start the DAG. The other DAGs still run."""
        deployment = self._deployment
        try:
            check_run_params(series.dag, deployment.settings.conf, deployment.settings)
        except ParamValidationError as error:
            if series.timetable.schedule:  # Airflow does not import such a DAG
                raise
            self.lacking_params[series.dag.dag_id] = error
        return series.dag.dag_id not in self.lacking_params

    def _runs_by_itself(self, series: Series) -> bool:
        return not (series.dag.dag_id in self._only_triggered or series.timetable.waits_only_for_assets)

    def begin(self, sought: Iterable[tuple[Series, RunPlan]]) -> float:
        """Put each DAG's first run on the clock, with the `sought` runs, and give the time of the last.

        If one of those was due before the start, the clock begins there, at a negative time.
        """
        if self.lacking_params and not any(series.first_plan for series in self.series.values()):
            raise next(iter(self.lacking_params.values()))
        due = {(series, plan): self._deployment.seconds_to(plan.run_after) for series, plan in sought}
        self._clock.begin_at(min([0, *due.values()]))
        for series, plan in due:
            self._plan_sought(series, plan)
        return max([self.plan_next(series) or 0 for series in self.series.values()], default=0)

    def plan_next(self, series: Series) -> float | None:
        """Put the DAG's next run on the clock, and give its time; None if there is none to plan now.

        Unless the simulation has an `until`, a DAG gets one run, or else the runs of its backlog.
        """
        deployment = self._deployment
        until = deployment.settings.until
        last = series.last_plan
        if series.planning or not self._runs_by_itself(series):
            return None
        if last and until is None and not series.is_new:
            return None
        if last and deployment.run_queue.unfinished(series.dag.dag_id) >= series.dag.max_active_runs:
            return None
        plan = (
            series.timetable.next_run(last, deployment.date_at(self._clock.now))
            if last
            else series.first_plan
        )
        due = deployment.seconds_to(plan.run_after) if plan else 0
        when = max(self._clock.now, due, 0)
        if plan is None or (when >= until if until else last and due > 0):
            if not last:
                self._note_no_run(series, plan)
            return None
        series.planning = True
        series.last_plan = plan
        gate = deployment.assets.gates.get(series.dag.dag_id)  # its runs wait for assets too
        self._clock.call_at(when, partial(gate.hold if gate else partial(self.create_planned, series), plan))
        return when

    def _note_no_run(self, series: Series, plan: RunPlan | None) -> None:
        dag = series.dag
        message = Message("The schedule of {dag} gives no run in the simulated time.", dag=dag.dag_id)
        where = dag.defined_at
        if error := self.lacking_params.get(dag.dag_id):
            message = Message("{dag} has no run. {reason}", dag=dag.dag_id, reason=error.args[0])
            where = None  # the reason has it
        elif plan is None and (end := series.timetable.bounds.latest):
            message = Message(
                "{dag} has no run, because its end_date is {date}. To see one, give an earlier --start"
                " (start= in Python).",
                dag=dag.dag_id,
                date=end,
            )
        note = Note("warning", "no-run", message, where)
        if note not in self._deployment.notes:
            self._deployment.notes.append(note)

    def seek(self, series: Series, date: datetime) -> DagRun | None:
        """The DAG's run with that logical date, for a task that asks; None if it does not exist yet.

        If the schedule gives such a run and it is still to come, it is planned. If it was due earlier and is
        not being simulated, the answer is a `DetachedRun` that has succeeded.
        """
        if run := series.by_date.get(date) or series.past.get(date):
            return run
        plan = series.unplanned_run(date)
        if plan is None:
            return None
        if self._deployment.seconds_to(plan.run_after) >= self._clock.now:
            self._plan_sought(series, plan)
            return None
        if plan.logical_date not in series.past:
            series.past[plan.logical_date] = series.detached_run(plan)
        return series.past[plan.logical_date]

    def _plan_sought(self, series: Series, plan: RunPlan) -> None:
        def create() -> None:
            if plan.logical_date not in series.by_date:
                self.create(series.dag, plan).is_only_sought = True

        if series.dag.dag_id in self._deployment.assets.gates:
            return  # it would wait for assets too. Once it is due, it is taken as succeeded.
        series.sought.add(plan.logical_date)
        self._clock.call_at(self._deployment.seconds_to(plan.run_after), create)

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
        run_id = run_id or series.run_id(plan)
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
