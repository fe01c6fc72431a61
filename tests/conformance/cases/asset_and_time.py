"""AssetAndTimeSchedule: a run that is due waits for the assets, and takes their events."""

# setup: {"until": "1h"}
# follow: ["asset_and_time_one", "asset_and_time_both"]
import time
from datetime import datetime

from airflow.sdk import DAG, Asset, AssetAndTimeSchedule, CronTriggerTimetable, task

a = Asset("asset_and_time_a")
b = Asset("asset_and_time_b")


def update(number, asset):
    @task(task_id=f"send_{number}", outlets=[asset])
    def send(outlet_events=None):
        time.sleep(20)
        outlet_events[asset].extra = {"n": number}

    return send()


@task
def show(dag_run=None, ds=None, triggering_asset_events=None):
    numbers = sorted(event.extra["n"] for events in triggering_asset_events.values() for event in events)
    print("MARK", dag_run.run_id, ds, numbers)


with DAG("asset_and_time", schedule=None):
    update(1, a) >> update(2, a) >> update(3, b)
for name, assets in {"one": [a], "both": a & b}.items():
    with DAG(
        f"asset_and_time_{name}",
        schedule=AssetAndTimeSchedule(timetable=CronTriggerTimetable("0 0 * * *", timezone="UTC"), assets=assets),
        start_date=datetime(2020, 1, 1),
        end_date=datetime(2020, 1, 4),
        catchup=True,
        is_paused_upon_creation=True,
    ):
        show()
