from datetime import UTC, datetime, timedelta

import pytest

from deferlab import (
    DAG,
    AirflowException,
    BaseOperator,
    BaseSensorOperator,
    DeferlabError,
    EmptyOperator,
    Unsupported,
    WaitSensor,
    dag,
    simulate,
    task,
)


def edges(wire):
    with DAG("d") as built:
        wire(*(EmptyOperator(task_id=name) for name in "abcd"))
    return sorted(parent + child.task_id for child in built.tasks for parent in child.upstream_task_ids)


@pytest.mark.parametrize(
    "wire",
    [
        lambda a, b, c, d: a >> b >> [c, d],
        lambda a, b, c, d: [c, d] << b << a,
        lambda a, b, c, d: (a.set_downstream(b), c.set_upstream(b), d.set_upstream([b])),
        lambda a, b, c, d: ([a] >> b).set_downstream((c, d)),
    ],
)
def test_every_spelling_gives_the_same_dependencies(wire):
    assert edges(wire) == ["ab", "bc", "bd"]


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"poke_interval": -1}, ValueError, "poke_interval"),
        ({"timeout": "60"}, ValueError, "timeout"),
        ({"max_wait": float("nan")}, ValueError, "max_wait"),
        ({"mode": "defer"}, ValueError, "mode"),
        ({"soft_fail": True, "never_fail": True}, ValueError, "never_fail"),
        ({"deferrable": True}, TypeError, "deferrable"),
        ({"execution_timeout": 60}, ValueError, "timedelta"),
        ({"trigger_rule": "most_done"}, ValueError, "most_done"),
        ({"task_id": "two words"}, ValueError, "task_id"),
        ({"outlets": ["s3://x"]}, Unsupported, r"test_authoring.py:\d+.*assets"),
    ],
)
def test_a_bad_argument_is_refused_at_construction(arguments, error, cause):
    with pytest.raises(error, match=cause):
        BaseSensorOperator(**{"task_id": "t"} | arguments)


def test_an_operator_that_forgets_its_base_is_refused():
    class Forgets(BaseOperator):
        def __init__(self, path, **kwargs):
            self.path = path

    with DAG("d"), pytest.raises(TypeError, match="must call super"):
        Forgets(task_id="t", path="x")


def test_a_cycle_is_named():
    with DAG("d") as built:
        a, b = EmptyOperator(task_id="a"), EmptyOperator(task_id="b")
        a >> b >> a
    with pytest.raises(AirflowException, match="a >> b >> a"):
        simulate(built)


def test_a_task_id_is_used_once():
    with DAG("d"), pytest.raises(AirflowException, match="already has"):
        EmptyOperator(task_id="a") >> EmptyOperator(task_id="a")


def test_mapping_and_teardown_are_refused_by_name():
    with DAG("d"):
        with pytest.raises(Unsupported, match="dynamic task mapping"):
            task(print).expand(x=[1])
        with pytest.raises(Unsupported, match="teardown"):
            EmptyOperator(task_id="t").as_teardown()


def test_a_dag_function_must_be_called():
    with pytest.raises(DeferlabError, match="Call the @dag function"):
        simulate(dag(lambda: None))


def test_the_start_moves_to_a_later_start_date():
    class Now(BaseOperator):
        def execute(self, context):
            return [context["ds"], datetime.now().year]

    with DAG("d", start_date=datetime(2031, 5, 1, tzinfo=UTC)) as built:
        Now(task_id="t")
    assert simulate(built)["t"].return_value == ["2031-05-01", 2031]


def test_a_task_limit_counts_deferred_tasks_only_on_airflow_3():
    with DAG("d", schedule="@daily", start_date=datetime(2025, 12, 29), catchup=True) as built:
        WaitSensor(task_id="t", time_to_wait=timedelta(hours=1), deferrable=True, max_active_tis_per_dag=1)
    hours = {
        v: [round(t.ended_at / 3600) for t in simulate(built, airflow=v, until="9h")] for v in ("3.4", "2.11")
    }
    assert hours == {"3.4": [1, 2, 3, 4], "2.11": [1, 1, 1]}


def test_tasks_are_found_by_id_or_with_their_dag():
    dags = [DAG(name) for name in "ab"]
    for built in dags:
        EmptyOperator(task_id="same", dag=built)
    run = simulate(dags)
    assert run["b", "same"].dag_id == "b"
    with pytest.raises(KeyError, match="Several runs"):
        run["same"]
    with pytest.raises(KeyError, match="The tasks are: same"):
        run["other"]


def test_an_operator_keeps_its_own_location():
    class Query(BaseOperator):
        template_fields = ("location",)

        def __init__(self, location, **kwargs):
            super().__init__(**kwargs)
            self.location = location

        def execute(self, context):
            return self.location

    with DAG("d") as built:
        Query(task_id="t", location="{{ 'EU' }}")
    ran = simulate(built)["t"]
    assert (ran.return_value, ran.location.file) == ("EU", __file__)


def test_cosmetic_arguments_can_be_read_whether_or_not_they_were_given():
    plain = EmptyOperator(task_id="a")
    named = EmptyOperator(task_id="b", task_display_name="B", doc_md="text")
    assert (plain.task_display_name, plain.doc_md, plain.operator_name) == ("a", None, "EmptyOperator")
    assert (named.task_display_name, named.doc_md) == ("B", "text")
