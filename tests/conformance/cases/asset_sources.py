"""Which endings of a task update its outlets, and how extras, aliases and inlets reach the reader."""

# follow: ["asset_sources_failed", "asset_sources_skipped", "asset_sources_empty", "asset_sources_ended", "asset_sources_resumed", "asset_sources_retried", "asset_sources_yielded", "asset_sources_alias"]
import asyncio
from datetime import datetime, timedelta

from airflow.exceptions import AirflowSkipException
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset, AssetAlias, BaseOperator, Metadata
from airflow.triggers.base import BaseTrigger, TriggerEvent, TaskSuccessEvent

NAMES = "failed skipped empty ended resumed retried yielded".split()
assets = {name: Asset(f"asset_sources_{name}") for name in NAMES}
alias = AssetAlias("asset_sources_alias")
behind = Asset("asset_sources_behind")


class Ping(BaseTrigger):
    def __init__(self, ends):
        super().__init__()
        self.ends = ends

    def serialize(self):
        return "asset_sources.Ping", {"ends": self.ends}

    async def run(self):
        await asyncio.sleep(1)
        yield TaskSuccessEvent() if self.ends else TriggerEvent(1)


class Defers(BaseOperator):
    def execute(self, context):
        context["outlet_events"][self.outlets[0]].extra["before"] = 1
        self.defer(trigger=Ping(self.task_id == "ended"), method_name="resume")

    def resume(self, context, event=None):
        context["outlet_events"][self.outlets[0]].extra["after"] = 1


def fails():
    raise ValueError("on purpose")


def skips():
    raise AirflowSkipException


def second_try(ti, outlet_events):
    outlet_events[assets["retried"]].extra[f"try{ti.try_number}"] = True
    if ti.try_number == 1:
        raise ValueError("on purpose")


def yields():
    yield Metadata(assets["yielded"], {"rows": 3, "a": 1})
    yield Metadata(behind, {"through": "alias"}, alias=alias)
    yield Metadata(assets["failed"], {"is": "no outlet"})
    return "done"


def reads(inlet_events, inlets):
    print(f"MARK {len(inlets)} {len(inlet_events)} {sorted(inlet_events[assets['yielded']][-1].extra.items())}")
    print(f"MARK {inlet_events[alias][-1].extra} {inlet_events[0][-1].source_task_id}")
    print(f"MARK {len(inlet_events[assets['failed']])}")
    return inlet_events[assets["empty"]]


def show(dag_run, **context):
    print(f"MARK type {getattr(dag_run.run_type, 'value', dag_run.run_type)}, id {dag_run.run_id.split('__')[0]}")
    print(f"MARK dates {[key for key in ('logical_date', 'ds', 'data_interval_end') if context.get(key)]}")
    for key, found in sorted(context["triggering_asset_events"].items(), key=lambda item: str(item[0])):
        found = sorted(found, key=lambda event: event.timestamp)
        seen = [(event.extra, event.source_task_id, event.source_map_index) for event in found]
        print(f"MARK {type(key).__name__} {getattr(key, 'name', key)}: {seen}")


def consumer(name, schedule, **options):
    with DAG(f"asset_sources_{name}", schedule=schedule, **options) as dag:
        PythonOperator(task_id="show", python_callable=show)
    return dag


with DAG("asset_sources", schedule=None):
    PythonOperator(task_id="failed", python_callable=fails, outlets=[assets["failed"]])
    PythonOperator(task_id="skipped", python_callable=skips, outlets=[assets["skipped"]])
    EmptyOperator(task_id="empty", outlets=assets["empty"])
    EmptyOperator(task_id="only_inlet", inlets=[assets["empty"]])
    Defers(task_id="ended", outlets=[assets["ended"]])
    Defers(task_id="resumed", outlets=[assets["resumed"]])
    PythonOperator(
        task_id="retried",
        python_callable=second_try,
        outlets=[assets["retried"]],
        retries=1,
        retry_delay=timedelta(seconds=8),
    )
    PythonOperator(
        task_id="yielded", python_callable=yields, outlets=[assets["yielded"], alias]
    ) >> PythonOperator(task_id="reads", python_callable=reads, inlets=[assets["yielded"], alias, assets["failed"]])

START = {"start_date": datetime(2020, 1, 1), "catchup": False}
for name in NAMES:
    consumer(name, [assets[name]], **START)
consumer("alias", [alias], **START)
