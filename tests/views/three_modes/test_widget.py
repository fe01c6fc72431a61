import time
from xml.etree import ElementTree

import pytest

from deferlab import DAG, DeferlabError, FileSensor, PythonOperator, World, three_modes

WORLD = World().file_arrives("/x", "55m")


def jam(count, **arguments):
    with DAG("jam", max_active_tasks=2000) as dag:
        for number in range(count):
            FileSensor(task_id=f"s{number}", filepath="/x", poke_interval=600, priority_weight=2, **arguments)
        PythonOperator(task_id="report", python_callable=lambda: time.sleep(600), pool=arguments.get("pool"))
    return dag


def words(view, css_class):
    drawing = ElementTree.fromstring(view.picture.still)
    return ["".join(one.itertext()) for one in drawing.iter() if css_class in one.get("class", "").split()]


def test_three_modes_pick_the_task_that_the_mode_moves_and_reprice_without_a_rerun():
    builds = []
    view = three_modes(lambda: builds.append(1) or jam(4), world=WORLD, parallelism=4, price=2)
    assert "report" in words(view, "dl-fine")
    assert words(view, "dl-amount")[:2] == ["4.00  (4h)", "240 USD"]
    view.controls["slot_hour_price"].value = 1
    assert (words(view, "dl-amount")[1], builds) == ("120 USD", [1])


def test_three_modes_explain_bad_input():
    with pytest.raises(DeferlabError, match="price"):
        three_modes(jam(1), price=-1)
    assert "There is no task reprot" in repr(three_modes(jam(1), world=WORLD, important="reprot"))
