"""Faults and false alarms that arise only among many DAGs, or with libraries that are not installed."""

import pytest

from deferlab import check

HEAD = """import asyncio
from datetime import datetime
import acme_sdk
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, BaseOperator, task
from airflow.triggers.base import BaseTrigger, TriggerEvent
START = datetime(2025, 1, 1)
"""


@pytest.fixture
def checked(tmp_path):
    def call(source, **options):
        (tmp_path / "night.py").write_text(HEAD + source)
        return check(tmp_path / "night.py", **options)

    return call


@pytest.mark.parametrize(
    ("count", "mode", "rules"), [(4, "poke", ["slot-starvation"]), (3, "poke", []), (4, "reschedule", [])]
)
def test_sensors_of_many_dags_can_keep_out_the_dag_that_they_watch(checked, count, mode, rules):
    source = f"""
with DAG("load", schedule="@daily", start_date=START):
    task(lambda: None, task_id="load")()
for n in range({count}):
    with DAG(f"report_{{n}}", schedule="@daily", start_date=START):
        ExternalTaskSensor(task_id="wait", external_dag_id="load", mode="{mode}")
"""
    assert [finding.rule for finding in checked(source, parallelism=4)] == rules


@pytest.mark.parametrize(
    ("call", "blocks"), [("client.api_get('/job')", True), ("await asyncio.to_thread(client.api_get)", False)]
)
def test_a_client_that_was_made_in_a_thread_still_blocks(checked, call, blocks):
    source = f"""
def connect():
    return acme_sdk.AcmeClient()
class Poll(BaseTrigger):
    def serialize(self):
        return "night.Poll", {{}}
    async def run(self):
        client = await asyncio.to_thread(connect)
        while not {call}:
            await asyncio.sleep(60)
        yield TriggerEvent(None)
"""
    assert any(finding.rule == "blocking-call" for finding in checked(source).errors) == blocks


def test_a_callback_that_cannot_be_run_is_no_finding(checked):
    findings = checked("""
with DAG("d"):
    task(lambda: None, task_id="t", on_success_callback=lambda context: acme_sdk.alert())()
""")
    assert not list(findings)
    assert "acme_sdk.alert" in str(findings)
