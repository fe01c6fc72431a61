import json
import re
from datetime import timedelta
from itertools import combinations
from xml.dom.minidom import parseString

import pytest

from deferlab import (
    DAG,
    DeferlabError,
    EmptyOperator,
    TaskInstanceState,
    TimeDeltaSensor,
    World,
    chain,
    dag_graph,
    simulate,
    state_machine,
)
from deferlab.engine.transitions import FROM_ANY_STATE, TRANSITIONS
from deferlab.locales import LANGUAGES, speaking
from deferlab.views.base.causes import CAUSES
from deferlab.views.dag_graph.drawing import dag_graph_html
from deferlab.views.dag_graph.groups import grouped
from deferlab.views.state_machine.meanings import MEANINGS
from deferlab.views.svg.graph_layout import lay_out
from deferlab.views.svg.graph_shapes import node_width


def script(view):
    return json.loads(re.search(r'json">(.*?)</script>', view.picture.html)[1])


def sensor(name="wait", minutes=2, **arguments):
    return TimeDeltaSensor(task_id=name, delta=timedelta(minutes=minutes), **arguments)


def test_boxes_keep_their_size_never_overlap_and_arrows_end_at_their_target():
    sizes = {"a": (80, 30), 'b" -> x': (200, 30), "c": (60, 50)}
    layout = lay_out(sizes, [("a", 'b" -> x'), ("a", "c"), ("c", "a")], columns=[["a"], ['b" -> x', "c"]])
    assert {key: box[2:] for key, box in layout.boxes.items()} == sizes
    for a, b in combinations(layout.boxes.values(), 2):
        assert a.x + a.width <= b.x or a.y + a.height <= b.y or b.y + b.height <= a.y
    for (_, target), arrow in layout.arrows.items():
        x, y = map(float, arrow.head[1:].split()[0].split(","))
        box = layout.boxes[target]
        assert box.x - 2 <= x <= box.x + box.width + 2 and box.y - 2 <= y <= box.y + box.height + 2


def test_wide_characters_get_wider_boxes():
    assert node_width("レポート作成", "") > node_width("report", "") + 25


def test_every_state_and_cause_is_explained():
    assert MEANINGS.keys() == set(TaskInstanceState)
    assert CAUSES.keys() == {row.cause for row in TRANSITIONS}


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_diagram_is_the_transition_table(language):
    with speaking(language):
        picture = state_machine().picture
    drawn = {g.getAttribute("data-pick") for g in parseString(picture.still).getElementsByTagName("g")} - {""}
    arrows = {f"{row.source}>{row.target}" for row in TRANSITIONS if row.cause not in FROM_ANY_STATE}
    assert drawn == arrows | set(TaskInstanceState)
    assert set(re.findall(r'data-pick="any&gt;(\w+)"', picture.html)) == FROM_ANY_STATE


def test_a_path_is_replayed_with_causes_from_any_state():
    with DAG("d") as dag:
        sensor(minutes=60, deferrable=True)
    view = state_machine(dag, world=World().mark("wait", "failed", "5m"))
    assert [move[1] for move in script(view)][-2:] == ["running>deferred", "any>marked"]
    assert repr(view) == "wait: none → scheduled → queued → running → deferred → failed"


def test_a_long_path_keeps_its_ending():
    with DAG("d") as dag:
        sensor(minutes=200, mode="reschedule")
    view = state_machine(dag)
    assert (len(script(view)), script(view)[-1][2]) == (400, "success")
    assert "left out" in view.picture.html


def test_a_task_needs_a_source():
    with pytest.raises(DeferlabError, match="Give a DAG"):
        state_machine(task="wait")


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


def test_a_graph_that_stays_too_large_is_refused_before_it_runs():
    with DAG("d") as dag:
        chain(*(EmptyOperator(task_id=f"t{number}") for number in range(151)))
    view = dag_graph(dag)
    assert view.picture.run is None
    assert "151 boxes" in repr(view)
    assert "151 boxes" in dag_graph_html(simulate(dag))
