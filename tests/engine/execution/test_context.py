"""What task code is handed, and what it may hand back."""

import pytest

from deferlab import DAG, START, PythonOperator, load, simulate


def run_task(function, airflow):
    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=function)
    return simulate(dag, airflow=airflow)["t"]


@pytest.mark.parametrize("value", [float("nan"), {"mean": (float("inf"),)}, "\udc80"])
def test_an_xcom_must_be_strict_json_in_airflow_3(value):
    assert run_task(lambda: value, "3.4").error == "AirflowRuntimeError"
    assert run_task(lambda: value, "2.11").state == "success"


@pytest.mark.parametrize(
    "read",
    [
        lambda ti: ti.execution_date,
        lambda ti: ti.logical_date,
        lambda ti: ti.duration,
        lambda ti: ti.pool,
        lambda ti: ti.previous_ti,
        lambda **context: context["task"].xcom_push(context, "key", 1),
        lambda ti: ti.get_dagrun().run_id,
        lambda dag_run: dag_run.execution_date,
        lambda dag_run: dag_run.external_trigger,
    ],
)
def test_attributes_that_airflow_3_dropped_are_noted(read):
    assert [note.code for note in run_task(read, "3.4").notes] == ["airflow-2-spelling"]
    assert not run_task(read, "2.11").notes


def test_code_that_asks_first_finds_what_its_release_has():
    def ask(ti):
        return hasattr(ti, "execution_date")

    new, old = run_task(ask, "3.4"), run_task(ask, "2.11")
    assert (new.return_value, new.notes, old.return_value) == (False, (), True)


@pytest.mark.parametrize(
    ("of_dag", "of_task"),
    [
        ({"max_active_tasks": "4"}, {}),
        ({"dagrun_timeout": 60}, {}),
        ({}, {"max_active_tis_per_dag": "1"}),
        ({}, {"retry_exponential_backoff": "yes"}),
        ({}, {"start_date": 5}),
    ],
)
def test_an_argument_of_the_wrong_type_is_refused_where_it_is_given(of_dag, of_task):
    with pytest.raises(TypeError, match=next(iter(of_dag | of_task))), DAG("d", **of_dag):
        PythonOperator(task_id="t", python_callable=print, **of_task)


@pytest.mark.parametrize("airflow", ["3.4", "2.11"])
def test_a_task_can_look_at_the_run_before(airflow):
    def look(ti):
        earlier = ti.get_previous_ti()
        return earlier and [
            earlier.state,
            earlier.run_id == ti.get_previous_dagrun().run_id,
            earlier.duration,
        ]

    with DAG("d", schedule="@hourly", start_date=START, catchup=True) as dag:
        PythonOperator(task_id="t", python_callable=look)
    run = simulate(dag, until="150m", airflow=airflow)
    assert [each.return_value for each in run][:2] == [None, ["success", True, 0]]
    assert run.notes == ()


def test_what_only_the_real_class_has_is_unknown_and_a_slip_is_not():
    assert "needs TaskInstance.set_state" in run_task(lambda ti: ti.set_state, "2.11").failure.message
    assert run_task(lambda ti: ti.set_state, "3.4").error == "AttributeError"
    assert run_task(lambda ti: hasattr(ti, "set_state"), "2.11").return_value is False


def test_a_file_that_looks_for_runs_while_it_is_parsed_finds_none(tmp_path):
    (tmp_path / "d.py").write_text(
        "from airflow.models import DAG, DagRun\ndag = DAG(f'found_{len(DagRun.find())}')"
    )
    assert [each.dag_id for each in load(tmp_path / "d.py", airflow="2.11")] == ["found_0"]


def test_airflow_2_finds_a_task_instance_of_the_run_by_its_id():
    def look(dag_run):
        return [dag_run.get_task_instance("t").task_id, dag_run.get_task_instance("missing")]

    assert run_task(look, "2.11").return_value == ["t", None]
