"""Sensors whose class decides whether they reschedule."""

import time

from deferlab import DAG, BaseSensorOperator, compare
from deferlab.analysis.waiting import written_mode


class AfterAnHour(BaseSensorOperator):
    valid_modes = ("poke", "reschedule", "patient")

    def poke(self, context):
        return time.time() > context["logical_date"].timestamp() + 3600


class AlwaysReschedules(AfterAnHour):
    @property
    def reschedule(self):
        return True


def test_a_mode_of_its_own_counts_as_poking():
    assert written_mode(AfterAnHour(task_id="wait", mode="patient")) == "poke"


def test_setting_mode_is_not_advised_where_it_has_no_effect():
    with DAG("d") as dag:
        sensor = AlwaysReschedules(task_id="wait", poke_interval=300)
    assert written_mode(sensor) == "reschedule"
    assert "Set mode=" not in str(compare(dag))
