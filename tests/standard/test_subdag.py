import pytest

from deferlab import DeferlabError, simulate

SOURCE = """
from datetime import datetime, timedelta
from airflow import DAG
from airflow.operators.bash import BashOperator
from airflow.operators.subdag import SubDagOperator

common = {{"schedule": "@daily", "start_date": datetime(2025, 1, 1)}}
with DAG("{inner}", **common) as inner:
    BashOperator(task_id="work", bash_command="{command}")
with DAG("outer", **common):
    SubDagOperator(task_id="part", subdag=inner, retries=1, retry_delay=timedelta(minutes=1), mode="{mode}")
"""


@pytest.fixture
def run(tmp_path):
    def call(command="sleep 590", inner="outer.part", mode="poke", **options):
        (tmp_path / "d.py").write_text(SOURCE.format(inner=inner, command=command, mode=mode))
        return simulate(tmp_path / "d.py", airflow="2.11", **options)

    return call


def test_it_holds_a_slot_while_the_inner_dag_runs_once_for_the_same_date(run):
    result = run()
    outer, inner = result.runs
    assert (inner.dag_id, inner.logical_date, result.state) == ("outer.part", outer.logical_date, "success")
    assert result["part"].slot_seconds // 60 == 10


@pytest.mark.parametrize(("mode", "state"), [("poke", "running"), ("reschedule", "success")])
def test_in_poke_mode_it_can_starve_its_own_tasks(mode, state, run):
    assert run(mode=mode, parallelism=1, until="1h")["part"].state == state


def test_a_retry_runs_the_failed_tasks_again(run):
    result = run("exit 1")
    assert [(task.state, task.try_number) for task in result.tasks] == [("failed", 2)] * 2


def test_the_inner_dag_must_be_named_after_the_task(run):
    with pytest.raises(DeferlabError, match=r"outer\.part"):
        run(inner="other")
