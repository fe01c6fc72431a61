"""A check tells of an error in the exercise's cell, and never judges what an earlier run left behind."""

import json
import subprocess
import sys

import pytest

from deferlab import grade
from deferlab.course.slips import misread_number, slip_behind
from deferlab.course.source import lesson_named

SOLVED = """\
with DAG("half_hour") as half_hour_dag:
    TimeDeltaSensor(task_id="wait", delta=timedelta(minutes=30), poke_interval=300)"""
IMPORTS = "from datetime import timedelta\nfrom deferlab import DAG, TimeDeltaSensor"
SLIPS = {
    "bracket": (SOLVED + ")", ["Line 2", "SyntaxError: unmatched ')'"]),
    "colon": (SOLVED.replace(":\n", "\n"), ["Line 1", "SyntaxError"]),
    "blank lines": ("\n\n" + SOLVED + "\n1 / 0", ["Line 5, `1 / 0`", "ZeroDivisionError"]),
    "wide space": (SOLVED.replace("    ", "\u3000\u3000"), ["Line 2", "full-width"]),
    "wide bracket": (SOLVED.replace("300)", "300）"), ["Line 2", "`）` only looks like `)`"]),
    "curly quote": (SOLVED.replace('"wait"', "“wait”"), ["Line 2", '`“` only looks like `"`']),
    "unit": (SOLVED.replace("300", "200초"), ["Line 2", "`200초` is not a number"]),
    "accent for a quote": (SOLVED.replace('"wait"', "´wait´"), ["Line 2", "`´` only looks like `'`"]),
    "guillemet": (SOLVED + " » []", ["Line 2", "`»` only looks like `>>`"]),
    "decimal comma": (SOLVED.replace("=30)", "=0,5)"), ["Line 2", "`0,5` as two numbers"]),
    "translated unit": (SOLVED.replace("minutes", "minutos"), ["Line 2", "`timedelta` takes `days`"]),
    "keyboard left in Korean": (SOLVED.replace("timedelta", "샤ㅡㄷ"), ["Line 2", "in Latin letters"]),
    "unit after a space": (SOLVED.replace("300", "5 minutes"), ["`5 minutes` is not a number"]),
    "comma": (SOLVED.replace("300", "300 timeout=9"), ["Line 2", "SyntaxError"]),
    "keyword": (SOLVED.replace("poke_interval", "interval"), ["Line 2", "TypeError"]),
    "dedent": (SOLVED + "\n  pass", ["Line 3, `pass`", "same number of spaces"]),
    "skipped cell": (
        SOLVED + "\nsimulate(half_hour_dag)",
        ["Line 3", "`simulate` comes from an earlier cell"],
    ),
    "true": (SOLVED.replace("300", "300, soft_fail=true"), ["Line 2", "spells it `True`"]),
    "no quotes": (SOLVED.replace("300", "300, pool=spare"), ["Line 2", "`spare`. Text needs quotes"]),
    "blank left": (SOLVED.replace("300", "... * 60"), ["Line 2", "Replace `...`"]),
    "exit": (SOLVED + "\nraise SystemExit", ["Line 3", "SystemExit"]),
}
OWN_CELL = "exercise-fewer_pokes"
# Each story is the cells that are run after the solution, as (code, id).
STORIES = {
    **{(name, cell): [(code, cell)] for name, (code, _) in SLIPS.items() for cell in (None, OWN_CELL)},
    "thousands": [(SOLVED.replace("300", "1.800"), OWN_CELL)],
    "mended": [(SOLVED + ")", OWN_CELL), (SOLVED, OWN_CELL)],
    "another cell fails": [("half_hour_dag.nothing", "other"), ("print(half_hour_dag))", None)],
    "renamed": [(SOLVED, OWN_CELL), (SOLVED.replace("half_hour_dag", "mine"), OWN_CELL)],
    "nothing left of it": [("oops(", OWN_CELL)],
}
LEARNER = """
import json, sys
from deferlab.course import feedback, history
from deferlab.course.lesson import Lesson
from deferlab.course.session import Session

imports, solved, stories = json.load(sys.stdin)
session = Session()
shell = session._shell
lesson = Lesson("03")
session.run(imports)
told = []
for story in stories:
    history.HISTORY.clear()
    session.run(solved, cell_id=story[0][1] if story[0][1] == "exercise-fewer_pokes" else None)
    shown = []
    shell._showtraceback = lambda kind, error, lines: shown.extend(lines)
    for code, cell in story:
        session.run(code, cell_id=cell)
    verdict = lesson.verdict("fewer_pokes", session.namespace)
    told.append([verdict.status, feedback.as_text(verdict), "".join(shown)])
print(json.dumps(told))
"""


@pytest.fixture(scope="module")
def told():
    """For each story: the status, the verdict's text and the traceback. A shell needs a process."""
    given = json.dumps([IMPORTS, SOLVED, list(STORIES.values())])
    result = subprocess.run([sys.executable, "-c", LEARNER], input=given, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return dict(zip(STORIES, json.loads(result.stdout), strict=True))


@pytest.mark.parametrize("cell", [None, OWN_CELL])
@pytest.mark.parametrize("slip", SLIPS)
def test_a_broken_cell_is_told_at_its_line(told, slip, cell):
    status, text, traceback = told[slip, cell]
    assert status == "wrong"
    assert [words for words in ["cell stopped with an error", *SLIPS[slip][1]] if words not in text] == []
    assert traceback and "deferlab/" not in traceback


def test_no_cause_is_made_up(told):
    for slip in ("keyword", "bracket", "comma"):
        assert "Likely cause" not in told[slip, OWN_CELL][1]


def test_a_point_between_thousands_is_the_cause_of_a_wrong_answer(told):
    status, text, _ = told["thousands"]
    assert status == "wrong"
    assert "reads `1.800` as `1.8`" in text


@pytest.mark.parametrize(
    "code", ["x = 0.100", "x = 1.125", "range(0,100)", "a, b = 1,2", "f('1.800')  # x=1,5", "x = [1,5]"]
)
def test_an_ordinary_number_is_not_called_misread(code):
    assert misread_number(code) is None


def test_only_the_last_run_of_the_exercises_own_cell_counts(told):
    stories = ["mended", "another cell fails", "renamed", "nothing left of it"]
    assert [told[story][0] for story in stories] == ["passed", "passed", "missing", "wrong"]


def test_the_grader_agrees(tmp_path):
    notebook = json.loads(lesson_named("03").notebook_path("ja").read_bytes())
    cells = {cell["id"]: cell for cell in notebook["cells"]}
    notebook["cells"] = [cells[name] for name in ("setup", "code-first", OWN_CELL, "check-fewer_pokes")]
    for learner, code in (("ana", SOLVED), ("bo", SOLVED + "\n1 / 0"), ("cy", SOLVED + ")")):
        cells[OWN_CELL]["source"] = code
        (tmp_path / f"{learner}.ipynb").write_text(json.dumps(notebook))
    book = grade(tmp_path, timeout="10m")
    assert [learner.status("03", "fewer_pokes") for learner in book.learners] == ["passed", "wrong", "wrong"]
    assert book["ana"].status("03", "own_poke") == "untouched"


def test_a_cell_magic_under_a_comment_is_explained():
    message = "Line magic function `%%writefile` not found."
    assert "`%%writefile` must be the first line" in slip_behind("UsageError", message, "%%writefile a.py")
    assert slip_behind("UsageError", "the following arguments are required", "%%writefile") is None
