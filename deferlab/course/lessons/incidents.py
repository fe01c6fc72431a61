"""The incidents of lesson 13. A learner sees only their `Evidence`: reading this file gives the answers."""

import asyncio
import time
from collections.abc import AsyncIterator
from datetime import timedelta
from typing import Any

from deferlab.course.evidence import Evidence
from deferlab.engine.settings import Pool
from deferlab.messages import DeferlabError, Message
from deferlab.run import Run
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.trigger import BaseTrigger, TriggerEvent
from deferlab.simulation import simulate
from deferlab.standard.external import ExternalTaskSensor
from deferlab.standard.files import FileSensor
from deferlab.standard.python import PythonOperator
from deferlab.world.clients import AsyncClient, Client
from deferlab.world.world import World

_NOW = 6 * 3600


def work(task_id: str, seconds: float = 90) -> BaseOperator:
    """A task that keeps its worker busy for that long."""
    return PythonOperator(task_id=task_id, python_callable=lambda: time.sleep(seconds))


def stock_dag(seconds: float = 600) -> DAG:
    """Another team's Dag, whose task `publish` starts at 02:30 and takes that long."""
    with DAG("stock", schedule="30 2 * * *") as dag:
        work("publish", seconds)
    return dag


def invoices() -> Run:
    """A timeout that was meant as hours, hidden by `soft_fail`."""
    path = "/data/invoices.csv"
    with DAG("invoices", schedule="@daily") as dag:
        FileSensor(task_id="wait_export", filepath=path, timeout=6, soft_fail=True) >> work("send")
    return simulate(dag, world=World().file_arrives(path, at="40m"), until=_NOW)


def margins(delta: timedelta = timedelta(hours=1)) -> Run:
    """An `execution_delta` from before the other Dag moved to 02:30."""
    with DAG("margins", schedule="0 3 * * *") as dag:
        wait = ExternalTaskSensor(
            task_id="wait_stock",
            external_dag_id="stock",
            external_task_id="publish",
            execution_delta=delta,
            poke_interval=900,
            timeout=7200,
        )
        wait >> work("compute")
    return simulate(dag, stock_dag(), until=_NOW)


def finance() -> Run:
    """A pool that counts deferred tasks, and so is full with one task running."""
    in_pool = {"pool": "warehouse"}
    with DAG("crm", schedule="@daily", default_args=in_pool) as crm:
        FileSensor(
            task_id="wait_leads", filepath="/data/leads.csv", mode="reschedule", poke_interval=8 * 3600
        )
        FileSensor(task_id="wait_calls", filepath="/data/calls.csv", poke_interval=1800)
    with DAG("ads", schedule="0 1 * * *", default_args=in_pool) as ads:
        prepare = work("prepare")
        for name in ("clicks", "views"):
            path = f"/data/{name}.csv"
            prepare >> FileSensor(task_id=f"wait_{name}", filepath=path, deferrable=True, poke_interval=600)
    with DAG("finance", schedule="0 2 * * *", default_args=in_pool) as dag:
        work("load") >> work("report")
    return simulate(dag, ads, crm, pools={"warehouse": Pool(3, include_deferred=True)}, until=_NOW)


def shipments() -> Run:
    """The only triggerer crashes before the file comes."""
    path = "/data/manifest.csv"
    with DAG("shipments", schedule="@daily") as dag:
        FileSensor(task_id="wait_manifest", filepath=path, deferrable=True, poke_interval=300) >> work("book")
    world = World().kill_triggerer(at="1h37m20s").file_arrives(path, at="2h10m")
    return simulate(dag, world=world, until=_NOW)


class QuoteTrigger(BaseTrigger):
    """Asks a market's service for its closing prices. With `blocks`, it uses a synchronous client."""

    def __init__(self, market: str, interval: float, blocks: bool) -> None:
        super().__init__()
        self.market = market
        self.interval = interval
        self.blocks = blocks

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Its class path and arguments."""
        arguments = {"market": self.market, "interval": self.interval, "blocks": self.blocks}
        return f"{__name__}.QuoteTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Fire once the prices are there."""
        while not await self._has_closed():
            await asyncio.sleep(self.interval)
        yield TriggerEvent(self.market)

    async def _has_closed(self) -> bool:
        self.log.info("Asking for the closing prices of %s", self.market)
        if self.blocks:
            return bool(Client(self.market).exists("close"))
        return bool(await AsyncClient(self.market).exists("close"))


class _WaitForQuotes(BaseOperator):
    def __init__(self, *, market: str, interval: float, blocks: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.arguments = (market, interval, blocks)

    def execute(self, context: Context) -> None:
        self.defer(trigger=QuoteTrigger(*self.arguments), method_name="execute_complete")

    def execute_complete(self, context: Context, event: str) -> str:
        return event


def quotes() -> Run:
    """One trigger of four calls a slow service without awaiting it. Another awaits a slower one."""
    with DAG("quotes", schedule="55 5 * * *") as dag:
        _WaitForQuotes(task_id="wait_bonds", market="bonds", interval=45)
        _WaitForQuotes(task_id="wait_fx", market="fx", interval=10)
        _WaitForQuotes(task_id="wait_metals", market="metals", interval=70, blocks=True)
        _WaitForQuotes(task_id="wait_shares", market="shares", interval=60)
    world = World().slow("metals", 25).slow("shares", 50)
    return simulate(dag, world=world, until=_NOW)


INCIDENTS = {each.__name__: each for each in (invoices, margins, finance, shipments, quotes)}


def incident(name: str) -> Evidence:
    """Simulate one incident up to 06:00, and give what Airflow would show of it then."""
    if name not in INCIDENTS:
        known = ", ".join(INCIDENTS)
        raise DeferlabError(
            Message("There is no incident {name!r}. There are: {known}.", name=name, known=known)
        )
    return Evidence(INCIDENTS[name](), _NOW)
