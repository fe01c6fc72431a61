"""One execution on a worker: its timeout, and the state that it ends in."""

import time
from contextlib import suppress
from datetime import timedelta

import pytest

from deferlab import DAG, BaseOperator, PythonOperator, TimeDeltaTrigger, events, simulate


def run_task(function, airflow="3.4", **arguments):
    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=function, **arguments)
    return simulate(dag, airflow=airflow)["t"]


def test_an_execution_timeout_is_recorded_when_it_starts_and_when_it_fires():
    task = run_task(lambda: time.sleep(600), execution_timeout=timedelta(minutes=1))
    assert [(round(e.at), e.value) for e in task.events_of(events.DEADLINE)] == [
        (0, ("execution_timeout", 60))
    ]
    assert [(round(e.at), e.value) for e in task.events_of(events.EXPIRED)] == [(60, "execution_timeout")]


@pytest.mark.parametrize(("seconds", "error"), [(0.4, None), (0.6, "AirflowTaskTimeout")])
def test_an_execution_timeout_may_be_less_than_a_second(seconds, error):
    assert run_task(lambda: time.sleep(seconds), execution_timeout=timedelta(seconds=0.5)).error == error


@pytest.mark.parametrize(("airflow", "minute"), [("3.4", 100), ("2.11", 90)])
def test_a_resumed_task_gets_a_whole_execution_timeout_or_what_is_left_of_it(airflow, minute):
    class SlowToResume(BaseOperator):
        def execute(self, context):
            self.defer(trigger=TimeDeltaTrigger(timedelta(minutes=10)), method_name="resume")

        def resume(self, context, event):
            time.sleep(7200)

    with DAG("d") as dag:
        first = PythonOperator(task_id="first", python_callable=lambda: time.sleep(3600))
        first >> SlowToResume(task_id="t", execution_timeout=timedelta(minutes=30))
    task = simulate(dag, airflow=airflow)["t"]
    assert (task.error, round(task.ended_at / 60)) == ("AirflowTaskTimeout", minute)


def test_a_task_that_catches_a_refusal_fails_all_the_same_and_is_not_retried():
    def hide(ti):
        with suppress(BaseException):
            ti.xcom_pull(include_prior_dates=True)

    task = run_task(hide, retries=1)
    assert (task.state, task.error, task.try_number) == ("failed", "Unsupported", 1)
