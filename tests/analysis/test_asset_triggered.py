"""`why`, `compare`, `check` and the widgets, on runs that assets start."""

from datetime import timedelta

import pytest

import deferlab
from deferlab import (
    DAG,
    Asset,
    BaseSensorOperator,
    BashOperator,
    FileSensor,
    WaitSensor,
    World,
    check,
    compare,
    simulate,
)
from deferlab.messages import DeferlabError

A, B = Asset("a"), Asset("b")


def consumer(schedule=A, **options):
    with DAG("consumer", schedule=schedule, **options) as dag:
        WaitSensor(task_id="wait", time_to_wait=timedelta(hours=1))
    return dag


def test_why_names_the_events_still_to_come():
    run = simulate(consumer(A & B), world=World().asset_event("a", "10m").asset_event("b", "1h"))
    assert "scheduled on a & b" in str(run.why("wait", at="30m"))
    assert "Still to come: b (1h)." in str(run.why("wait", at="30m"))


def test_why_names_the_run_that_keeps_events_queued():
    run = simulate(consumer(max_active_runs=1), world=World().asset_event("a", 0).asset_event("a", "10m"))
    assert run.why(run.runs[1]["wait"], at="30m").codes == ["no-run-yet", "max-active-runs"]


class Counts(BaseSensorOperator):
    seen = 0

    def poke(self, context):
        self.seen += 1
        return self.seen > 2


@pytest.mark.parametrize("airflow", ["3.4", "2.11"])
def test_compare_matches_runs_whose_ids_differ_by_mode(airflow):
    with DAG("producer") as producer:
        FileSensor(task_id="file", filepath="/x", outlets=[A])
    with DAG("consumer", schedule=A) as dag:
        Counts(task_id="counts", timeout=600)
    result = compare(producer, dag, world=World().file_arrives("/x", "1h"), airflow=airflow)
    assert result["poke"].run.runs[1].run_id != result["reschedule"].run.runs[1].run_id
    assert "counts" in str(result["reschedule"].differences)


def test_compare_says_how_to_send_an_event():
    with pytest.raises(DeferlabError, match="--asset-event a=1h"):
        compare(consumer())


@pytest.mark.parametrize(
    ("template", "airflow", "rules"),
    [
        ("{{ ds }}", "3.4", {"crash"}),  # such a run has no logical date
        ("{{ ds }}", "2.11", set()),
        ("{{ triggering_asset_events.for_asset(name='a')[0].extra.rows }}", "3.4", set()),
    ],
)
def test_check_tries_the_tasks_in_a_run_that_assets_start(template, airflow, rules):
    with DAG("consumer", schedule=A & B) as dag:
        BashOperator(task_id="t", bash_command=f"echo {template}")
    assert check(dag, airflow=airflow).rules == rules


@pytest.mark.parametrize(
    "name", ["timeline", "cluster", "dag_graph", "three_modes", "state_machine", "stepper"]
)
def test_a_widget_with_no_run_says_how_to_send_an_event(name):
    assert "asset_event('a'" in repr(getattr(deferlab, name)(consumer()))


def test_the_timeline_marks_the_event():
    run = simulate(consumer(), world=World().asset_event("a", "10m"))
    assert "Asset event: a" in run.to_html()
    assert "[a] → consumer" in run.to_html()
    assert "Started by asset events: a (10m)" in repr(run)
