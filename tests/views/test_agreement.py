"""On random DAGs, the run, `why`, `compare`, `check` and the widgets never contradict one another."""

import json
import os
import random
import re
import time
from datetime import timedelta
from typing import NamedTuple

import pytest

import deferlab
from deferlab import DAG, FileSensor, PythonOperator, PythonSensor, TimeDeltaSensor, World
from deferlab.analysis.waiting import written_mode
from deferlab.durations import format_duration

SEEDS = range(16)


class Case(NamedTuple):
    dag: DAG
    options: dict
    ready: dict  # by sensor: when its condition really comes true, or None for never
    crashing: set


def random_case(seed):
    pick = random.Random(seed)
    world = World().file_arrives("/in/unrelated", pick.randrange(3000))
    modes = pick.choice([["poke"], ["reschedule"], ["deferred"], ["poke", "reschedule", "deferred"]])
    ready = {}
    crashing = set()
    with DAG("random") as dag:
        for number in range(pick.randint(2, 5)):
            name = f"t{number}"
            earlier = dag.tasks
            if number == 1 or pick.random() < 0.6:
                task, ready[name] = random_sensor(pick, name, pick.choice(modes), world)
            elif pick.random() < 0.2:
                task = PythonOperator(task_id=name, python_callable=lambda: 1 / 0)
                crashing.add(name)
            else:
                task = PythonOperator(task_id=name, python_callable=time.sleep, op_args=[pick.randrange(900)])
            for other in earlier:
                if pick.random() < 0.35:
                    other >> task
    options = {
        "world": world,
        "parallelism": pick.choice([1, 32, 32]),
        "airflow": pick.choice(["3.4", "2.11"]),
    }
    return Case(dag, options, ready, crashing)


def random_sensor(pick, name, mode, world):
    at = pick.randrange(30, 2400)
    common = {
        "task_id": name,
        "poke_interval": pick.choice([60, 90, 300]),
        "timeout": pick.choice([900, 3600, 3600]),
        "exponential_backoff": pick.random() < 0.4,
        "soft_fail": pick.random() < 0.2,
        "mode": "reschedule" if mode == "reschedule" else "poke",
    }
    kind = pick.choice(["file", "file", "time", "own" if mode != "deferred" else "file"])
    if kind == "time":
        return TimeDeltaSensor(delta=timedelta(seconds=at), deferrable=mode == "deferred", **common), at
    path = f"/in/{name}.csv"
    if pick.random() < 0.85:
        world.file_arrives(path, at)
    else:
        at = None
    if kind == "own":
        return PythonSensor(python_callable=lambda: os.path.exists(path), **common), at
    return FileSensor(filepath=path, deferrable=mode == "deferred", **common), at


def outcome(run):
    return {task.task_id: (task.spans, task.pokes, task.error) for task in run}


def true_lateness(task, ready):
    return task.ended_at - max(ready, task.spans[1].start)


@pytest.fixture(scope="module", params=SEEDS)
def simulated(request):
    case = random_case(request.param)
    return case, deferlab.simulate(case.dag, **case.options)


def test_why_agrees_with_the_run(simulated):
    case, run = simulated
    for task in run:
        for at in [None, *((span.start + span.end) / 2 for span in task.spans)]:
            explanation = run.why(task.task_id, at)
            assert explanation.state == task.state_at(explanation.at)
            assert_true_of_arrival(str(explanation), case.ready.get(task.task_id))


def assert_true_of_arrival(words, ready):
    assert "has not arrived" not in words or ready is None
    for stated in re.findall(r"which arrives at ([^.]+)\.", words):
        assert stated == format_duration(ready)


def test_compare_agrees_with_the_run_check_and_three_modes(simulated):
    case, run = simulated
    comparison = deferlab.compare(case.dag, **case.options)
    written = {written_mode(case.dag.get_task(name)) for name in case.ready}
    if len(written) == 1:
        assert outcome(comparison[next(iter(written))].run) == outcome(run)
    for result in comparison:
        delays = [
            true_lateness(task, case.ready[task.task_id])
            for task in result.waiting
            if task.state == "success"
        ]
        if result.lateness_is_bound:
            assert result.lateness >= max(delays) - 0.01
        else:
            assert result.lateness == pytest.approx(max(delays, default=None), abs=0.01)
    for remark in map(str, comparison.remarks):
        names, _, words = remark.partition(": ")
        for name in case.ready.keys() & names.split(", "):
            assert_true_of_arrival(words, case.ready[name])

    if comparison.recommended:
        best = comparison[comparison.recommended]
        assert not best.differences
        assert all(best.run[name].state != "failed" for name in case.crashing)
    findings = deferlab.check(case.dag, **case.options)
    assert not (findings.errors and comparison.recommended and not comparison.changes)
    for finding in findings.errors:
        if finding.rule == "slot-starvation":
            assert any(run[name].state != "success" for name in finding.tasks)

    view = deferlab.three_modes(case.dag, **case.options)
    assert repr(view).endswith(str(comparison))
    for result in comparison:
        shown = dict(re.findall(rf'aria-label="{result.mode}, ([^:]+): (?:≈ )?([^"]+)"', view.picture.still))
        assert shown["Worker launches"] == str(result.launches)
        assert shown["Slot-hours"].endswith(f"({format_duration(result.slot_seconds)})")
        late = result.lateness is not None and "≤ " * result.lateness_is_bound + format_duration(
            result.lateness
        )
        assert shown.get("Detection delay", False) == late


def test_the_backoff_explorer_agrees_with_the_run(simulated):
    case, run = simulated
    for name, ready in case.ready.items():
        task = run[name]
        if not task.pokes or "deferred" in task.states:
            continue
        view = deferlab.backoff_explorer(run, name, sensors=1)
        shown = dict(line.split(": ") for line in repr(view).splitlines()[:6])
        assert outcome(view.picture.run) == outcome(run)
        assert shown[task.error or "Outcome"] == task.state
        assert shown["Pokes"] == shown["Pokes of all the sensors"] == str(len(task.pokes))
        assert shown["Slot held for"] == format_duration(task.slot_seconds)
        assert view.values["arrival"] == ready
        late = format_duration(round(true_lateness(task, ready), 3)) if task.state == "success" else "-"
        assert shown["Noticed late by"] == late


def test_the_other_widgets_draw_the_same_run(simulated):
    case, run = simulated
    views = [
        deferlab.timeline(case.dag, controls=["mode", "poke_interval", "timeout"], **case.options),
        deferlab.cluster(case.dag, **case.options),
        deferlab.state_machine(case.dag, "t1", **case.options),
        deferlab.stepper(case.dag, "t1", most_lines=100, **case.options),
        graph := deferlab.dag_graph(case.dag, **case.options),
    ]
    for view in views:
        assert outcome(view.picture.run) == outcome(run)
    boxes = json.loads(re.search(r'json">(.*?)</script>', graph.picture.html)[1])["boxes"]
    assert [moments[-1][1] for moments in boxes] == [[[run[name].state, 1]] for name in case.dag.task_ids]
