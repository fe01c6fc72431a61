"""Where the clock starts, if DAGs have a `start_date` that is still to come."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from deferlab.engine.schedules.lookahead import external_sensors
from deferlab.engine.schedules.timetable import first_useful_date, plain_utc
from deferlab.sdk.dag import DAG

_HISTORY = timedelta(weeks=5)  # enough for a monthly DAG that waits for a daily one


def start_for(dags: Sequence[DAG], start: datetime, *, is_given: bool) -> datetime:
    """`start`, or a later time at which the DAGs have runs.

    A start that the user has given is moved only if no DAG has begun by then. The default is moved until all
    have, and until those that a sensor looks back on have a past: their first night is not a typical one.
    """
    dates = {dag.dag_id: plain_utc(first_useful_date(dag) or start) for dag in dags}
    if is_given:
        return max(start, min(dates.values(), default=start))
    schedules = {dag.dag_id: dag.schedule for dag in dags}
    needed = [start, *dates.values()]
    for dag in dags:
        for sensor in external_sensors(dag):
            other = str(sensor.external_dag_id)
            if not (dag.schedule and schedules.get(other) and dates[other] > start):
                continue
            if sensor.execution_delta or sensor.execution_date_fn or dag.schedule != schedules[other]:
                needed.append(dates[other] + _HISTORY)
    return max(needed)
