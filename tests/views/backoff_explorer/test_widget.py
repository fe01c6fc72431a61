import time
from datetime import timedelta
from xml.dom.minidom import parseString

import pytest

from deferlab import (
    DAG,
    START,
    DeferlabError,
    EmptyOperator,
    FileSensor,
    Limits,
    PythonOperator,
    PythonSensor,
    World,
    backoff_explorer,
    simulate,
)
from deferlab.locales import LANGUAGES, speaking
from deferlab.views.svg.markup import text_width


def waits(view):
    return [event.value for event in view.picture.run.tasks[0].events_of("wait")]


def arrival(view):
    control = view.controls["arrival"]
    return control.options[control.index][0]


def figures(view):
    parseString(view.picture.still)
    return dict(line.split(": ") for line in repr(view).splitlines()[:6])


@pytest.mark.parametrize("mode", ["poke", "reschedule"])
def test_each_wait_lies_in_its_band(mode):
    found = waits(backoff_explorer(poke_interval=60, arrival="1h", timeout="1d", mode=mode))
    assert [wait.base for wait in found[:5]] == [30, 60, 120, 240, 480]
    assert all(wait.base <= wait.seconds < 2 * wait.base and not wait.is_capped for wait in found)


def test_max_wait_caps_only_with_backoff():
    view = backoff_explorer(poke_interval="2m", max_wait=timedelta(minutes=1), arrival="9m", sensors=10)
    assert {(wait.seconds, wait.is_capped) for wait in waits(view)[1:]} == {(60, True)}
    view.controls["exponential_backoff"].value = False
    assert set(waits(view)) == {(120, None, False)}
    assert figures(view) == {
        "Outcome": "success",
        "Pokes": "6",
        "Noticed late by": "1m",
        "Slot held for": "10m",
        "Pokes of all the sensors": "60",
        "Each wait": "2m, 2m, 2m, 2m, 2m",
    }
    assert "at most 10." in view.picture.still


@pytest.mark.parametrize("mode", ["poke", "reschedule"])
def test_it_starts_from_the_sources_sensor_and_repeats_its_pokes(mode):
    with DAG("sales") as dag:
        FileSensor(task_id="csv", filepath="/in/a.csv", poke_interval=25, exponential_backoff=True, mode=mode)
    run = simulate(dag, world=World().file_arrives("/in/a.csv", "17m"))
    view = backoff_explorer(run)
    assert (view.values["poke_interval"], view.values["arrival"]) == (25, 17 * 60)
    assert view.picture.run["csv"].pokes == run["csv"].pokes
    assert backoff_explorer(run, poke_interval=5).values["poke_interval"] == 5


def behind_a_task(schedule=None, **arguments):
    with DAG("d", schedule=schedule, start_date=START) as dag:
        first = PythonOperator(task_id="first", python_callable=lambda: time.sleep(600))
        first >> FileSensor(task_id="wait", filepath="/x", **arguments)
    return dag


@pytest.mark.parametrize("schedule", [None, "30 0 * * *"])
@pytest.mark.parametrize("mode", ["poke", "reschedule"])
def test_a_sensor_that_starts_late_keeps_its_waits(mode, schedule):
    dag = behind_a_task(schedule, exponential_backoff=True, mode=mode)
    run = simulate(dag, world=World().file_arrives("/x", "2h"))
    view = backoff_explorer(run)
    assert (view.picture.run["wait"].pokes, view.values["arrival"]) == (run["wait"].pokes, 7200)
    assert "not your run" not in repr(view)
    view.controls["timeout"].value = 86_400  # changes no wait
    assert view.picture.run["wait"].pokes == run["wait"].pokes
    assert "not your run" in repr(view)


def test_the_sources_retries_and_execution_timeout_show():
    dag = behind_a_task(execution_timeout=timedelta(seconds=150), retries=1, retry_delay=timedelta(0))
    view = backoff_explorer(dag, sensors=1)
    shown = figures(view)
    assert (shown["AirflowTaskTimeout"], shown["Pokes"], shown["Pokes of all the sensors"]) == (
        "failed",
        "6",
        "6",
    )


@pytest.mark.parametrize("arguments", [{}, {"mode": "reschedule"}, {"deferrable": True}, {"soft_fail": True}])
def test_a_file_that_comes_after_the_timeout_still_arrives(arguments):
    view = backoff_explorer(behind_a_task(timeout=300, **arguments), world=World().file_arrives("/x", "20m"))
    assert arrival(view) == "20m"
    view.controls["timeout"].value = 3600
    assert figures(view)["Outcome"] == "success"


@pytest.mark.parametrize(("timeout", "label", "late"), [(900, "≤ 3m", "≤ 1m"), (60, "not seen", "-")])
def test_an_arrival_that_the_run_does_not_show_is_not_made_up(timeout, label, late):
    with DAG("d") as dag:
        PythonSensor(
            task_id="wait", python_callable=lambda: time.time() > START.timestamp() + 150, timeout=timeout
        )
    view = backoff_explorer(dag)
    assert (arrival(view), figures(view)["Noticed late by"]) == (label, late)


def test_a_source_that_runs_away_is_reported_in_place_of_figures():
    def spin():
        while True:
            pass

    with DAG("d") as dag:
        PythonSensor(task_id="wait", python_callable=spin)
    view = backoff_explorer(dag, limits=Limits(stall_seconds=0.3))
    assert (view.picture.still, "stall_seconds" in view.picture.html) == (None, True)


def test_a_sensor_that_never_started_gets_no_figures():
    with DAG("d") as dag:
        PythonOperator(task_id="a", python_callable=lambda: 1 / 0) >> FileSensor(task_id="w", filepath="/x")
    view = backoff_explorer(dag)
    assert (view.picture.still, "w ended as upstream_failed" in view.picture.html) == (None, True)


def test_the_load_ends_where_the_sensor_crashed():
    with DAG("d") as dag:
        PythonSensor(task_id="w", python_callable=lambda: 1 / 0)
    assert figures(backoff_explorer(dag, sensors=20))["Pokes of all the sensors"] == "20+"


def test_a_sensor_that_starts_from_its_trigger_is_copied_from_that_moment():
    dag = behind_a_task(deferrable=True, start_from_trigger=True)
    view = backoff_explorer(dag, world=World().file_arrives("/x", "20m"))
    assert 600 < view.picture.run["wait"].pokes[0] < 603


def test_what_never_arrives_times_out():
    assert figures(backoff_explorer(arrival=None, timeout="10m"))["AirflowSensorTimeout"] == "failed"


def test_a_picture_that_stops_early_says_so():
    view = backoff_explorer(poke_interval=1, exponential_backoff=False, arrival=None, timeout="7d")
    assert "Simulated only up to" in repr(view)
    assert figures(view)["Pokes of all the sensors"].endswith("+")


@pytest.mark.parametrize(
    "arguments",
    [{"mode": "defer"}, {"sensors": 0}, {"timeout": None}, {"poke_interval": -1}, {"exponential_backoff": 2}],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(DeferlabError):
        backoff_explorer(**arguments)


def test_a_source_needs_a_sensor():
    with DAG("d") as dag:
        EmptyOperator(task_id="t")
    with pytest.raises(DeferlabError, match="needs a sensor"):
        backoff_explorer(dag)


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_scale_of_the_waits_is_not_cut_off(language):
    with speaking(language):
        drawing = parseString(backoff_explorer(poke_interval=60, arrival="4h").picture.still)
    ending = [
        label for label in drawing.getElementsByTagName("text") if "dl-end" in label.getAttribute("class")
    ]
    assert len(ending) > 3
    for label in ending:
        assert text_width(label.firstChild.data, 12) <= float(label.getAttribute("x"))
