"""What `task_state_store` keeps, and for whom."""

import asyncio
from datetime import UTC, datetime

import pytest

from deferlab import DAG, BaseSensorOperator, PythonOperator, World, check, simulate


def count(task_state_store):
    task_state_store.set("n", task_state_store.get("n", 0) + 1)
    return task_state_store.get("n")


def alone(function, **options):
    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=function)
    return simulate(dag, **options)["t"]


@pytest.mark.parametrize(("keep", "expected"), [(False, 1), (True, 2)])
def test_clearing_empties_it_unless_asked_not_to(keep, expected):
    assert alone(count, world=World().clear("t", at=60, keep_task_state=keep)).return_value == expected


def test_each_task_and_run_has_its_own():
    with DAG("d", schedule="@hourly") as dag:
        for name in "ab":
            PythonOperator(task_id=name, python_callable=count)
    assert [task.return_value for task in simulate(dag, until="90m")] == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("value", "error"),
    [
        (None, "ValueError"),
        (datetime(2020, 1, 1, tzinfo=UTC), "ValidationError"),
        ({1: 2}, "ValidationError"),
    ],
)
def test_only_json_is_stored(value, error):
    assert alone(lambda task_state_store: task_state_store.set("k", value)).error == error


def test_a_value_is_copied_and_can_be_awaited():
    async def work(task_state_store):
        await task_state_store.aset("k", [1])
        (await task_state_store.aget("k")).append(2)
        await asyncio.sleep(1)
        kept = await task_state_store.aget("k")
        await task_state_store.adelete("k")
        return kept, await task_state_store.aget("k", "gone")

    assert alone(work).return_value == ([1], "gone")


def test_airflow_2_has_none():
    assert alone(lambda **context: "task_state_store" in context, airflow="2.11").return_value is False


class Counts(BaseSensorOperator):
    seen = 0

    def poke(self, context):
        self.seen += 1
        return self.seen > 2


@pytest.mark.parametrize(("airflow", "named"), [("3.4", True), ("2.11", False)])
def test_the_checker_names_it_where_it_exists(airflow, named):
    with DAG("d") as dag:
        Counts(task_id="t", mode="reschedule", timeout=600)
    (finding,) = (each for each in check(dag, airflow=airflow) if each.rule == "lost-state")
    assert ("task_state_store" in str(finding.fix)) is named
