import json
import re
from datetime import timedelta
from xml.dom.minidom import parseString

import pytest

from deferlab import (
    DAG,
    EmptyOperator,
    TimeDeltaSensor,
    chain,
    dag_graph,
    simulate,
)
from deferlab.views.dag_graph.drawing import dag_graph_html
from deferlab.views.dag_graph.groups import grouped


def script(view):
    return json.loads(re.search(r'json">(.*?)</script>', view.picture.html)[1])


def sensor(name="wait", minutes=2, **arguments):
    return TimeDeltaSensor(task_id=name, delta=timedelta(minutes=minutes), **arguments)


def test_the_dag_graph_has_each_tasks_states():
    with DAG("d") as dag:
        sensor(deferrable=True) >> EmptyOperator(task_id="レポート")
    run = simulate(dag)
    view = dag_graph(run)
    moments = {at: tally[0][0] for at, tally in script(view)["boxes"][0]}
    assert moments == {span.start: run["wait"].state_at(span.start) for span in run["wait"].spans}
    assert "レポート" in parseString(view.picture.still).toxml()


def test_alike_tasks_share_a_box():
    with DAG("d") as dag:
        for number in range(40):
            sensor(f"wait_{number}", deferrable=True) >> EmptyOperator(task_id=f"load_{number}")
    (graph,) = grouped([dag])
    assert ([len(box) for box in graph.boxes], graph.arrows) == ([40, 40], [(0, 1)])
    assert "wait_* × 40" in dag_graph(dag).picture.still


@pytest.mark.parametrize(
    ("odd_one", "until", "shown"),
    [
        ({"minutes": 9, "timeout": 60}, None, ["failed", "upstream_failed"]),
        ({"minutes": 9, "mode": "reschedule"}, "330s", ["up_for_reschedule", "none"]),
        ({"minutes": 9, "timeout": 60, "soft_fail": True}, None, ["success", "success"]),
    ],
)
def test_a_box_is_green_only_when_none_of_its_tasks_failed_or_still_waits(odd_one, until, shown):
    with DAG("d") as dag:
        for number in range(40):
            arguments = odd_one if number == 17 else {"deferrable": True}
            sensor(f"wait_{number}", **arguments) >> EmptyOperator(task_id=f"load_{number}")
    view = dag_graph(dag, until=until)
    assert re.findall(r'class="dl-node dl-(\w+)"', view.picture.still) == shown
    assert [moments[-1][1][0][0] for moments in script(view)["boxes"]] == shown


def test_a_graph_that_stays_too_large_is_refused_before_it_runs():
    with DAG("d") as dag:
        chain(*(EmptyOperator(task_id=f"t{number}") for number in range(151)))
    view = dag_graph(dag)
    assert view.picture.run is None
    assert "151 boxes" in repr(view)
    assert "151 boxes" in dag_graph_html(simulate(dag))
