"""The browser's Python against CPython: every recording, and every lesson with its solutions."""

import inspect
import json
import re
import tempfile
from pathlib import Path

import pytest

from deferlab.course.source import BUILT_IN

from ..conformance import comparison

CASES = sorted(Path(comparison.__file__).with_name("cases").glob("*.json"))
LESSONS = [lesson for lesson in BUILT_IN.lessons() if lesson.notebook_path("en").exists()]
AFRESH = """%unload_ext deferlab
from deferlab.course.history import HISTORY
HISTORY.clear()
%reset -f"""


def outcome(case):
    """Where a case departs from Airflow, and when each of its tasks changed state. Both Pythons run this."""
    recorded = json.loads(case.read_text(encoding="utf-8"))
    run = comparison.simulated(case.with_suffix(".py"), recorded)
    departures = [label for label, ours, theirs in comparison.pairs(recorded, run) if ours != theirs]
    runs = run.to_dict()["runs"]
    return [departures, [{name: task["timeline"] for name, task in one["tasks"].items()} for one in runs]]


@pytest.fixture(scope="module")
def with_cases(python):
    paths = [Path(comparison.__file__), *filter(Path.is_file, CASES[0].parent.iterdir())]
    files = {f"conformance/{path.name}": path.read_text(encoding="utf-8") for path in paths}
    imports = "import json, pathlib, tempfile\nfrom conformance import comparison\n"
    assert python.run(imports + inspect.getsource(outcome), files)[1] is None
    return python


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")  # some cases make that mistake
def test_a_recording(with_cases, case, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))  # some cases keep a journal there
    departures, timelines = with_cases.value(
        "tempfile.tempdir = tempfile.mkdtemp(dir='/tmp')\n"
        f"print(json.dumps(outcome(pathlib.Path('conformance/{case.name}').absolute())))"
    )
    assert departures == []
    assert timelines == json.loads(json.dumps(outcome(case)))[1]


def saved_text(cell):
    texts = (output.get("text") or output.get("data", {}).get("text/plain", "") for output in cell["outputs"])
    return "".join("".join(text) for text in texts)


def comparable(text):
    return re.sub(r"\s+", " ", re.sub(r"\x1b\[[\d;]*m", "", text)).strip()


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)
def test_a_lesson_gives_its_saved_outputs_and_its_solutions_pass(python, lesson):
    def run(code):
        shown, error = python.run(code, folder=lesson.name)
        assert error is None, f"{code}\n{error}"
        return shown

    run(AFRESH)
    for cell in json.loads(lesson.notebook_path("en").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            assert comparable(run("".join(cell["source"]))) == comparable(saved_text(cell)), cell["id"]

    last = max((at for at, section in enumerate(lesson.sections) if section.kind == "solution"), default=0)
    for at, section in enumerate(lesson.edition("en")):
        if section.kind == "solution" or (section.kind == "code" and at > last):  # such as an export
            run(section.body)
        if section.kind == "solution":
            told = run(f"lesson.check({section.name!r})")
            assert told.startswith("✓"), told
