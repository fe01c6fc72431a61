"""When the scheduler lets a task start."""

import time
from datetime import timedelta

import pytest

from deferlab import DAG, START, PythonOperator, World, simulate


def sleeps(task_id, seconds, **arguments):
    return PythonOperator(task_id=task_id, python_callable=lambda: time.sleep(seconds), **arguments)


def scheduled_at(task):
    return next(span.start for span in task.spans if span.state == "scheduled")


def test_the_scheduler_loops_only_once_in_a_second():
    with DAG("d") as dag:
        sleeps("early", 0) >> sleeps("after_early", 0)
        sleeps("late", 0.8) >> sleeps("after_late", 0)
    run = simulate(dag)
    assert run["late"].ended_at == 1  # just after that second's loop
    assert [scheduled_at(run[name]) for name in ("after_early", "after_late")] == [1, 2]


def test_a_task_waits_again_for_an_upstream_task_that_was_cleared():
    with DAG("d") as dag:
        [sleeps("cleared", 300), sleeps("other", 420)] >> sleeps("join", 0)
    run = simulate(dag, world=World().clear("cleared", at=360))
    assert round(scheduled_at(run["join"]) / 60) == 11


@pytest.mark.parametrize(
    ("option", "minutes"), [("depends_on_past", [0, 10]), ("wait_for_downstream", [0, 30])]
)
def test_a_task_can_wait_for_the_previous_run(option, minutes):
    with DAG("d", schedule="@daily", start_date=START - timedelta(days=1), catchup=True) as dag:
        sleeps("first", 600, **{option: True}) >> sleeps("second", 1200)
    runs = simulate(dag, until="2h").runs
    assert [round(scheduled_at(run["first"]) / 60) for run in runs] == minutes
