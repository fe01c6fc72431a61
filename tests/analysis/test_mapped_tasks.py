"""`why`, `compare` and `check` on mapped tasks."""

import pytest

from deferlab import (
    DAG,
    BaseSensorOperator,
    Client,
    ExternalTaskSensor,
    FileSensor,
    World,
    check,
    compare,
    simulate,
    task,
)


@task
def listing(values):
    return values


@task
def breaks():
    raise ValueError


class Remote(BaseSensorOperator):
    def __init__(self, *, path, **kwargs):
        super().__init__(**kwargs)
        self.path = path

    def poke(self, context):
        return Client("api").exists(self.path)


class Counts(Remote):
    seen = 0

    def poke(self, context):
        self.seen += 1
        return self.seen > 2


def codes(explanation):
    return [reason.code for reason in explanation.reasons]


def test_why_names_the_instances_that_fill_a_pool_and_their_own_timeouts():
    with DAG("d") as dag:
        given = listing([{"path": "/a", "timeout": 600}, {"path": "/b", "timeout": 1200}])
        Remote.partial(task_id="wait", pool="one").expand_kwargs(given)
    run = simulate(dag, pools={"one": 1})
    assert "held by: wait[0] (running)" in str(run.why("wait[1]", at="5m"))
    assert str(run.why("wait[1]")).startswith("wait[1] ended as failed")
    assert "timeout=20m" in str(run.why("wait[1]"))
    assert codes(run.why("wait[1]", at=0.1)) == ["not-expanded"]


def test_why_tells_an_empty_input_from_a_missing_one():
    with DAG("d") as dag:
        Remote.partial(task_id="empty").expand(path=listing([]))
        Remote.partial(task_id="missing", trigger_rule="all_done").expand(path=breaks())
    run = simulate(dag)
    assert codes(run.why("empty")) == ["empty-input"]
    assert "does not exist, of: breaks (failed)" in str(run.why("missing"))


def test_why_airflow_2_never_sees_a_mapped_task_done():
    with DAG("d") as dag:
        sensor = ExternalTaskSensor(
            task_id="wait", external_dag_id="d", external_task_id="listing", timeout=90
        )
        listing.expand(values=[1, 2]) >> sensor
    assert "counts-instances" in codes(simulate(dag, airflow="2.11").why("wait"))


@pytest.mark.parametrize("kind", [Remote, FileSensor])
def test_compare_changes_every_instance(kind):
    name = "path" if kind is Remote else "filepath"
    with DAG("d") as dag:
        kind.partial(task_id="wait").expand(**{name: listing(["/a", "/b"])})
    service = "api" if kind is Remote else None
    world = World().file_arrives("/a", "1h", on=service).file_arrives("/b", "2h", on=service)
    comparison = compare(dag, world=world)
    assert round(comparison["poke"].slot_hours) == 3
    for mode, state in ("reschedule", "up_for_reschedule"), ("deferred", "deferred"):
        waiting = comparison[mode].waiting
        assert [(state in each.states, each.ended_at // 3600) for each in waiting] == [(True, 1), (True, 2)]
        assert not comparison[mode].differences


def test_check_tries_a_mapped_sensor():
    with DAG("d") as dag:
        Counts.partial(task_id="wait", mode="reschedule", poke_interval=5).expand(path=listing(["/a"] * 3))
    assert check(dag).rules == {"frequent-reschedule", "lost-state"}


def test_check_finds_mapped_sensors_that_fill_the_slots():
    with DAG("d", max_active_tasks=2) as dag:
        Remote.partial(task_id="wait", timeout=600).expand(path=["/a", "/b", "/c"])
    assert "slot-starvation" in check(dag).rules


def test_check_blames_nothing_on_an_input_that_it_cannot_have():
    with DAG("d") as dag:
        first = task.sensor(lambda: False, task_id="first", timeout=60)()
        Remote.partial(task_id="wait", timeout=600).expand(path=first, poke_interval=listing([60]))
    findings = check(dag)
    assert not findings.rules
    assert "wait" in str(findings)
