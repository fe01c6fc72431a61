"""A task's own start_date and end_date keep it out of a run."""

from datetime import UTC, datetime

import pytest

from deferlab import DAG, START, BashOperator, EmptyOperator, PythonOperator, check, simulate

PAST = datetime(2020, 1, 1, tzinfo=UTC)
FUTURE = datetime(2099, 1, 1, tzinfo=UTC)


def daily(**options):
    return DAG("d", schedule="@daily", start_date=START, **options)


def test_a_task_is_only_in_the_runs_between_its_dates():
    with daily() as dag:
        EmptyOperator(task_id="always")
        EmptyOperator(task_id="added", start_date=datetime(2026, 1, 2))
        EmptyOperator(task_id="retired", end_date=datetime(2026, 1, 2))
    run = simulate(dag, until="3d")
    assert [list(each.tasks) for each in run.runs] == [
        ["always", "retired"],
        ["always", "added", "retired"],
        ["always", "added"],
    ]
    assert {each.state for each in run.runs} == {"success"}
    assert not run.notes
    assert not check(dag).findings


def test_a_run_is_deadlocked_only_once_nothing_else_can_run():
    with DAG("d", on_failure_callback=lambda context: print(context["reason"], context["ti"].task_id)) as dag:
        work = BashOperator(task_id="work", bash_command="sleep 600")
        [work, EmptyOperator(task_id="gone", end_date=PAST)] >> EmptyOperator(task_id="stuck")
    run = simulate(dag)
    assert (run.state, run["work"].state, run["stuck"].state) == ("failed", "success", "none")
    assert run["stuck"].events_of("log")[-1].value == ("STDOUT", "all_tasks_deadlocked stuck")
    assert [note.code for note in run.notes] == ["deadlocked"]
    assert "It needs gone" in str(run.why("stuck"))


def test_a_rule_that_needs_one_task_gets_by_without_the_other():
    with DAG("d") as dag:
        before = [EmptyOperator(task_id="here"), EmptyOperator(task_id="later", start_date=FUTURE)]
        before >> EmptyOperator(task_id="either", trigger_rule="one_success") >> EmptyOperator(task_id="last")
    run = simulate(dag)
    assert (run.state, run["last"].state) == ("success", "success")


def test_a_mapped_task_that_is_left_out_has_no_instances():
    with DAG("d") as dag:
        EmptyOperator(task_id="here")
        PythonOperator.partial(task_id="gone", python_callable=print, end_date=PAST).expand(
            op_args=[[1], [2]]
        )
    run = simulate(dag)
    assert (run.state, [task.task_id for task in run]) == ("success", ["here"])


@pytest.mark.parametrize(
    ("airflow", "catchup", "state"),
    [("3.4", False, "none"), ("3.4", True, "success"), ("2.11", False, "success")],
)
def test_depends_on_past_when_the_previous_run_lacks_the_task(airflow, catchup, state):
    with daily(catchup=catchup) as dag:
        EmptyOperator(task_id="always")
        EmptyOperator(task_id="added", start_date=datetime(2026, 1, 2), depends_on_past=True)
    assert simulate(dag, until="3d", airflow=airflow).runs[1]["added"].state == state
