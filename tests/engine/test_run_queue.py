"""When DAG runs start and end."""

from datetime import timedelta

import pytest

from deferlab import DAG, FileSensor, WaitSensor, simulate
from deferlab.sdk.releases import RELEASES
from deferlab.standard.dag_runs import TriggerDagRunOperator

HOUR = timedelta(hours=1)

each_release = pytest.mark.parametrize("airflow", [release.name for release in RELEASES])


@each_release
def test_dagrun_timeout_fails_the_run_and_skips_what_is_unfinished(airflow):
    with DAG("d", dagrun_timeout=HOUR) as dag:
        FileSensor(task_id="wait", filepath="/in.csv", poke_interval=600, retries=2)
    run = simulate(dag, airflow=airflow)
    assert run.state == "failed"
    assert (run["wait"].state, run["wait"].try_number, round(run["wait"].ended_at / 60)) == ("skipped", 1, 60)


def test_triggered_runs_beyond_max_active_runs_wait_their_turn():
    with DAG("child", max_active_runs=2) as child:
        WaitSensor(task_id="wait", time_to_wait=HOUR, deferrable=True)
    with DAG("parent") as parent:
        for name in "abc":
            TriggerDagRunOperator(
                task_id=name, trigger_dag_id="child", trigger_run_id=name, logical_date=None
            )
    children = [each for each in simulate(parent, child).runs if each.dag_id == "child"]
    assert [(each.run_id, round(each.started_at / 3600)) for each in children] == [
        ("a", 0),
        ("b", 0),
        ("c", 1),
    ]
    assert {(each.state, each.logical_date) for each in children} == {("success", None)}
