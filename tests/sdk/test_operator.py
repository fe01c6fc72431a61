"""Operators: how they are built, and what a deferral keeps and loses."""

from datetime import timedelta

import pytest

from deferlab import (
    DAG,
    BaseOperator,
    BaseSensorOperator,
    EmptyOperator,
    TimeDeltaTrigger,
    World,
    simulate,
)
from deferlab.sdk.releases import RELEASES

HOUR = timedelta(hours=1)

each_release = pytest.mark.parametrize("airflow", [release.name for release in RELEASES])


def alone(operator, *, world=None, airflow="3.4", triggerers=1, **arguments):
    with DAG("d") as dag:
        operator(task_id="wait", **arguments)
    return simulate(dag, world=world or World(), airflow=airflow, triggerers=triggerers)["wait"]


def ending(task):
    return task.state, task.try_number, round(task.ended_at / 60)


class Defers(BaseOperator):
    limit = None
    stored = None

    def execute(self, context):
        self.stored = "kept"
        self.defer(trigger=TimeDeltaTrigger(3 * HOUR), method_name="resume", timeout=self.limit)

    def resume(self, context, event):
        return {"stored": self.stored}


class DeferringOperator(Defers):
    pass


class SecondPokeSensor(BaseSensorOperator):
    count = 0

    def poke(self, context):
        self.count += 1
        return self.count == 2


@each_release
def test_deferring_needs_a_triggerer_and_has_no_limit_by_default(airflow):
    assert alone(DeferringOperator, airflow=airflow, triggerers=0).state == "deferred"


@each_release
def test_self_is_lost_at_a_reschedule_and_at_a_deferral(airflow):
    states = [
        alone(SecondPokeSensor, mode=mode, timeout=300, airflow=airflow).state
        for mode in ("poke", "reschedule")
    ]
    assert states == ["success", "failed"]
    assert alone(DeferringOperator, airflow=airflow).return_value == {"stored": None}


@pytest.mark.parametrize(("airflow", "expected"), [("3.4", ("success", 1)), ("2.11", ("failed", 2))])
def test_execution_timeout_counts_deferred_time_only_in_2_11(airflow, expected):
    assert (
        ending(alone(DeferringOperator, execution_timeout=HOUR, retries=1, airflow=airflow))[:2] == expected
    )


@pytest.mark.parametrize(
    ("airflow", "base", "tries"),
    [
        ("3.4", BaseSensorOperator, 1),
        ("3.4", BaseOperator, 2),
        ("2.11", BaseSensorOperator, 2),
        ("2.11", BaseOperator, 2),
    ],
)
def test_an_expired_deferral_is_final_only_for_a_sensor_in_3_4(airflow, base, tries):
    class Limited(Defers, base):
        limit = HOUR

    assert ending(alone(Limited, retries=1, airflow=airflow))[:2] == ("failed", tries)


def test_an_operator_that_forgets_its_base_is_refused():
    class Forgets(BaseOperator):
        def __init__(self, path, **kwargs):
            self.path = path

    with DAG("d"), pytest.raises(TypeError, match="must call super"):
        Forgets(task_id="t", path="x")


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


def test_a_task_joins_a_dag_by_assignment_or_by_an_arrow():
    dag = DAG("d")
    first = EmptyOperator(task_id="first")
    first.dag = dag
    first >> EmptyOperator(task_id="second")
    assert dag.task_ids == ["first", "second"]


def test_a_mixin_after_the_base_still_hears_of_subclasses():
    class Labelled:
        def __init_subclass__(cls, label=None, **kwargs):
            super().__init_subclass__(**kwargs)
            cls.label = label

    class Export(BaseOperator, Labelled, label="export"):
        pass

    assert Export.label == "export"
