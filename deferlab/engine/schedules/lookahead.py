"""Work out which runs the sensors will seek, before the clock starts.

A sensor asks for a run only when it pokes. By then that run may have been due for hours, and it would be too
late to simulate it.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any

from deferlab.engine.execution.context import build_context
from deferlab.engine.schedules.planner import Series
from deferlab.engine.schedules.timetable import RunPlan
from deferlab.machine.clock import Process, Shutdown
from deferlab.machine.isolation.plaindata import is_users
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import CONTEXT

if TYPE_CHECKING:
    from deferlab.engine.deployment import Deployment

# A sought run is simulated if it is due less than this long before the run that depends on it.
RECENT = timedelta(days=1)
_MOST_RUNS_OF_A_DAG = 100  # any more that are recent are taken as succeeded, like old ones


def external_sensors(dag: DAG) -> list[Any]:
    """The DAG's tasks that seek runs by logical date: ExternalTaskSensor and its subclasses."""
    return [task for task in dag.task_dict.values() if hasattr(type(task), "_get_dttm_filter")]


def runs_sought_at_first(deployment: "Deployment") -> dict[tuple[Series, RunPlan], None]:
    """The recent runs that each DAG's first runs depend on, directly or through other DAGs."""
    planner = deployment.planner
    sensors = {series: external_sensors(series.dag) for series in planner.series.values()}
    found: dict[tuple[Series, RunPlan], None] = {}
    counts = dict.fromkeys(sensors, 0)
    todo = deque(
        (series, plan, plan.run_after)
        for series in sensors
        if sensors[series]
        for plan in _first_runs(deployment, series)
    )
    while todo:
        series, plan, needed_at = todo.popleft()
        for sensor in sensors[series]:
            dag_id, dates = sought_by(deployment, sensor, plan) or ("", [])
            other = planner.series.get(dag_id)
            if other is None or other is series:
                continue
            # The latest first, in case there are too many.
            for sought in sorted(filter(None, map(other.unplanned_run, dates)), reverse=True):
                is_recent = abs(needed_at - sought.run_after) < RECENT
                if is_recent and (other, sought) not in found and counts[other] < _MOST_RUNS_OF_A_DAG:
                    found[other, sought] = None
                    counts[other] += 1
                    todo.append((other, sought, needed_at))
    return found


def _first_runs(deployment: "Deployment", series: Series) -> Iterable[RunPlan]:
    """Its one run; or with `until`, those that are early enough to depend on a run before the start."""
    until = deployment.settings.until
    first = series.first_plan
    if first is None or (until and deployment.seconds_to(first.run_after) >= until):
        return []
    if not (until and series.calendar):
        return [first]
    end = deployment.date_at(min(until, RECENT.total_seconds()))
    plans: Iterator[RunPlan] = series.calendar.due_from(deployment.settings.start)
    return islice(takewhile(lambda plan: plan.run_after < end, plans), _MOST_RUNS_OF_A_DAG)


def has_fixed_offset(sensor: Any) -> bool:
    """Whether `execution_delta` alone decides which run it seeks, so that no code has to be run."""
    owners = (kind for kind in type(sensor).__mro__ if is_users(kind))
    overrides = any(
        callable(value) and name != "__init__" for kind in owners for name, value in vars(kind).items()
    )
    is_delta = isinstance(sensor.execution_delta, timedelta | None)
    return is_delta and not (overrides or sensor.execution_date_fn or sensor.mapping)


def sought_by(deployment: "Deployment", sensor: Any, plan: RunPlan) -> tuple[str, list[datetime]] | None:
    """The DAG and the logical dates that the sensor would seek in that run. Call it before the clock starts.

    None if that cannot be known in advance: its code fails, waits, or asks about other runs.
    """
    if plan.logical_date is None or sensor.mapping:
        return None
    if has_fixed_offset(sensor) and "{" not in str(sensor.external_dag_id):
        return sensor.external_dag_id, [plan.logical_date - (sensor.execution_delta or timedelta())]
    return _ask_in_a_process(deployment, sensor, plan)


def _ask_in_a_process(
    deployment: "Deployment", sensor: BaseOperator, plan: RunPlan
) -> tuple[str, list[datetime]] | None:
    """Run the sensor's own code as a worker would, in memory of its own and with no trace in the record."""
    ti = deployment.planner.series[sensor.dag_id].detached_run(plan).instance_of(sensor)
    task: Any
    task, memory = deployment.fresh_objects.new_operator(ti)
    answers = []

    def ask() -> None:
        try:
            context = build_context(ti, task)
            CONTEXT.set(context)
            task.render_template_fields(context)
            answers.append((str(task.external_dag_id), list(task._get_dttm_filter(context))))
        except Shutdown:
            raise
        except BaseException:  # the task will meet the same error, and report it
            return

    deployment.clock.run_at_once(Process(deployment.clock, ask, ti.worker_log, memory))
    return answers[0] if answers and not (ti.has_queried or ti.forbidden_error) else None
