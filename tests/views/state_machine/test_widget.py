import json
import re
from datetime import timedelta
from xml.dom.minidom import parseString

import pytest

from deferlab import (
    DAG,
    DeferlabError,
    TaskInstanceState,
    TimeDeltaSensor,
    World,
    state_machine,
)
from deferlab.engine.transitions import FROM_ANY_STATE, TRANSITIONS
from deferlab.locales import LANGUAGES, speaking
from deferlab.views.base.causes import CAUSES
from deferlab.views.state_machine.meanings import MEANINGS


def script(view):
    return json.loads(re.search(r'json">(.*?)</script>', view.picture.html)[1])


def sensor(name="wait", minutes=2, **arguments):
    return TimeDeltaSensor(task_id=name, delta=timedelta(minutes=minutes), **arguments)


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
    buttons = re.findall(r'data-pick="any&gt;(\w+)"', picture.html)
    assert sorted(buttons) == ["cleared", "marked", "removed", "skipped"]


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
