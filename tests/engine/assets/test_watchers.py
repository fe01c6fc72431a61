"""Asset watchers on the triggerer."""

import asyncio
import os
import socket
import time
from datetime import timedelta

import pytest

from deferlab import DAG, Asset, AsyncClient, EmptyOperator, TriggerEvent, WaitSensor, World, check, simulate
from deferlab.messages import DeferlabError, Unsupported
from deferlab.sdk.definitions.assets import AssetWatcher
from deferlab.sdk.trigger import BaseEventTrigger
from deferlab.standard.file_watchers import DirectoryFileDeleteTrigger, FileDeleteTrigger
from deferlab.standard.files import FileTrigger


class Plain(BaseEventTrigger):
    def serialize(self):
        return f"{__name__}.{type(self).__name__}", {}


class OnlyLooks(Plain):
    async def run(self):
        while not os.path.exists("/in/x"):
            await asyncio.sleep(5)
        yield TriggerEvent(True)


class Remembers(Plain):
    async def run(self):
        while True:
            if await AsyncClient("api").exists("/x") and not self.asset_state_store.get("seen"):
                self.asset_state_store.set("seen", True)
                yield TriggerEvent("x")
            await asyncio.sleep(3600)


class Blocks(Plain):
    async def run(self):
        while True:
            time.sleep(600)
            await asyncio.sleep(1)
        yield


class Raises(Plain):
    async def run(self):
        raise OSError("no queue")
        yield


class Connects(Plain):
    async def run(self):
        with pytest.raises(BaseException, match="network"):
            socket.create_connection(("127.0.0.1", self.port))
        yield TriggerEvent(True)


def watched(*triggers):
    assets = [Asset(f"a{n}", watchers=[AssetWatcher(f"w{n}", each)]) for n, each in enumerate(triggers)]
    with DAG("watched", schedule=assets) as dag:
        EmptyOperator(task_id="consume")
    return dag


def deferring():
    with DAG("deferring") as dag:
        WaitSensor(task_id="wait", time_to_wait=timedelta(minutes=5), deferrable=True)
    return dag


def arrivals(*times):
    world = World()
    for at in times:
        world.file_arrives("/in/x", at)
    return world


@pytest.mark.parametrize(
    "trigger", [FileDeleteTrigger("/in/x"), DirectoryFileDeleteTrigger(directory="/in", filename="x")]
)
def test_each_file_gives_one_run_and_the_simulation_ends(trigger):
    run = simulate(watched(trigger), world=arrivals("1m", "3h"))
    assert [one.started_at // 60 for one in run.runs] == [1, 180]
    assert (run.state, run.notes, run.duration // 60) == ("success", (), 180)


def test_one_that_only_looks_starts_runs_without_end():
    assert len(simulate(watched(OnlyLooks()), world=arrivals(60), until=160).runs) > 90
    run = simulate(watched(OnlyLooks()), world=arrivals(60))
    assert len(run.runs) < 20
    assert "endless-watcher" in [note.code for note in run.notes]


def test_a_slow_one_is_given_time_after_the_script_ends():
    (one,) = simulate(watched(Remembers()), world=World().file_arrives("/x", "10m", on="api")).runs
    assert one.started_at // 3600 == 1
    assert one.asset_events[0].extra == {"from_trigger": True, "payload": "x"}


def test_equal_triggers_are_one_and_feed_both_assets():
    run = simulate(watched(FileDeleteTrigger("/in/x"), FileDeleteTrigger("/in/x")), world=arrivals(60))
    assert [event.asset for event in run.runs[0].asset_events] == ["a0", "a1"]


def test_it_keeps_a_place_on_the_triggerer():
    dags = [watched(FileDeleteTrigger("/in/x")), deferring()]
    run = simulate(dags, world=arrivals(60), triggerer_capacity=1, until="1h")
    assert run["wait"].state == "deferred"
    assert run.why("wait").codes[:2] == ["capacity", "watchers"]
    assert simulate(dags, triggerer_capacity=2)["wait"].state == "success"


@pytest.mark.parametrize("fault", ["stop_triggerer", "kill_triggerer"])
def test_it_sees_nothing_while_the_triggerer_is_down(fault):
    world = getattr(arrivals("20m"), fault)("10m").start_triggerer("1h")
    assert [
        one.started_at // 60 for one in simulate(watched(FileDeleteTrigger("/in/x")), world=world).runs
    ] == [60]


def test_with_no_triggerer_nothing_comes():
    assert not simulate(watched(FileDeleteTrigger("/in/x")), world=arrivals(60), triggerers=0).runs


def test_one_that_blocks_holds_up_tasks_and_is_named():
    run = simulate(watched(Blocks()), deferring(), until="1h")
    assert run["wait"].ended_at > 600
    assert "The trigger of w0 blocks" in str(run.why("wait", at=400))


def test_one_that_fails_is_started_again_and_noted():
    run = simulate(watched(Raises()), until=10)
    assert sum(event.kind == "error" for event in run.events) >= 9
    assert any("OSError: no queue" in str(note.message) for note in run.notes)


def test_what_follows_forbidden_io_is_no_event(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setattr(Connects, "port", server.getsockname()[1], raising=False)
        run = simulate(watched(Connects()))
    assert not run.runs
    assert "refused" in [note.code for note in run.notes]


def test_an_asset_that_no_dag_is_scheduled_on_is_not_watched():
    with DAG("d") as dag:
        EmptyOperator(task_id="t", outlets=[Asset("a", watchers=[AssetWatcher("w", Raises())])])
    assert not [event for event in simulate(dag).events if event.kind == "watcher"]


@pytest.mark.parametrize("watchers", [[Raises()], Raises(), AssetWatcher("w", Raises()), "w"])
def test_watchers_must_be_a_list_of_asset_watchers(watchers):
    with pytest.raises(TypeError, match=r"Write watchers=\[AssetWatcher"):
        Asset("a", watchers=watchers)


def test_a_timedelta_as_the_interval_fails_the_trigger_and_is_named():
    run = simulate(watched(FileDeleteTrigger("/in/x", poke_interval=timedelta(minutes=1))), until="5s")
    [note] = [note for note in run.notes if note.code == "watcher-failed"]
    assert "poke_interval must be a number of seconds" in str(note.message)
    assert note.location.file == __file__


def test_what_cannot_be_a_watcher():
    with pytest.raises(ValueError, match="BaseEventTrigger"):
        AssetWatcher("w", FileTrigger("/x"))
    with pytest.raises(Unsupported, match="queue"):
        AssetWatcher("w", Raises(queue="other"))
    with pytest.raises(DeferlabError, match="has no AssetWatcher"):
        simulate(watched(Raises()), airflow="2.11")


@pytest.mark.parametrize(
    ("trigger", "rules"), [(OnlyLooks, {"endless-watcher"}), (Blocks, {"blocking-call"}), (Remembers, set())]
)
def test_the_checker_tries_watchers(trigger, rules):
    assert check(watched(trigger())).rules - {"trigger-not-importable"} == rules
