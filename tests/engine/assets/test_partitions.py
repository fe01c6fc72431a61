"""Runs for partitions of assets, and runs that wait for both a time and assets. Recordings cover the rest."""

from datetime import UTC, datetime

import pytest

from deferlab import DAG, Asset, BashOperator, World, simulate
from deferlab.engine.schedules.on_assets import AssetAndTimeSchedule
from deferlab.engine.schedules.partitioned import PartitionedAssetTimetable
from deferlab.messages import DeferlabError
from deferlab.sdk.definitions import partition_mappers as mappers
from deferlab.sdk.definitions import partition_windows as windows
from deferlab.standard.timetables import CronPartitionTimetable, CronTriggerTimetable

A = Asset("a")
DAILY = mappers.RollupMapper(upstream_mapper=mappers.StartOfDayMapper(), window=windows.DayWindow())
WEEK = {"upstream_mapper": mappers.StartOfWeekMapper(), "window": windows.WeekWindow()}
TIME = "2026-02-11T03:00:00"


def consumer(schedule, **options):
    with DAG("consumer", schedule=schedule, **options) as dag:
        BashOperator(task_id="read", bash_command="sleep 60")
    return dag


def by(mapper):
    return PartitionedAssetTimetable(assets=A, default_partition_mapper=mapper)


def test_a_rollup_starts_with_the_last_hour_of_its_day():
    with DAG("hourly", schedule=CronPartitionTimetable("0 * * * *", timezone="UTC")) as hourly:
        BashOperator(task_id="write", bash_command="true", outlets=[A])
    run = simulate(hourly, consumer(by(DAILY)), until="46h")
    (day,) = (each for each in run.runs if each.dag_id == "consumer")
    assert (day.partition_key, day.started_at // 3600, len(day.asset_events)) == ("2026-01-01", 23, 24)
    assert "a[2026-01-01T23:00:00]" in str(run.why("read", at="22h30m"))


def test_max_active_runs_only_keeps_partitioned_runs_queued():
    dag = consumer(by(mappers.FanOutMapper(**WEEK)), max_active_runs=1)
    run = simulate(dag, world=World().asset_event("a", 0, partition_key=TIME))
    assert [(each.partition_key[-2:], each.started_at // 60) for each in run.runs] == [
        (f"{9 + day:02}", day) for day in range(7)
    ]


@pytest.mark.parametrize(
    ("schedule", "key", "reason"),
    [
        ([A], "x", "had a partition key"),
        (by(None), None, "had no partition key"),
        (by(mappers.StartOfDayMapper()), "x", "StartOfDayMapper dropped an event of a with the key 'x'"),
        (by(mappers.FanOutMapper(**WEEK, max_downstream_keys=6)), TIME, "7 > max_downstream_keys=6"),
        (by(DAILY), TIME, "still wait for events: 2026-02-11."),
    ],
)
def test_a_note_says_why_an_event_started_nothing(schedule, key, reason):
    run = simulate(consumer(schedule), world=World().asset_event("a", 0, partition_key=key))
    (note,) = run.notes
    assert not run.runs
    assert reason in str(note.message)


@pytest.mark.parametrize(
    ("mapper", "key", "start"),
    [
        (mappers.StartOfWeekMapper(), "2026-02-09 (W07)", datetime(2026, 2, 9, tzinfo=UTC)),
        (mappers.StartOfQuarterMapper(), "2026-Q1", datetime(2026, 1, 1, tzinfo=UTC)),
        (mappers.StartOfMonthMapper(timezone="Asia/Tokyo"), "2026-02", datetime(2026, 1, 31, 15, tzinfo=UTC)),
    ],
)
def test_a_time_maps_to_its_period(mapper, key, start):
    assert (mapper.to_downstream(TIME), mapper.to_partition_date(key)) == (key, start)


@pytest.mark.parametrize(
    ("window", "count", "first"),
    [
        (windows.MonthWindow(), 31, datetime(2026, 3, 1)),
        (windows.MonthWindow(direction="backward"), 28, datetime(2026, 2, 2)),
        (windows.QuarterWindow(direction="backward"), 3, datetime(2026, 1, 1)),
    ],
)
def test_the_members_of_a_window(window, count, first):
    members = window.to_upstream(datetime(2026, 3, 1))
    assert (len(members), members[0]) == (count, first)


@pytest.mark.parametrize(("key", "airflow"), [(" ", "3.4"), ("x" * 251, "3.4"), ("x", "2.11")])
def test_keys_that_airflow_would_not_take(key, airflow):
    with pytest.raises(DeferlabError, match="partition"):
        simulate(consumer([A]), world=World().asset_event("a", 0, partition_key=key), airflow=airflow)


@pytest.mark.parametrize(
    ("catchup", "expected"), [(False, [(2, 150), (3, 180)]), (True, [(0, 150), (1, 170)])]
)
def test_a_run_that_is_due_waits_for_new_events(catchup, expected):
    schedule = AssetAndTimeSchedule(timetable=CronTriggerTimetable("0 * * * *", timezone="UTC"), assets=A)
    dag = consumer(schedule, start_date=datetime(2026, 1, 1), catchup=catchup)
    run = simulate(dag, world=World().asset_event("a", "150m").asset_event("a", "170m"), until="6h")
    assert [(each.logical_date.hour, each.started_at // 60) for each in run.runs] == expected
