"""Lists, & and |, and dataset-or-time: which runs three events give, and what each run sees."""

# follow: ["v2_asset_conditions_all", "v2_asset_conditions_any", "v2_asset_conditions_mixed", "v2_asset_conditions_or_time"]
import time
from datetime import datetime

from airflow.operators.python import PythonOperator
from airflow import DAG
from airflow.datasets import Dataset
from airflow.timetables.datasets import DatasetOrTimeSchedule
from airflow.timetables.trigger import CronTriggerTimetable

a = Dataset("v2_asset_conditions_a")
b = Dataset("x-test://v2_asset_conditions/b")
never = Dataset("v2_asset_conditions_never")


def show(dag_run, **context):
    print(f"MARK type {getattr(dag_run.run_type, 'value', dag_run.run_type)}, id {dag_run.run_id.split('__')[0]}")
    print(f"MARK dates {[key for key in ('logical_date', 'ds', 'data_interval_end') if context.get(key)]}")
    for key, found in sorted(context["triggering_dataset_events"].items(), key=lambda item: str(item[0])):
        found = sorted(found, key=lambda event: event.timestamp)
        seen = [(event.extra, event.source_task_id, event.source_map_index) for event in found]
        print(f"MARK {type(key).__name__} {getattr(key, 'name', key)}: {seen}")
    source = found[-1].source_dag_run
    print(f"MARK interval is the producer's {context['data_interval_end'] == source.data_interval_end}")
    print(f"MARK dated after it {dag_run.logical_date > source.logical_date}, by hand {dag_run.external_trigger}")


def consumer(name, schedule, **options):
    with DAG(f"v2_asset_conditions_{name}", schedule=schedule, **options) as dag:
        PythonOperator(task_id="show", python_callable=show)
    return dag


def update(name, asset, number, after=0):
    def work(outlet_events):
        time.sleep(after)
        outlet_events[asset].extra = {"n": number}

    return PythonOperator(task_id=name, python_callable=work, outlets=[asset])


with DAG("v2_asset_conditions", schedule=None):
    update("first", a, 1) >> update("second", a, 2, after=12) >> update("third", b, 3, after=12)

yearly = CronTriggerTimetable("0 0 29 2 *", timezone="UTC")
START = {"start_date": datetime(2020, 1, 1), "catchup": False}
consumer("all", [a, b], **START)
consumer("any", a | b, **START)
consumer("mixed", (a | never) & b, **START)
consumer("or_time", DatasetOrTimeSchedule(timetable=yearly, datasets=[b]), start_date=datetime(2020, 1, 2), catchup=False)
