"""A DAG and its tasks."""

import pytest

from deferlab import DAG, AirflowException, EmptyOperator, PythonOperator, simulate


def test_a_cycle_is_named():
    with DAG("d") as built:
        a, b = EmptyOperator(task_id="a"), EmptyOperator(task_id="b")
        a >> b >> a
    with pytest.raises(AirflowException, match="a >> b >> a"):
        simulate(built)


def test_a_task_id_is_used_once():
    with DAG("d"), pytest.raises(AirflowException, match="already has"):
        EmptyOperator(task_id="a") >> EmptyOperator(task_id="a")


def test_a_task_that_a_running_task_adds_stays_in_its_process():
    def add(dag):
        EmptyOperator(task_id="late", dag=dag)
        return dag.task_ids

    with DAG("d") as built:
        PythonOperator(task_id="add", python_callable=add) >> PythonOperator(
            task_id="look", python_callable=lambda dag: dag.task_ids
        )
    run = simulate(built)
    assert run["add"].return_value == ["add", "look", "late"]
    assert run["look"].return_value == built.task_ids == ["add", "look"]
