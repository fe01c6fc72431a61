"""Assets can be named, and are refused when they would act."""

import re

import pytest

from deferlab import Unsupported, World, simulate
from deferlab.cli import main
from deferlab.messages import DeferlabError

HEAD = """\
from airflow.datasets import Dataset
from airflow.providers.http.operators.http import HttpOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.triggers.file import FileDeleteTrigger
from airflow.sdk import DAG, Asset, AssetAlias, AssetOrTimeSchedule, AssetWatcher, asset, task
a, b = Asset("s3://a"), Asset(name="b", uri="s3://b")
"""


@pytest.mark.parametrize(
    ("use", "named"),
    [
        ("DAG('d', schedule=a)", "schedule=Asset"),
        ("DAG('d', schedule=[a, b])", "schedule=Asset"),
        ("DAG('d', schedule=a & b)", "Asset & Asset"),
        ("DAG('d', schedule=a | b)", "Asset | Asset"),
        ("DAG('d', schedule=Asset.ref(name='a'))", "Asset.ref"),
        ("DAG('d', schedule=AssetAlias('x'))", "AssetAlias"),
        ("DAG('d', schedule=AssetOrTimeSchedule(timetable=None, assets=a))", "AssetOrTimeSchedule"),
        ("DAG('d', schedule=[Dataset('x')])", "Dataset"),
        ("EmptyOperator(task_id='t', dag=DAG('d'), outlets=[a])", "outlets"),
        ("HttpOperator(task_id='t', dag=DAG('d'), inlets=[a])", "inlets"),
        ("task(print, dag=DAG('d'), outlets=[a])()", "outlets"),
        ("EmptyOperator(task_id='t', dag=DAG('d')).outlets = [a]", "outlets"),
        ("Asset('c', watchers=[object()])", "Asset(watchers"),
        ("Asset('c', watchers=[AssetWatcher(name='w', trigger=None)])", "AssetWatcher"),
        ("Asset('c', watchers=[AssetWatcher('w', FileDeleteTrigger('x'))])", "FileDeleteTrigger"),
        ("asset(schedule='@daily')(print)", "airflow.sdk.asset"),
    ],
)
def test_assets_are_refused_by_name(use, named, write, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["deferlab", "run", str(write(HEAD + use))])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert re.search(
        rf"my_dag.py:7: deferlab does not simulate assets \(.*{re.escape(named)}", capsys.readouterr().err
    )


def test_the_asset_sensor_is_a_stand_in(write):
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


EVENT_TRIGGER = """
    from airflow.providers.amazon.aws.triggers.s3 import S3KeyTrigger
    from airflow.providers.standard.triggers.file import FileTrigger
    from airflow.sdk import DAG, Asset, AssetWatcher, BaseOperator
    from airflow.triggers.base import BaseEventTrigger

    class Watches(FileTrigger, BaseEventTrigger): ...
    class Unused(FileTrigger, S3KeyTrigger): ...

    class Waits(BaseOperator):
        def execute(self, context):
            self.defer(trigger=Watches(__file__), method_name="done")

        def done(self, context, event): ...

    with DAG("d"):
        Waits(task_id="t")
"""


def test_an_event_trigger_is_an_ordinary_one_until_it_watches_an_asset(write):
    assert simulate(write(EVENT_TRIGGER))["t"].state == "success"
    watching = "    Asset('a', watchers=[AssetWatcher(name='w', trigger=Watches('/x'))])"
    with pytest.raises(Unsupported, match=r"assets .*AssetWatcher"):
        simulate(write(EVENT_TRIGGER + watching))
