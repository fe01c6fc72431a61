"""`AssetEventSensor`."""

import textwrap

import pytest

from deferlab import World, simulate
from deferlab.messages import DeferlabError


@pytest.fixture
def write(tmp_path):
    def write(text):
        path = tmp_path / "my_dag.py"
        path.write_text(textwrap.dedent(text))
        return path

    return write


def sensor(write, arguments):
    return write(f"""
        from datetime import timedelta
        from airflow.providers.standard.sensors.asset import AssetEventSensor, RunStart
        from airflow.sdk import DAG, Asset
        with DAG("d"):
            AssetEventSensor(task_id="t", asset=Asset("a"), timeout=3600, {arguments})
    """)


@pytest.mark.parametrize(
    ("arguments", "minute", "found"),
    [
        ("after=RunStart()", 10, [1]),
        ("after=RunStart(offset=timedelta(minutes=15))", 20, [2]),
        ("after='{{ ts }}', expected_count=3, ascending=False", 30, [3, 2, 1]),
        ("extra={'kind': 'full'}", 30, [3]),
        ("after=RunStart(), process_result=lambda events: events[1:]", 20, [2]),
        ("before=RunStart(offset=timedelta(minutes=15)), expected_count=2", 60, []),
    ],
)
def test_it_waits_for_the_events_that_pass_its_filters(arguments, minute, found, write):
    world = World()
    for n, kind in enumerate(["part", "part", "full"], 1):
        world.asset_event("a", at=600 * n, extra={"n": n, "kind": kind})
    task = simulate(sensor(write, arguments), world=world)["t"]
    assert task.ended_at // 60 == minute
    assert [event["extra"]["n"] for event in task.return_value or ()] == found
    assert not task.assumed


def test_a_note_says_that_nothing_produces_its_asset(write):
    (note,) = simulate(sensor(write, "after=RunStart()")).notes
    assert "t waits for a, which nothing given here produces" in str(note.message)


def test_it_waits_for_one_partition(write):
    world = World().asset_event("a", "10m", partition_key="w").asset_event("a", "20m", partition_key="x")
    task = simulate(sensor(write, "partition_key='x'"), world=world)["t"]
    assert (task.ended_at // 60, [event["partition_key"] for event in task.return_value]) == (20, ["x"])


@pytest.mark.parametrize("arguments", ["", "after=RunStart(), limit=1, count_policy='exact'"])
def test_arguments_that_airflow_rejects(arguments, write):
    with pytest.raises(DeferlabError, match="ValueError"):
        simulate(sensor(write, arguments))


def test_it_is_a_stand_in_if_the_world_says_how_long_it_takes(write):
    path = write("""
        from datetime import timedelta
        from airflow.providers.standard.sensors.asset import AssetEventSensor, DataIntervalEnd, RunStart
        from airflow.sdk import DAG, Asset
        common = dict(asset=Asset("s3://a"), after=DataIntervalEnd(), before=RunStart(offset=timedelta(1)))
        with DAG("d"):
            AssetEventSensor(task_id="found", mode="reschedule", poke_interval=1800, **common)
            AssetEventSensor(task_id="late", timeout=600, **common)
    """)
    run = simulate(path, world=World().takes("AssetEventSensor", "1h"))
    assert (run["found"].state, run["found"].launches, run["found"].assumed) == ("success", 3, True)
    assert run["late"].error == "AirflowSensorTimeout"
    with pytest.raises(DeferlabError, match="AssetEventSensor has no argument 'deferrable'"):
        simulate(write(path.read_text().replace("timeout=600", "deferrable=True")))
