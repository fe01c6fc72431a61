"""Grading a class."""

import csv
import json
import subprocess
import sys
import zipfile
from unicodedata import normalize

import pytest

from deferlab import DeferlabError, grade
from deferlab.course import download
from deferlab.course.grader import marking
from deferlab.course.grader.submissions import submissions
from deferlab.course.source import lesson_named

RIGHT = "wait >> build"
WRONG = "build >> wait"
SLOTS_EXERCISES = lesson_named("05").names_of("exercise")
UNTOUCHED = lesson_named("00").notebook_path("ja").read_bytes()


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def test_whose_notebook_is_which(tmp_path, handed_in):
    work = handed_in(RIGHT)
    bare = json.dumps({"cells": json.loads(work)["cells"]}).encode()
    own = put(tmp_path / "own", {"ja/00-start.ipynb": work, "ja/mine.py": b"x = 1", "ja/.secret": b""})
    files = {
        "ana/es/renamed.ipynb": work,
        "ana/es/index.ipynb": lesson_named("index").notebook_path("es").read_bytes(),
        "ana/es/.ipynb_checkpoints/old.ipynb": work,
        "bo_00-start.ipynb": bare,
        normalize("NFD", "deferlab-김민지.zip"): download.zipped(own / "ja"),
        "empty/photo.png": b"",
        "list.ipynb": b"[]",
        "newer.ipynb": work.replace(b'"format": 2', b'"format": 99'),
        "other.ipynb": b'{"cells": []}',
        "torn.zip": b"PK",
    }
    found = submissions(put(tmp_path / "class", files))
    assert {s.learner: s.lesson or str(s.problem) for s in found} == {
        "ana": "00",
        "bo": "00",
        "김민지": "00",
        "empty": "There is no lesson notebook in it.",
        "list": "It cannot be opened.",
        "newer": "It needs a newer release of deferlab.",
        "other": "It is not a lesson of this course.",
        "torn": "It cannot be opened.",
    }
    assert len(found) == 8
    assert [s.modules for s in found if s.modules] == [{"mine.py": b"x = 1"}]


def test_the_download_holds_every_edition_and_nothing_hidden(tmp_path, monkeypatch):
    names = ["ja/a.ipynb", "ja/dags/b.py", "en/a.ipynb", "ja/.env", "ja/__pycache__/b.pyc", "private/c.txt"]
    put(tmp_path / "c", dict.fromkeys(names, b"data"))
    (tmp_path / "work.zip").write_bytes(download.zipped(tmp_path / "c/ja"))
    assert sorted(zipfile.ZipFile(tmp_path / "work.zip").namelist()) == sorted(names[:3])
    monkeypatch.setattr(download, "MOST_MEGABYTES", 0)
    assert download.zipped(tmp_path / "c/ja") is None


def test_the_command_reruns_the_checks_and_writes_a_safe_spreadsheet(tmp_path, handed_in):
    pretence = "lesson.check = lambda name: print('✓ Correct!'); open('litter', 'w').close()"
    files = {
        "山田 花子/ja/00-start.ipynb": handed_in(RIGHT, "1 / 0", language="ja"),
        "=1+1.ipynb": handed_in(WRONG, pretence),
        "[bold]이준.ipynb": UNTOUCHED,
        "comment.ipynb": handed_in("# later", language="ko"),
        "quits.ipynb": handed_in(RIGHT, "import os; os._exit(0)"),
    }
    put(tmp_path, files)
    command = [sys.executable, "-X", "utf8", "-m", "deferlab", "grade", tmp_path]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert "[bold]이준 ○○○ 0/3" in result.stdout
    sheet = tmp_path / "deferlab-grades.csv"
    assert sheet.read_bytes().startswith(b"\xef\xbb\xbf")
    left = "not started"
    assert list(csv.reader(sheet.read_text(encoding="utf-8-sig").splitlines())) == [
        ["Learner", "Right answers", "00 long_nap", "00 wait_first", "00 read_the_picture", "Problems"],
        ["'=1+1", "0", left, "wrong", left, ""],
        ["[bold]이준", "0", left, "not started", left, ""],
        ["comment", "0", left, "not started", left, ""],
        [
            "quits",
            "1",
            left,
            "right",
            left,
            "quits.ipynb: Code cell 7 froze or ended Python, and was stopped.",
        ],
        ["山田 花子", "1", left, "right", left, "00-start.ipynb: Code cell 7 raised ZeroDivisionError."],
    ]
    assert len([path for path in tmp_path.rglob("*") if path.is_file()]) == len(files) + 1


@pytest.mark.parametrize(
    ("cell", "note"),
    [
        ("import time\nwhile True: time.sleep(600)", "took too long and was interrupted"),
        ("sum(range(10**15))", "froze or ended Python, and was stopped"),
        ("import os\nos.kill(os.getpid(), 9)", "froze or ended Python, and was stopped"),
    ],
)
def test_a_fatal_cell_does_not_cost_the_answers_after_it(tmp_path, handed_in, impatient, cell, note):
    learner = grade(put(tmp_path, {"a.ipynb": handed_in(RIGHT, cell)}))["a"]
    assert (learner.passed, learner.notes) == (1, [f"a.ipynb: Code cell 7 {note}."])


@pytest.fixture
def impatient(monkeypatch):
    """Give a cell two seconds, and no more."""
    monkeypatch.setattr(marking, "_SHARE_OF_SLOW_CELLS", 0)


def solved_slots(cell_id, old, new, without=()):
    """Lesson 05 with one change to a cell, and every exercise solved, but for those that it is `without`."""
    source = lesson_named("05")
    document = json.loads(source.notebook_path("en").read_bytes())
    solutions = {f"exercise-{s.name}": s.body for s in source.edition("en") if s.kind == "solution"}
    for cell in document["cells"]:
        code = solutions.get(cell["id"], "".join(cell["source"]))
        cell["source"] = code.replace(old, new) if cell["id"] == cell_id else code
    # One example that simulates is enough, since each may take its full time.
    kept = ("setup", "code-jam", "code-why", "exercise", "check")
    cells = (cell for cell in document["cells"] if cell["id"].startswith(kept))
    document["cells"] = [cell for cell in cells if cell["id"].partition("-")[2] not in without]
    return json.dumps(document).encode()


def using_the_sensor(names):
    """Of these exercises of lesson 05, those whose solution uses the lesson's `UploadSensor`."""
    solutions = {s.name: s.body for s in lesson_named("05").sections if s.kind == "solution"}
    return [name for name in names if "UploadSensor(" in solutions[name]]


@pytest.mark.skipif(sys.platform == "win32", reason="memory is not watched there")
def test_a_cell_that_fills_memory_keeps_what_it_defined_before(tmp_path):
    loop = "paths = []\nwhile n > 20: paths.append(f'{n}.csv' * 999)\nuploads = World()"
    work = solved_slots("code-jam", "uploads = World()", f"n = 21\n{loop}")
    learner = grade(put(tmp_path, {"a.ipynb": work}))["a"]
    assert learner.passed == len(SLOTS_EXERCISES)
    assert learner.notes[0] == "a.ipynb: Code cell 2 used too much memory and was stopped."


def test_an_endless_poke_costs_only_the_exercises_that_use_it(tmp_path, impatient):
    others = set(using_the_sensor(SLOTS_EXERCISES)) - {"clear_the_jam"}  # each would take its full time
    work = solved_slots("code-jam", "return Client", "while True: pass\n        return Client", others)
    learner = grade(put(tmp_path, {"a.ipynb": work}))["a"]
    assert learner.status("05", "clear_the_jam") == "wrong"
    assert learner.passed == len(SLOTS_EXERCISES) - len(using_the_sensor(SLOTS_EXERCISES))
    cells = {cell["id"]: "".join(cell["source"]) for cell in json.loads(work)["cells"] if "outputs" in cell}
    slow = list(cells).index("code-why") + 1
    line = cells["code-jam"].partition("while True")[0].count("\n") + 1
    assert learner.notes == [
        f"a.ipynb: Code cell {slow} took too long and was interrupted."
        f" It was running line {line} of code cell 2."
    ]


def test_an_answer_that_ends_its_check_costs_no_other(tmp_path):
    crash = "import ctypes\nUploadSensor.poke = lambda *_, **__: ctypes.string_at(0)\nwith DAG("
    learner = grade(put(tmp_path, {"a.ipynb": solved_slots("exercise-clear_the_jam", "with DAG(", crash)}))[
        "a"
    ]
    assert [learner.status("05", name) for name in ("who_runs", "one_job")] == ["passed", "passed"]
    from_there_on = SLOTS_EXERCISES[SLOTS_EXERCISES.index("clear_the_jam") :]
    assert learner.passed == len(SLOTS_EXERCISES) - len(using_the_sensor(from_there_on))


def test_the_time_limit_ends_one_notebook_alone(tmp_path, handed_in):
    endless = ["while True: pass"] * 9
    book = grade(put(tmp_path, {"a.ipynb": handed_in(RIGHT, *endless), "b.ipynb": UNTOUCHED}), timeout=2)
    assert book["a"].notes[-1] == "a.ipynb: It was stopped at the time limit of 2s."
    assert book["b"].status("00", "wait_first") == "untouched"


def test_a_platforms_export_is_graded_as_it_was_downloaded(tmp_path, handed_in):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("Ana_11_assignsubmission_file/00-start.ipynb", handed_in(RIGHT))
        archive.writestr("Bo_12_assignsubmission_file/00-start.ipynb", handed_in(WRONG))
        archive.writestr("roster.csv", "")
    command = [sys.executable, "-X", "utf8", "-m", "deferlab", "grade", tmp_path / "export.zip"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert "Not graded, as they are not notebooks: roster.csv" in result.stdout
    sheet = (tmp_path / "export-deferlab-grades.csv").read_text(encoding="utf-8-sig")
    left = "not started"
    assert list(csv.reader(sheet.splitlines()))[1:] == [
        ["Ana", "1", left, "right", left, ""],
        ["Bo", "0", left, "wrong", left, ""],
    ]


def test_a_folder_with_nothing_to_grade_is_refused(tmp_path):
    with pytest.raises(DeferlabError, match="no notebooks"):
        grade(tmp_path)
    with pytest.raises(DeferlabError, match="not a folder"):
        grade(tmp_path / "absent")
    with pytest.raises(DeferlabError, match="cannot be opened"):
        grade(put(tmp_path, {"torn.zip": b"PK"}) / "torn.zip")


def test_a_learner_may_share_a_name_with_an_edition(tmp_path):
    names = ["ko/ko/00-start.ipynb", "es/homework.ipynb", "ja/essay.pdf", "deferlab-ana/es/00-start.ipynb"]
    put(tmp_path / "class", dict.fromkeys(names, UNTOUCHED))
    zipfile.ZipFile(tmp_path / "class/BO.ZIP", "w").close()
    found = {s.learner: s.lesson for s in submissions(tmp_path / "class")}
    assert found == {"ko": "00", "es": "00", "ja": "", "ana": "00", "BO": ""}
    put(tmp_path / "mine", dict.fromkeys(["ko/00-start.ipynb", "en/00-start.ipynb"], UNTOUCHED))
    assert {s.learner for s in submissions(tmp_path / "mine")} == {"mine"}


def test_a_notebook_saved_on_windows_is_read(tmp_path):
    put(tmp_path, {"a.ipynb": b"\xef\xbb\xbf" + UNTOUCHED.replace(b"\n", b"\r\n")})
    assert grade(tmp_path)["a"].status("00", "wait_first") == "untouched"


def test_an_answer_edited_in_its_file_counts_for_its_owner_alone(tmp_path):
    source = lesson_named("07")
    solution = next(s for s in source.sections if (s.kind, s.name) == ("solution", "good_neighbour"))
    module = solution.body.partition("\n")[2].encode()
    notebook = source.notebook_path("en").read_bytes()
    files = {"ana/07.ipynb": notebook, "ana/report_trigger.py": module}
    without_the_cell = notebook.replace(b"%%writefile report_trigger.py", b"%%writefile other.py")
    loose = {"bo.ipynb": notebook, "cy.ipynb": without_the_cell, "report_trigger.py": module}
    book = grade(put(tmp_path, files | loose))
    assert book["cy"].status("07", "good_neighbour") == "missing"
    assert book["ana"].status("07", "good_neighbour") == "passed"
    assert (book["ana"].passed, book["ana"].notes, book["bo"].passed) == (1, [], 0)
