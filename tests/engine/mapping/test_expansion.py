"""Mapped tasks in a run: what the recordings of real Airflow cannot show."""

import time
from datetime import datetime, timedelta

import pytest

from deferlab import (
    DAG,
    BaseOperator,
    DeferlabError,
    FileSensor,
    Limits,
    World,
    simulate,
    task,
    task_group,
)
from deferlab.engine.mapping.expansion import Expansion
from deferlab.standard.stand_ins import stand_in

RELEASES = pytest.mark.parametrize("airflow", ["3.4", "2.11"])
BUILT = []


@task
def echo(x):
    return x


@task
def total(values):
    return sum(values)


def states(run):
    return {each.name: str(each.state) for each in run}


def test_instances_stand_beside_their_task_and_keep_their_own_events():
    with DAG("d") as dag:
        total(echo.override(task_id="each").expand(x=echo([1, 2, 3])))
    run = simulate(dag)
    assert list(run.to_dict()["runs"][0]["tasks"]) == ["echo", "each[0]", "each[1]", "each[2]", "total"]
    assert [each.index for each in run] == [0, 1, 2, 3, 4]
    assert (run["each[2]"].task_id, run["each[2]"].map_index) == ("each", 2)
    assert "Returned value was: 3" in str(run["each[2]"].log)
    assert (run["total"].upstream, run["total"].return_value) == ((1, 2, 3), 6)
    with pytest.raises(KeyError, match=r"The tasks are: each\[0\], each\[1\]"):
        run["each"]


@RELEASES
def test_mapped_sensors_fill_a_pool_in_order_of_index(airflow):
    with DAG("d") as dag:
        FileSensor.partial(task_id="wait", pool="small").expand(filepath=["/a", "/b", "/c"])
    world = World().file_arrives("/a", "1h").file_arrives("/b", "2h").file_arrives("/c", 0)
    run = simulate(dag, world=world, pools={"small": 2}, airflow=airflow)
    assert [each.ended_at // 3600 for each in run] == [1, 2, 1]


@RELEASES
def test_a_run_timeout_skips_every_instance(airflow):
    with DAG("d", dagrun_timeout=timedelta(minutes=5)) as dag:
        FileSensor.partial(task_id="wait", mode="reschedule").expand(filepath=["/a", "/b"])
    run = simulate(dag, airflow=airflow)
    assert (run.state, states(run)) == ("failed", {"wait[0]": "skipped", "wait[1]": "skipped"})


def test_the_world_acts_on_one_instance_or_on_all():
    with DAG("d") as dag:
        FileSensor.partial(task_id="wait").expand(filepath=["/a", "/b"])
    run = simulate(dag, world=World().clear("wait[1]", "5m").mark("d.wait", "success", "10m"))
    assert [(each.try_number, each.state) for each in run] == [(1, "success"), (2, "success")]
    with pytest.raises(DeferlabError, match="no DAG has"):
        simulate(dag, world=World().clear("other[0]", 1))


@RELEASES
@pytest.mark.parametrize(
    ("second", "expected"),
    [(1, ["success", "removed"]), (3, ["success"] * 3), (0, ["removed", "removed"])],
)
def test_clearing_fits_the_instances_to_a_new_input(airflow, second, expected):
    @task
    def listing(ti=None):
        return [5] * (2 if ti.try_number == 1 else second)

    with DAG("d") as dag:
        total(echo.expand(x=listing()))
    world = World().clear("listing", 60).clear("echo", 60).clear("total", 60)
    run = simulate(dag, world=world, airflow=airflow)
    assert [each.state for each in run.runs[0].instances_of("echo")] == expected
    assert run.state == "success"


def test_depends_on_past_waits_for_every_instance():
    @task(depends_on_past=True)
    def work(seconds):
        time.sleep(seconds)

    with DAG("d", schedule="@hourly", start_date=datetime(2026, 1, 1)) as dag:
        work.expand(seconds=[1, 5000])
    run = simulate(dag, until="90m")
    assert 5000 < run.runs[1]["work[0]"].ended_at < 5010


def test_an_operator_is_built_once_in_each_process_and_never_for_the_dag():
    class Counts(BaseOperator):
        def __init__(self, *, item, **kwargs):
            super().__init__(**kwargs)
            BUILT.append(item)

        def execute(self, context):
            return [BUILT, self.retries]

    with DAG("d") as dag:
        Counts.partial(task_id="t").expand(item=["a", "b"]).retries = 4
    assert [each.return_value for each in simulate(dag)] == [[["a"], 4], [["b"], 4]]
    assert BUILT == []


def test_an_instance_cannot_change_the_items_of_another():
    @task
    def grow(items, shared):
        items.append(1)
        shared.append(1)
        return len(items) + len(shared)

    @task_group
    def group(items):
        grow(items, [])

    same = []
    with DAG("d") as dag:
        grow.partial(shared=[]).expand(items=[same, same])
        group.expand(items=[same, same])
    assert [each.return_value for each in simulate(dag)] == [2] * 4


def test_an_error_in_the_label_fails_the_try():
    with DAG("d") as dag:
        echo.override(task_id="good", map_index_template="{{ x }}").expand(x=[1])
        echo.override(task_id="bad", map_index_template="{{ nothing }}").expand(x=[1])
    assert [each.error for each in simulate(dag)] == [None, "UndefinedError"]


def test_mapping_over_a_stand_in_is_refused_by_name():
    with DAG("d") as dag:
        echo.expand(x=stand_in("S3ListOperator", False)(task_id="keys").output)
    assert "mapping over the result of S3ListOperator" in simulate(dag)["keys"].failure.message


def test_the_limit_on_task_instances_covers_expansion():
    with DAG("d") as dag:
        echo.expand(x=range(10**9))
    assert simulate(dag, limits=Limits(task_instances=100)).stop_note.code == "task_instances"


def test_the_schedulers_work_grows_linearly(monkeypatch):
    verdict = Expansion.verdict
    calls = []
    monkeypatch.setattr(Expansion, "verdict", lambda self, ti: calls.append(ti) or verdict(self, ti))
    with DAG("d") as dag:
        first = echo.expand(x=range(100))
        first >> echo.expand(x=range(100))
        total(echo.expand(x=first))
    assert simulate(dag)["total"].return_value == 4950
    assert len(calls) < 1000
