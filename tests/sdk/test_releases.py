"""The differences between releases that no recording shows. The expected values follow Airflow's source."""

from datetime import timedelta

import pytest

from deferlab import (
    DAG,
    START,
    BaseOperator,
    BaseSensorOperator,
    DeferlabError,
    EmptyOperator,
    PythonOperator,
    TimeDeltaTrigger,
    simulate,
)
from deferlab.standard.dag_runs import TriggerDagRunOperator


def run_one(operator, airflow, until=None, **arguments):
    with DAG("d") as dag:
        operator(task_id="t", **arguments)
    return simulate(dag, airflow=airflow, until=until)["t"]


def test_all_done_min_one_success_is_new_in_airflow_3():
    assert run_one(EmptyOperator, "3.4", trigger_rule="all_done_min_one_success").state == "success"
    with pytest.raises(DeferlabError, match="has no all_done_min_one_success"):
        run_one(EmptyOperator, "2.11", trigger_rule="all_done_min_one_success")


@pytest.mark.parametrize(("airflow", "error"), [("3.4", "ValueError"), ("2.11", "AirflowException")])
def test_the_error_for_a_bad_sensor_argument(airflow, error):
    # A sensor that a task builds knows the release. One in a notebook cell does not.
    task = run_one(
        PythonOperator, airflow, python_callable=lambda: BaseSensorOperator(task_id="s", mode="defer")
    )
    assert task.error == error


@pytest.mark.parametrize(("airflow", "state"), [("3.4", "success"), ("2.11", "failed")])
def test_the_timeout_of_defer_may_be_a_number_only_in_airflow_3(airflow, state):
    class Defers(BaseOperator):
        def execute(self, context):
            self.defer(trigger=TimeDeltaTrigger(timedelta(minutes=1)), method_name="resume", timeout=600)

        def resume(self, context, event):
            pass

    assert run_one(Defers, airflow).state == state


@pytest.mark.parametrize(("airflow", "try_number"), [("3.4", 2), ("2.11", 1)])
def test_the_try_number_of_a_task_that_is_up_for_retry(airflow, try_number):
    task = run_one(PythonOperator, airflow, until="1m", python_callable=lambda: 1 / 0, retries=1)
    assert (task.state, task.try_number) == ("up_for_retry", try_number)


@pytest.mark.parametrize(("airflow", "error"), [("3.4", "TypeError"), ("2.11", "AirflowException")])
def test_the_error_for_multiple_outputs_that_are_no_dict(airflow, error):
    assert run_one(PythonOperator, airflow, python_callable=lambda: [1], multiple_outputs=True).error == error


def test_a_schedule_without_catchup_needs_a_start_date_only_in_airflow_2():
    dag = DAG("d", schedule="@daily", catchup=False)
    assert simulate(dag, airflow="3.4").state == "success"
    with pytest.raises(DeferlabError, match="needs a start_date"):
        simulate(dag, airflow="2.11")


def test_airflow_2_names_a_scheduled_run_after_its_logical_date():
    dag = DAG("d", schedule="@daily", start_date=START)
    [run] = simulate(dag, airflow="2.11").runs
    assert (run.run_id, run.started_at) == ("scheduled__2026-01-01T00:00:00+00:00", 86_400)


@pytest.mark.parametrize(("airflow", "is_dated"), [("3.4", False), ("2.11", True)])
def test_only_airflow_3_has_runs_with_no_logical_date(airflow, is_dated):
    with DAG("parent") as parent:
        TriggerDagRunOperator(task_id="t", trigger_dag_id="child", logical_date=None)
    _, child = simulate(parent, DAG("child"), airflow=airflow).runs
    assert (child.logical_date is not None) is is_dated
