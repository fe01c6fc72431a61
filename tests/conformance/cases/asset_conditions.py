"""Lists, & and |, references and asset-or-time: which runs three events give, and what each run sees."""

# follow: ["asset_conditions_all", "asset_conditions_any", "asset_conditions_mixed", "asset_conditions_or_time", "asset_conditions_ref"]
import time
from datetime import datetime

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset, AssetOrTimeSchedule, CronTriggerTimetable

a = Asset("asset_conditions_a")
b = Asset("x-test://asset_conditions/b")
never = Asset("asset_conditions_never")


def show(dag_run, **context):
    print(f"MARK type {getattr(dag_run.run_type, 'value', dag_run.run_type)}, id {dag_run.run_id.split('__')[0]}")
    print(f"MARK dates {[key for key in ('logical_date', 'ds', 'data_interval_end') if context.get(key)]}")
    for key, found in sorted(context["triggering_asset_events"].items(), key=lambda item: str(item[0])):
        found = sorted(found, key=lambda event: event.timestamp)
        seen = [(event.extra, event.source_task_id, event.source_map_index) for event in found]
        print(f"MARK {type(key).__name__} {getattr(key, 'name', key)}: {seen}")


def consumer(name, schedule, **options):
    with DAG(f"asset_conditions_{name}", schedule=schedule, **options) as dag:
        PythonOperator(task_id="show", python_callable=show)
    return dag


def update(name, asset, number, after=0):
    def work(outlet_events):
        time.sleep(after)
        outlet_events[asset].extra = {"n": number}

    return PythonOperator(task_id=name, python_callable=work, outlets=[asset])


with DAG("asset_conditions", schedule=None):
    update("first", a, 1) >> update("second", a, 2, after=12) >> update("third", b, 3, after=12)

yearly = CronTriggerTimetable("0 0 1 1 *", timezone="UTC")
START = {"start_date": datetime(2020, 1, 1), "catchup": False}
consumer("all", [a, b], **START)
consumer("any", a | b, **START)
consumer("mixed", (a | never) & b, **START)
consumer("or_time", AssetOrTimeSchedule(timetable=yearly, assets=[b]), start_date=datetime(2090, 1, 1))
consumer("ref", [Asset.ref(uri="x-test://asset_conditions/b")])
