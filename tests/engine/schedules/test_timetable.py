"""Schedules against the runs that real Airflow plans for them (see record_timetables.py)."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pendulum
import pytest
from dateutil.relativedelta import relativedelta

from deferlab import (
    DAG,
    START,
    BashOperator,
    DeferlabError,
    EmptyOperator,
    ExternalTaskSensor,
    LatestOnlyOperator,
    simulate,
)
from deferlab.engine.schedules.timetable import Timetable
from deferlab.sdk.releases import release_named
from deferlab.sdk.runtime import PARSING, Parsing
from deferlab.standard import timetables

VECTORS = json.loads(Path(__file__).with_name("timetable-vectors.json").read_text(encoding="utf-8"))
NAMES = vars(timetables) | {"DAG": DAG, "parse": pendulum.parse, "relativedelta": relativedelta}
LONG_AGO = datetime(2025, 12, 29)


def planned(source, instant, release):
    token = PARSING.set(Parsing(release))
    timetable = Timetable(eval(f"DAG('d', {source})", NAMES), release, position=-1)
    PARSING.reset(token)
    first = now = datetime.fromisoformat(instant).replace(tzinfo=UTC)
    runs, last = [], None
    while len(runs) < 5 and (last := timetable.next_run(last, now)):
        runs.append([round((date - first).total_seconds()) for date in (last.logical_date, last.run_after)])
        now = max(now, last.run_after)
    return runs


@pytest.mark.parametrize("release", ["3.4", "2.11"])
def test_plans_the_runs_that_real_airflow_plans(release):
    results = [(*vector, planned(*vector[:2], release_named(release))) for vector in VECTORS[release]]
    assert len(results) >= 290
    assert [result for result in results if result[2] != result[3]] == []


def test_max_active_runs_holds_back_a_catchup():
    with DAG("d", schedule="@daily", start_date=LONG_AGO, catchup=True, max_active_runs=2) as dag:
        BashOperator(task_id="work", bash_command="sleep 1h")
    runs = simulate(dag, until="3h").runs
    assert [run.logical_date.day for run in runs] == [29, 30, 31, 1]
    assert [run.started_at // 3600 for run in runs] == [0, 0, 1, 1]


def test_depends_on_past_stops_at_a_failure():
    with DAG("d", schedule="@daily", start_date=LONG_AGO, catchup=True) as dag:
        BashOperator(task_id="work", bash_command="test {{ ds }} != 2025-12-30", depends_on_past=True)
    assert [task.state for task in simulate(dag, until="1h")] == ["success", "failed", "none", "none"]


@pytest.mark.parametrize(("release", "runs"), [("3.4", 4), ("2.11", 3)])
def test_latest_only_skips_all_but_the_last_run(release, runs):
    with DAG("d", schedule="@daily", start_date=LONG_AGO, catchup=True) as dag:
        LatestOnlyOperator(task_id="latest") >> EmptyOperator(task_id="after")
    states = [run["after"].state for run in simulate(dag, until="1h", airflow=release).runs]
    assert states == ["skipped"] * (runs - 1) + ["success"]


@pytest.mark.parametrize(
    ("schedule", "release", "state"),
    [("@daily", "3.4", "success"), (timedelta(1), "3.4", "failed"), (timedelta(1), "2.11", "success")],
)
def test_two_dags_share_a_logical_date_only_where_airflow_gives_them_one(schedule, release, state):
    options = {"schedule": schedule, "start_date": LONG_AGO, "catchup": False}
    with DAG("first", **options) as first:
        EmptyOperator(task_id="done")
    with DAG("second", **options) as second:
        ExternalTaskSensor(task_id="wait", external_dag_id="first", timeout=600)
    run = simulate(first, second, airflow=release)
    assert (run["wait"].state, run.notes) == (state, ())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"schedule": "61 * * * *", "start_date": START}, "is not valid"),
        ({"schedule": timedelta(0), "start_date": START}, "does not move forward"),
        ({"schedule": "@continuous"}, "does not simulate schedule=@continuous"),
        ({"schedule": "@daily", "catchup": True}, "needs a start_date"),
    ],
)
def test_a_schedule_that_cannot_be_used_is_named(options, cause):
    with pytest.raises(DeferlabError, match=cause):
        simulate(DAG("d", **options))
