from datetime import timedelta
from xml.dom.minidom import parseString

import pytest

from deferlab import DAG, DeferlabError, EmptyOperator, FileSensor, World, backoff_explorer, simulate


def waits(view):
    return [event.value for event in view.picture.run.tasks[0].events_of("wait")]


def figures(view):
    parseString(view.picture.still)
    return dict(line.split(": ") for line in repr(view).splitlines())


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
