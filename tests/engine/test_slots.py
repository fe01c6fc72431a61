"""What uses up pools and the other limits. The workshop's card makes most of these claims."""

from datetime import UTC, datetime, timedelta

import pytest

from deferlab import DAG, BashOperator, FileSensor, Pool, WaitSensor, World, simulate
from deferlab.loading.imports import airflow_imports
from deferlab.sdk.releases import RELEASES

with airflow_imports():
    from airflow.providers.google.cloud.operators.bigquery import BigQueryInsertJobOperator

each_release = pytest.mark.parametrize("airflow", [release.name for release in RELEASES])


def ending(task):
    return task.state, task.try_number, round(task.ended_at / 60)


def sleepers(dag_id, count, **arguments):
    with DAG(dag_id, start_date=datetime(2026, 1, 1, tzinfo=UTC), **arguments) as dag:
        for number in range(count):
            FileSensor(task_id=f"{dag_id}_{number}", filepath="/in.csv", poke_interval=3600)
    return dag


def loads(count, **arguments):
    with DAG("loads") as dag:
        for number in range(count):
            BigQueryInsertJobOperator(task_id=f"load_{number}", configuration={"load": {}}, **arguments)
    return dag


@each_release
def test_a_deferred_operator_frees_its_slot_and_needs_one_to_resume(airflow):
    with loads(1, deferrable=True, priority_weight=2) as dag:
        BashOperator(task_id="other", bash_command="sleep 3000")
    run = simulate(dag, world=World().job(takes="10m"), parallelism=1, airflow=airflow)
    assert [run["load_0"].state_at(at) for at in (300, 1200)] == ["deferred", "scheduled"]
    assert ending(run["load_0"]) == ending(run["other"]) == ("success", 1, 50)


@pytest.mark.parametrize(("airflow", "in_two_runs"), [("3.4", 32), ("2.11", 16)])
def test_16_block_a_run_and_32_block_every_dag(airflow, in_two_runs):
    def running(*dags, until):
        run = simulate(*dags, airflow=airflow, until=until)
        return sum(task.state == "running" for dag_run in run.runs for task in dag_run.tasks.values())

    assert running(sleepers("a", 20), until="10m") == 16
    assert running(sleepers("a", 20, schedule="@hourly"), until="90m") == in_two_runs
    assert running(*(sleepers(name, 20) for name in "abc"), until="10m") == 32


@each_release
@pytest.mark.parametrize(("include_deferred", "minutes"), [(False, [0, 0]), (True, [0, 10])])
def test_a_pool_counts_deferred_tasks_only_on_request(airflow, include_deferred, minutes):
    pools = {"jobs": Pool(1, include_deferred=include_deferred)}
    dag = loads(2, deferrable=True, pool="jobs")
    run = simulate(dag, world=World().job(takes="10m"), pools=pools, airflow=airflow)
    assert [round(job.started_at / 60) for job in run.jobs] == minutes


def test_a_task_limit_counts_deferred_tasks_only_on_airflow_3():
    with DAG("d", schedule="@daily", start_date=datetime(2025, 12, 29), catchup=True) as built:
        WaitSensor(task_id="t", time_to_wait=timedelta(hours=1), deferrable=True, max_active_tis_per_dag=1)
    hours = {
        v: [round(t.ended_at / 3600) for t in simulate(built, airflow=v, until="9h")] for v in ("3.4", "2.11")
    }
    assert hours == {"3.4": [1, 2, 3, 4], "2.11": [1, 1, 1]}


@pytest.mark.parametrize(("airflow", "running"), [("3.4", [2, 2]), ("2.11", [2, 0])])
def test_max_active_tasks_is_shared_by_all_runs_only_in_airflow_2(airflow, running):
    dag = sleepers("a", 3, schedule="@hourly", max_active_tasks=2)
    runs = simulate(dag, airflow=airflow, until="150m").runs[:2]
    assert [sum(task.state == "running" for task in run.tasks.values()) for run in runs] == running
