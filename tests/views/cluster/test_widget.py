import time
from xml.etree import ElementTree

import pytest

from deferlab import DAG, FileSensor, PythonOperator, World, cluster, simulate
from deferlab.locales import LANGUAGES, speaking
from deferlab.views.cluster.drawing import Cluster
from deferlab.views.cluster.widget import BLOCK
from deferlab.views.svg.markup import WIDTH, text_width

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


@pytest.mark.parametrize(
    ("arguments", "options", "limit"),
    [
        ({}, {"parallelism": 4}, "parallelism"),
        ({"pool": "db"}, {"pool": "db=4"}, "pool db"),
        ({"pool": "db", "deferrable": True}, {"pool": "db=4+deferred"}, "pool db"),
    ],
)
def test_it_opens_on_the_jam_and_names_the_limit(arguments, options, limit):
    view = cluster(jam(4, **arguments), world=WORLD, **options)
    assert words(view, "dl-headline") == [f"report cannot start: {limit} has no room (4 of 4 in use)."]


@pytest.mark.parametrize("arguments", [{}, {"mode": "reschedule"}, {"deferrable": True}])
def test_every_task_is_counted_once_and_has_a_seat_of_its_own(arguments):
    shown = Cluster(simulate(jam(20, **arguments), world=WORLD, parallelism=8))
    for frame in shown.replay.frames:
        assert sum(frame.counts.values()) == 21
    for frame in shown.replay.frames[::5]:
        positions = [
            one.get("style")
            for one in ElementTree.fromstring(shown.drawing(frame.at)).iter()
            if one.get("style")
        ]
        assert len(set(positions) - {"visibility:hidden"}) == 21


def test_blocking_delays_every_trigger_on_the_loop():
    view = cluster(jam(3, deferrable=True), world=WORLD)
    usual = view.picture.run["s2"].ended_at
    view.controls[BLOCK].value = True
    (stall,) = view.picture.run["s0"].events_of("blocked")
    assert view.picture.run["s2"].ended_at > stall.at + stall.value.seconds > usual
    assert "Tasks that finish late: 3" in view.picture.html


@pytest.mark.parametrize(("triggerers", "back_within"), [(1, (600, 605)), (2, (30, 35))])
def test_a_killed_triggerers_triggers_start_again_elsewhere(triggerers, back_within):
    view = cluster(jam(1, deferrable=True), world=WORLD, triggerers=triggerers)
    view.act({"kill": 100})
    began, lost, again = view.picture.run["s0"].events_of("trigger")[:3]
    assert [one.value[0] for one in (began, lost, again)] == ["start", "lost", "start"]
    assert back_within[0] <= again.at - lost.at <= back_within[1]
    assert view.picture.run.state == "success"


def test_a_kill_with_no_trigger_running_moves_to_where_one_is():
    view = cluster(jam(1, deferrable=True), world=WORLD)
    view.act({"kill": view.picture.run.duration})
    assert words(view, "dl-headline") == ["A triggerer is down. Triggers that nobody is running: 1."]


def test_a_fault_that_found_no_trigger_is_not_claimed():
    view = cluster(jam(1, deferrable=True), world=WORLD)
    view.act({"kill": 1700})  # the triggerer is down when the block is due
    view.controls[BLOCK].value = True
    assert view.picture.run["s0"].events_of("blocked") == []
    assert "time.sleep(" not in view.picture.html


def test_the_caption_tells_of_a_takeover_only_if_there_is_one():
    for triggerers, told in ((1, False), (2, True)):
        view = cluster(jam(4, deferrable=True), world=WORLD, triggerers=triggerers)
        view.act({"kill": 600})
        assert ("Another triggerer takes over its triggers 3" in view.picture.html) is told


def test_thousands_show_as_levels():
    view = cluster(jam(1500, deferrable=True), world=WORLD, triggerers=2)
    assert words(view, "dl-token") == ["report"]
    assert sum(int(count.replace(",", "")) for count in words(view, "dl-tally")) == 1501


@pytest.mark.parametrize("language", LANGUAGES)
def test_captions_fit_in_every_language(language):
    world = World().file_arrives("/x", "55m").kill_triggerer("10m").start_triggerer("20m")
    with speaking(language):
        replays = [
            Cluster(simulate(jam(4, deferrable=one), world=world, parallelism=4)).replay
            for one in (True, False)
        ]
    for _tone, headline, detail in {frame.caption for replay in replays for frame in replay.frames}:
        assert max(text_width(headline, 15), text_width(detail)) < WIDTH - 28
