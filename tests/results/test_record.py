"""Reading the record of a simulation."""

import pytest

from deferlab import DAG, EmptyOperator, simulate


def test_tasks_are_found_by_id_or_with_their_dag():
    dags = [DAG(name) for name in "ab"]
    for built in dags:
        EmptyOperator(task_id="same", dag=built)
    run = simulate(dags)
    assert run["b", "same"].dag_id == "b"
    with pytest.raises(KeyError, match="Several runs"):
        run["same"]
    with pytest.raises(KeyError, match="The tasks are: same"):
        run["other"]
