"""A task's state changes only as the table of transitions allows."""

import pytest

from deferlab import DAG, START, EmptyOperator
from deferlab.engine.deployment import Deployment
from deferlab.engine.schedules.timetable import manual_run
from deferlab.engine.settings import Settings
from deferlab.engine.transitions import SCHEDULER, WORKER
from deferlab.sdk.states import NONE, QUEUED, RUNNING, SCHEDULED


def task_instance():
    """A task in the state `none`, in a deployment whose clock has not started."""
    with DAG("d") as dag:
        EmptyOperator(task_id="t")
    return Deployment([dag], Settings()).planner.create(dag, manual_run(START)).tis["t"]


@pytest.mark.parametrize(
    ("state", "actor"), [(RUNNING, WORKER), (SCHEDULED, WORKER)], ids=["no such change", "wrong actor"]
)
def test_a_change_that_is_not_in_the_table_is_refused_and_leaves_no_trace(state, actor):
    ti = task_instance()
    recorded = list(ti.deployment.events)
    with pytest.raises(AssertionError, match=f"The {actor} may not move t from none to {state}"):
        ti.move(state, actor)
    assert (ti.state, ti.deployment.events) == (NONE, recorded)


def test_a_legal_change_depends_on_the_state_before():
    ti = task_instance()
    ti.move(SCHEDULED, SCHEDULER)
    ti.move(QUEUED, SCHEDULER)
    ti.move(RUNNING, WORKER)
    with pytest.raises(AssertionError, match="from running to queued"):
        ti.move(QUEUED, SCHEDULER)
