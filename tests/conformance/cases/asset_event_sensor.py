"""AssetEventSensor, with its filters, and @asset."""

# follow: ["asset_event_sensor_made"]
import time

from airflow.providers.standard.sensors.asset import AssetEventSensor, RunStart
from airflow.sdk import DAG, Asset, asset, task

source = Asset("asset_event_sensor_source")
split = Asset("asset_event_sensor_split")


@task(outlets=[source, split])
def send(number, outlet_events=None):
    time.sleep(15)
    outlet_events[source].extra = {"n": str(number)}
    outlet_events[split].add_partitions(["eu", f"us{number}"])


def extras(events):
    return [event.extra for event in events]


def keys(events):
    return sorted(event.partition_key for event in events)


def sensor(task_id, asset=source, process_result=extras, **options):
    return AssetEventSensor(task_id=task_id, asset=asset, process_result=process_result, poke_interval=3, **options)


@asset(schedule=[source])
def asset_event_sensor_made(self, context, asset_event_sensor_source):
    print("MARK", self.name, self.uri, self.group, type(self).__name__, asset_event_sensor_source.name)
    print("MARK", [event.extra for event in context["triggering_asset_events"][source]])


with DAG("asset_event_sensor", schedule=None):
    sensor("both", after=RunStart(), expected_count=2)
    send.override(task_id="one")(1) >> send.override(task_id="two")(2) >> [
        sensor("latest", after=RunStart(), ascending=False, limit=1),
        sensor("by_extra", extra={"n": "1"}),
        sensor("exact", after=RunStart(), count_policy="exact", timeout=1),
        sensor("by_key", split, keys, partition_key="eu"),
        sensor("by_pattern", split, keys, partition_key_regexp_pattern="^us", timeout=1),
    ]
