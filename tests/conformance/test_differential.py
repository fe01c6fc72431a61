"""The parts of differential testing that need no Airflow."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from deferlab import load

from .differential import results
from .differential.generate import generate
from .differential.plans import Plan, Step
from .differential.races import has_race
from .differential.shrink import candidates, shrink
from .differential.source import plan_in, source

HERE = Path(__file__).parent
FAILS = Step("fails", endings=["raises"])
SKIPS = Step("skips", endings=["skips"])
WORKS = Step("works")
GATE = Step("gate", "Stops")


@pytest.mark.parametrize("release", ["3.4", "2.11"])
def test_a_seed_always_gives_the_same_valid_file(release):
    texts = [source(generate(seed, release), "case") for seed in range(40)]
    assert len(set(texts)) == len(texts)
    for seed, text in enumerate(texts):
        compile(text, "case.py", "exec")
        assert plan_in(text) == generate(seed, release)


def test_another_process_writes_the_same_files(monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    code = (
        "from differential import generate, source\n"
        "for seed in range(20): print(source.source(generate.generate(seed, '3.4'), 'case'), end='')"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=HERE, text=True)
    assert printed == "".join(source(generate(seed, "3.4"), "case") for seed in range(20))


@pytest.mark.parametrize(
    ("steps", "races"),
    [
        ([FAILS, SKIPS, Step("join", upstream=["fails", "skips"])], True),
        ([FAILS, SKIPS, Step("join", upstream=["fails", "skips"], rule="none_failed")], False),
        ([Step("both", endings=["raises", "skips"], mapping="expand"), Step("x", upstream=["both"])], True),
        ([WORKS, FAILS, Step("join", upstream=["works", "fails"], rule="one_success")], False),
        ([WORKS, FAILS, Step("join", upstream=["works", "fails"], rule="one_success", reads="pull")], True),
        ([GATE, FAILS, Step("join", upstream=["gate", "fails"])], True),
        ([GATE, FAILS, Step("join", upstream=["gate", "fails"], rule="all_done")], False),
        ([GATE, WORKS, Step("join", upstream=["gate", "works"], rule="one_success")], True),
    ],
)
def test_races_are_told_from_the_plan(steps, races):
    assert has_race(Plan("3.4", steps)) is races


def test_shrinking_keeps_only_what_the_difference_needs():
    def shows(plan):
        return any(step.kind == "Pokes" and step.options.get("soft_fail") for step in plan.steps)

    plans = [plan for seed in range(40) if shows(plan := generate(seed, "3.4"))]
    assert len(plans) > 3
    for plan in plans:
        (step,) = shrink(plan, lambda smaller: [each for each in smaller if shows(each)]).steps
        assert replace(step, name="", endings=[]) == Step("", "Pokes", [], options={"soft_fail": True})


def test_smaller_plans_are_dags_too(tmp_path):
    for number, plan in enumerate(candidates(generate(3, "3.4"))):
        (dag,) = load(results.write(tmp_path, f"case_{number}", plan))
        assert set(dag.task_dict) == {step.name for step in plan.steps}


def test_a_recording_keeps_its_file_and_is_compared_without_airflow(tmp_path):
    path = results.write(tmp_path, "case", Plan("3.4", [FAILS]))
    assert results.compare(path) is None
    recording = {"airflow": "3.4.1", "dag_id": "case", "setup": {}, "tasks": {"fails": {"state": "success"}}}
    path.with_suffix(".json").write_text(json.dumps(recording))
    results.write(tmp_path, "case", Plan("3.4", [WORKS]))
    assert results.compare(path) == ["fails.state: deferlab 'failed', Airflow 'success'"]
