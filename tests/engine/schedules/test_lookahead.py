"""A night in a running deployment: which runs there are, and what a sensor finds of the others."""

import re
from datetime import UTC, datetime, timedelta

import pendulum
import pytest

from deferlab import (
    DAG,
    START,
    BashOperator,
    DeferlabError,
    ExternalTaskSensor,
    FileSensor,
    PythonSensor,
    WaitSensor,
    World,
    check,
    compare,
    simulate,
)

HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
LONG_AGO = datetime(2019, 7, 25)
both_releases = pytest.mark.parametrize("release", ["3.4", "2.11"])


def upstream(schedule, command="sleep 10m", name="up", **options):
    with DAG(name, schedule=schedule, **{"start_date": LONG_AGO} | options) as dag:
        BashOperator(task_id="load", bash_command=command)
    return dag


def downstream(schedule, start_date=datetime(2021, 3, 1), name="down", watches="up", **options):
    options = {"mode": "reschedule", "poke_interval": 600, "timeout": 6 * 3600} | options
    with DAG(name, schedule=schedule, start_date=start_date) as dag:
        ExternalTaskSensor(task_id="wait", external_dag_id=watches, **options)
    return dag


def hours(seconds):
    return round(seconds / 3600, 1)


@both_releases
@pytest.mark.parametrize(
    ("schedule", "begins"), [("0 22 * * *", 22), ("@daily", 0), ("0 0 * * 1", 96), ("0 1 2 * *", 25)]
)
@pytest.mark.parametrize("catchup", [True, False, None])
def test_a_run_is_the_first_tick_from_the_start(schedule, begins, catchup, release):
    (only,) = simulate(upstream(schedule, catchup=catchup), airflow=release).runs
    assert hours(only.started_at) == begins


@both_releases
@pytest.mark.parametrize("mode", [{}, {"mode": "poke"}, {"deferrable": True, "poll_interval": 600}])
@pytest.mark.parametrize(
    ("theirs", "own", "delta", "ends"),
    [
        ("0 0 * * *", "0 2 * * *", 2, 3),
        ("0 23 * * *", "0 1 * * *", 2, 2),  # it began an hour before the start
        ("0 5 * * *", "0 4 * * *", -1, 8),  # it is still to come
    ],
)
def test_the_sought_run_is_simulated_at_its_own_time(theirs, own, delta, ends, mode, release):
    dags = upstream(theirs, "sleep 175m"), downstream(own, execution_delta=delta * HOUR, **mode)
    run = simulate(dags, airflow=release)
    assert (run.state, hours(run["wait"].ended_at), run["wait"].assumed) == ("success", ends, False)
    assert run["load"].state == "success"


@pytest.mark.parametrize("until", [None, "3h"])
def test_a_failure_before_the_start_is_seen(until):
    down = downstream("0 1 * * *", execution_date_fn=lambda date: date - 2 * HOUR, failed_states=["failed"])
    run = simulate(upstream("0 23 * * *", "exit 1"), down, until=until)
    assert (run["wait"].error, run.runs[0].started_at) == ("ExternalDagFailedError", -3600)


def test_a_run_before_the_start_can_defer_sees_files_and_is_shown():
    with DAG("up", schedule="0 23 * * *") as up:
        file = FileSensor(task_id="file", filepath="/in.csv", timeout=60)
        file >> WaitSensor(task_id="pause", time_to_wait=HOUR / 2, deferrable=True)
    dags = up, downstream("0 1 * * *", execution_delta=2 * HOUR)
    world = World().file_arrives("/in.csv", at=0)
    run = simulate(dags, world=world)
    pause = run.runs[0]["pause"]
    assert (run.state, hours(pause.ended_at)) == ("success", -0.5)
    assert pause.format_time(-1800) == "-30m (2025-12-31 23:30 UTC)"
    assert re.findall(r' width="-[^>]*', run.to_html()) == []
    assert "reschedule" in repr(compare(dags, world=world))


@both_releases
def test_a_list_of_dates_and_a_chain_of_dags(release):
    first = 0 if release == "2.11" else -23
    dags = (
        upstream("@hourly"),
        downstream("@daily", execution_date_fn=lambda day: [day + (first + n) * HOUR for n in range(24)]),
        downstream("0 3 * * *", name="last", watches="down", execution_delta=3 * HOUR),
    )
    run = simulate(dags, airflow=release)
    assert (run.state, len(run.runs), run.notes) == ("success", 26, ())
    assert not check(dags, airflow=release)


@both_releases
@pytest.mark.parametrize("watches", ["up", "down"])
def test_an_old_run_is_taken_as_succeeded_and_marked(watches, release):
    dags = upstream("@daily"), downstream("@daily", watches=watches, execution_delta=7 * DAY)
    run = simulate(dags, airflow=release)
    assert (run["wait"].state, run["wait"].assumed, len(run.runs)) == ("success", True, 2)


def test_a_sensor_of_ones_own_finds_those_runs_too():
    def yesterday_is_done(ti, logical_date):
        return ti.get_ti_count(
            "up", task_ids=["load"], logical_dates=[logical_date - DAY], states=["success"]
        )

    with DAG("down", schedule="@daily") as down:
        PythonSensor(task_id="wait", python_callable=yesterday_is_done, timeout=60)
    task = simulate(upstream("@daily"), down)["wait"]
    assert (task.state, task.assumed) == ("success", True)


def test_a_function_that_looks_up_the_latest_run_finds_one():
    def latest(date, dag_run):
        found = dag_run.find(dag_id="up")
        return found[-1].logical_date if found else date

    dags = upstream("0 20 * * *"), downstream("0 2 * * *", execution_date_fn=latest)
    assert simulate(dags, airflow="2.11")["wait"].state == "success"
    assert not check(dags, airflow="2.11")


def test_looking_ahead_leaves_no_trace():
    calls = []

    def date_of_upstream(date):
        calls.append(date)
        print(len(calls))
        return date

    run = simulate(upstream("@daily", "true"), downstream("0 0 * * 1", execution_date_fn=date_of_upstream))
    assert (run["wait"].stdout, calls) == (["1"] * len(run["wait"].pokes), [])


@both_releases
@pytest.mark.parametrize(
    ("theirs", "own", "given", "fix"),
    [
        ("0 0 * * *", "0 2 * * *", None, "hours=2"),
        ("0 0 * * *", "0 2 * * *", -2 * HOUR, "hours=2"),
        ("0 3 * * *", "0 22 * * *", None, "hours=19"),
        ("30 5 * * *", "0 4 * * *", None, "minutes=-90"),
        ("0 0 * * 1", "0 2 * * *", None, None),
        ("0 0 * * 1-5", "0 2 * * *", None, None),
        ("0 0 1-30 * *", "0 2 * * *", None, None),
    ],
)
def test_a_fix_is_proposed_only_if_it_holds_on_every_tick(theirs, own, given, fix, release):
    dags = upstream(theirs), downstream(own, execution_delta=given)
    explanation = simulate(dags, airflow=release).why("wait")
    (finding,) = check(dags, airflow=release)
    assert (explanation.state, finding.severity) == ("failed", "error")
    for text in (str(explanation), str(finding.fix)):
        assert f"timedelta({fix})" in text if fix else "timedelta(" not in text


def test_an_offset_between_zones_that_holds_only_in_winter():
    up = upstream("0 0 * * *", start_date=pendulum.datetime(2020, 1, 1, tz="Europe/Madrid"))
    dags = up, downstream("0 2 * * *", execution_delta=3 * HOUR)
    assert simulate(dags).state == "success"
    (finding,) = check(dags)
    assert (finding.severity, "2026-03-30 02:00" in str(finding.problem)) == ("warning", True)
    assert simulate(dags, start="2026-07-01").why("wait").codes == ["timed-out", "logical-date"]


@pytest.mark.parametrize(
    ("up", "options", "code", "findings"),
    [
        ({"schedule": "@daily", "end_date": datetime(2024, 1, 1)}, {}, "outside-dates", 1),
        ({"schedule": "@daily", "start_date": START}, {"execution_delta": DAY}, "outside-dates", 0),
        ({"schedule": "@daily"}, {"execution_delta": -DAY}, "run-not-due", 0),
        ({"schedule": None}, {"execution_delta": HOUR}, "no-schedule", 1),
    ],
)
def test_a_run_that_does_not_exist_is_not_invented(up, options, code, findings):
    dags = upstream(**up), downstream("@daily", **options)
    assert simulate(dags).why("wait").codes == [
        "timed-out",
        *["logical-date"] * (code != "run-not-due"),
        code,
    ]
    assert len(check(dags)) == findings


@both_releases
def test_a_dag_that_starts_later_is_given_a_past(release):
    later = datetime(2026, 6, 1)
    dags = upstream("0 22 * * *", start_date=later), downstream("0 2 * * *", later, execution_delta=4 * HOUR)
    assert simulate(dags, airflow=release).state == "success"


def test_a_backlog_is_something_to_ask_for():
    def days(dag, **options):
        return [run.logical_date.day for run in simulate(dag, airflow="2.11", **options).runs]

    new = datetime(2025, 12, 29)
    assert days(upstream("@daily", start_date=new), until="1h") == [31]
    assert days(upstream("@daily", start_date=new), backlog=True) == [29, 30, 31]
    assert days(upstream("@daily", start_date=new, catchup=True), until="1h") == [29, 30, 31]
    assert days(upstream("@daily", start_date=new, catchup=True), until="1h", backlog=False) == [31]
    assert days(upstream("@daily", catchup=True), until="1h") == [31]


def test_the_start_as_text_and_clock_times_in_the_dags_zone():
    tokyo = upstream("0 22 * * *", start_date=pendulum.datetime(2020, 1, 1, tz="Asia/Tokyo"))
    unborn = upstream("@daily", name="unborn", start_date=datetime(2025, 4, 1))
    run = simulate(tokyo, unborn, start="2025-03-08T21:00+09:00")
    assert run.settings.start == datetime(2025, 3, 8, 12, tzinfo=UTC)
    assert "at 1h 10m (22:10 JST)." in str(run.why(("up", "load")))


@pytest.mark.parametrize("start", ["tonight", "", "2026-13-01", "0001-01-01", 5])
def test_a_start_that_cannot_be_read_is_named(start):
    with pytest.raises(DeferlabError, match="start must be"):
        simulate(upstream("@daily"), start=start)
