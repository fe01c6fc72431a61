"""Why a wait across DAGs fails. The waiting itself is recorded in tests/conformance."""

import re
from datetime import timedelta

import pytest

from deferlab import DAG, START, BashOperator, EmptyOperator, TaskGroup, check, simulate
from deferlab.standard.external import ExternalTaskSensor


@pytest.mark.parametrize(
    ("schedule", "watched", "release", "reason"),
    [
        (timedelta(minutes=30), {"external_task_id": "work"}, "3.4", "Give both DAGs a cron schedule"),
        (None, {"external_task_group_id": "typo"}, "3.4", "has no task group 'typo'"),
        (None, {"external_task_group_id": "typo"}, "2.11", "has no task group 'typo'"),
    ],
)
def test_why_names_the_cause(schedule, watched, release, reason):
    with DAG("parent", schedule=schedule) as parent:
        EmptyOperator(task_id="work")
    with DAG("child", schedule=schedule) as child:
        ExternalTaskSensor(task_id="wait", external_dag_id="parent", timeout=600, **watched)
    run = simulate(parent, child, airflow=release)
    assert run["wait"].state == "failed"
    assert reason in str(run.why("wait"))


@pytest.mark.parametrize("watched", [{"external_task_group_id": "g"}, {"external_task_id": "g.optional"}])
def test_a_skipped_task_asks_for_allowed_states(watched):
    with DAG("parent", schedule="@daily") as parent:
        BashOperator(task_id="unwatched", bash_command="exit 1")
        with TaskGroup("g"):
            EmptyOperator(task_id="needed")
            BashOperator(task_id="optional", bash_command="exit 99")
    with DAG("child", schedule="@daily") as child:
        ExternalTaskSensor(task_id="wait", external_dag_id="parent", timeout=600, **watched)
    fix = 'allowed_states=["success", "skipped"]'
    assert fix in str(simulate(parent, child).why("wait"))
    assert [(each.rule, fix in str(each.fix)) for each in check(parent, child)] == [
        ("skipped-upstream", True)
    ]


@pytest.mark.parametrize("option", [{"failed_states": ["failed"]}, {"check_existence": True}])
def test_airflow_2_drops_options_when_it_defers(option):
    dated = {"schedule": "@daily", "start_date": START}
    with DAG("parent", **dated) as parent:
        BashOperator(task_id="work", bash_command="exit 1")
    with DAG("child", **dated) as child:
        limit = timedelta(minutes=5)
        ExternalTaskSensor(
            task_id="wait", external_dag_id="parent", deferrable=True, execution_timeout=limit, **option
        )
    assert f"ignores {next(iter(option))}" in str(simulate(parent, child, airflow="2.11").why("wait"))
    assert "not-a-drop-in" in check(parent, child, airflow="2.11").rules
    assert "not-a-drop-in" not in check(parent, child).rules


def daily_pair(**arguments):
    with DAG("parent", schedule="@daily", start_date=START) as parent, TaskGroup("g"):
        EmptyOperator(task_id="work")
    with DAG("child", schedule="@daily", start_date=START) as child:
        ExternalTaskSensor(task_id="wait", external_dag_id="parent", timeout=600, **arguments)
    return parent, child


@pytest.mark.parametrize(("release", "deferrable"), [("3.4", False), ("3.4", True), ("2.11", False)])
@pytest.mark.parametrize(
    "date_fn", [lambda date: date.replace(tzinfo=None), lambda date: date.date(), lambda date: None]
)
def test_a_date_that_airflow_cannot_look_up_fails_at_once(date_fn, release, deferrable):
    dags = daily_pair(execution_date_fn=date_fn, deferrable=deferrable)
    run = simulate(*dags, airflow=release)
    assert run["wait"].state == "failed" and run["wait"].ended_at - run.runs[-1].started_at < 60
    assert re.search("with a time zone|no attribute 'isoformat'", str(run["wait"].log))
    assert "failed" in str(run.why("wait"))


@pytest.mark.parametrize(
    ("watched", "words"),
    [
        ({"external_task_id": "g.work"}, "tasks ['g.work'] in dag parent"),
        ({"external_task_group_id": "g"}, "task_group 'g' in dag 'parent'"),
        ({}, "DAG 'parent'"),
    ],
)
def test_the_log_names_what_is_sought_as_airflow_does(watched, words):
    log = simulate(*daily_pair(**watched))["wait"].log
    assert log[0].text == f"Poking for {words} on 2026-01-01T00:00:00+00:00 ... "
