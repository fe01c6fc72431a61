"""Partitioned assets: which keys start a run under each mapper, and with which events."""

# follow: ["asset_partitions_same", "asset_partitions_hour", "asset_partitions_both", "asset_partitions_listed", "asset_partitions_product", "asset_partitions_segments", "asset_partitions_early", "asset_partitions_scattered", "asset_partitions_week", "asset_partitions_plain"]
import time

from airflow.sdk import (
    DAG,
    AllowedKeyMapper,
    Asset,
    FanOutMapper,
    FixedKeyMapper,
    IdentityMapper,
    MinimumCount,
    PartitionedAssetTimetable,
    PartitionedAtRuntime,
    ProductMapper,
    RollupMapper,
    SegmentWindow,
    StartOfDayMapper,
    StartOfHourMapper,
    StartOfWeekMapper,
    WeekWindow,
    task,
)

region, time_a, time_b, pair = (Asset(f"asset_partitions_{name}") for name in ("region", "a", "b", "pair"))
REGIONS = SegmentWindow(["us", "eu", "apac"])


def send(task_id, keys):
    @task(task_id=task_id, outlets=list(keys))
    def work(outlet_events=None):
        time.sleep(15)
        for asset, key in keys.items():
            if key:
                outlet_events[asset].add_partitions(key)

    return work()


@task
def show(dag_run=None, **context):
    events = sorted(str(each.partition_key) for found in context["triggering_asset_events"].values() for each in found)
    print("MARK", dag_run.partition_key, context["partition_key"], dag_run.partition_date, context.get("ds"), events)


def consumer(name, assets, mapper=IdentityMapper()):
    schedule = PartitionedAssetTimetable(assets=assets, default_partition_mapper=mapper)
    with DAG(f"asset_partitions_{name}", schedule=schedule):
        show()


with DAG("asset_partitions", schedule=PartitionedAtRuntime()):
    (
        send("first", {region: "us", time_a: "2026-06-10T03:10:00", pair: "us|2026-06-10T03:00:00"})
        >> send("second", {region: "eu", time_b: "2026-06-10T04:00:00", time_a: "nonsense"})
        >> send("third", {region: "apac", time_b: "2026-06-10T03:50:00", pair: None})
    )

consumer("same", pair)
consumer("hour", time_a, StartOfHourMapper())
consumer("both", time_a & time_b, StartOfHourMapper())
consumer("listed", region, AllowedKeyMapper(["eu"]))
consumer("product", pair, ProductMapper(IdentityMapper(), StartOfDayMapper()))
consumer("segments", region, RollupMapper(upstream_mapper=FixedKeyMapper("all"), window=REGIONS))
consumer("early", region, RollupMapper(upstream_mapper=FixedKeyMapper("all"), window=REGIONS, wait_policy=MinimumCount(2)))
consumer("scattered", pair, FanOutMapper(upstream_mapper=IdentityMapper(), window=REGIONS, downstream_mapper=IdentityMapper()))
consumer("week", time_a, FanOutMapper(upstream_mapper=StartOfWeekMapper(), window=WeekWindow()))
with DAG("asset_partitions_plain", schedule=[pair]):
    show()
