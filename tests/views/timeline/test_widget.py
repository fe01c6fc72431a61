import json
import re
import time
import zlib
from base64 import b64decode
from datetime import timedelta
from xml.etree import ElementTree

import pytest
from markupsafe import escape

from deferlab import DAG, BashOperator, EmptyOperator, FileSensor, PythonOperator, World, simulate, timeline
from deferlab.locales import speaking
from deferlab.views.base.timeline.deadlines import deadlines
from deferlab.views.base.timeline.drawing import draw_timeline
from deferlab.views.svg import occupancy
from deferlab.views.svg.lanes import lanes, task_names

WORLD = World().file_arrives("/x", "2h")


def sensors(count=1, **arguments):
    with DAG("d", max_active_tasks=1000) as dag:
        for number in range(count):
            FileSensor(task_id=f"s{number}", filepath="/x", **arguments)
    return dag


def details(picture):
    return json.loads(zlib.decompress(b64decode(re.search(r'zlib">(.*?)<', picture.html)[1])))


def test_a_run_displays_as_a_widget_with_a_stable_still_and_text():
    first, second = (simulate(sensors(), world=WORLD) for _ in range(2))
    bundle = first._repr_mimebundle_()
    again = second._repr_mimebundle_()
    assert bundle.pop("application/vnd.jupyter.widget-view+json") != again.pop(
        "application/vnd.jupyter.widget-view+json"
    )
    assert bundle == again
    assert bundle["text/plain"] == repr(first)
    assert bundle["text/html"].startswith('<img src="data:image/svg+xml')


def test_a_widget_redraws_in_the_language_it_was_made_in():
    with speaking("ja"):
        view = timeline(sensors(), world=WORLD, controls=["mode", "max_wait"])
    view.controls["mode"].value = "reschedule"
    assert view.values == {"mode": "reschedule", "max_wait": None}
    assert "リスケジュール待ち" in view.canvas.html


def test_errors_assumptions_and_a_stop_are_shown_once_each():
    with DAG("d") as dag:
        BashOperator(task_id="spark", bash_command="spark-submit job.py")
        for number in range(5):
            PythonOperator(task_id=f"bad{number}", python_callable=lambda: {}["<key>"])
    html = draw_timeline(simulate(dag)).html
    assert "≈ spark" in html
    assert html.count("dl-remark-assumed") == html.count("dl-remark-error") == 1
    assert "bad0, bad1, bad2 +2" in html
    assert "{}[&#34;&lt;key&gt;&#34;]" in html

    with DAG("endless") as dag:
        PythonOperator(task_id="nap", python_callable=lambda: time.sleep(10**9))
    run = simulate(dag)
    assert "dl-remark-stopped" in draw_timeline(run).html
    assert escape(run.notes[0].message) in run._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize(
    ("arguments", "airflow", "expected"),
    [
        ({"timeout": 100}, "3.4", [("timeout", 120, True), ("execution_timeout", 120, False)]),
        ({"timeout": 900}, "3.4", [("timeout", 300, False), ("execution_timeout", 300, True)]),
        (
            {"timeout": 900, "deferrable": True},
            "3.4",
            [("defer", 915, True), ("execution_timeout", 0, False)],
        ),
        (
            {"timeout": 900, "deferrable": True},
            "2.11",
            [("defer", 315, False), ("execution_timeout", 315, True)],
        ),
    ],
)
def test_each_timeout_counts_for_as_long_as_it_applies(arguments, airflow, expected):
    run = simulate(sensors(execution_timeout=timedelta(seconds=300), **arguments), airflow=airflow)
    found = deadlines(run["s0"], run.settings.release)
    assert [(one.name, round(one.counted_until), one.fired) for one in found[1::-1]] == expected
    (fired,) = re.findall(r'data-fired="(\w+)"', draw_timeline(run, timeouts=True).html)
    assert fired == next(name for name, _until, has_fired in expected if has_fired)


def test_alike_tasks_share_a_lane_and_the_odd_one_stands_out():
    dag = sensors(40, poke_interval=3600)
    dag.task_dict["s7"].timeout = 1
    run = simulate(dag, world=WORLD, parallelism=64)
    assert [(lane.name, len(lane.tasks)) for lane in lanes(run, task_names(run))] == [("s*", 39), ("s7", 1)]


def test_slots_in_use_never_pass_the_limit():
    run = simulate(sensors(9, deferrable=True), world=WORLD, parallelism=3)
    counts = occupancy.slots_in_use(occupancy.spans_by_state(run.tasks))
    assert (occupancy.peak(counts), counts[-1][1]) == (3, 0)
    means = occupancy.averaged(counts, run.duration, 50)
    assert sum(mean for _at, mean in means) * run.duration / 50 == pytest.approx(
        sum(t.slot_seconds for t in run)
    )


@pytest.mark.parametrize(
    ("count", "arguments"),
    [(64, {"mode": "reschedule"}), (2000, {"deferrable": True, "poke_interval": 3600})],
)
def test_a_large_run_draws_small(count, arguments):
    picture = draw_timeline(simulate(sensors(count, **arguments), world=WORLD))
    assert len(picture.html) < 150_000
    assert len(list(ElementTree.fromstring(picture.still).iter())) < 300


def test_a_long_log_keeps_both_ends_and_says_what_is_missing():
    run = simulate(sensors())  # a week of pokes
    log = details(draw_timeline(run))["lanes"][0]["tasks"][0]["log"]
    assert (log[0][2], log[-1][2]) == (str(run["s0"].log[0]), str(run["s0"].log[-1]))
    assert f"{len(run['s0'].log) - len(log) + 1} lines are left out" in log[len(log) // 2][2]


def test_runs_that_take_no_time_or_have_no_task_still_draw():
    with DAG("instant") as dag:
        EmptyOperator(task_id="nothing")
    assert "nothing" in simulate(dag).to_html()
    assert "<svg" in simulate(DAG("empty")).to_html()
