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
from deferlab.course.grader import grading
from deferlab.course.grader.submissions import submissions
from deferlab.course.source import lesson_named

RIGHT = "wait >> build"
WRONG = "build >> wait"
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
        "empty/essay.pdf": b"",
        "list.ipynb": b"[]",
        "newer.ipynb": work.replace(b'"format": 1', b'"format": 2'),
        "notes.txt": b"",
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
    assert "[bold]이준 ○  0/1" in result.stdout
    sheet = tmp_path / "deferlab-grades.csv"
    assert sheet.read_bytes().startswith(b"\xef\xbb\xbf")
    assert list(csv.reader(sheet.read_text(encoding="utf-8-sig").splitlines())) == [
        ["Learner", "Right answers", "00 wait_first", "Problems"],
        ["'=1+1", "0", "wrong", ""],
        ["[bold]이준", "0", "not started", ""],
        ["comment", "0", "not started", ""],
        ["quits", "0", "no answer", "quits.ipynb: Its process ended before the last cell."],
        ["山田 花子", "1", "right", "00-start.ipynb: Code cell 6 raised ZeroDivisionError."],
    ]
    assert len([path for path in tmp_path.rglob("*") if path.is_file()]) == len(files) + 1


def test_an_endless_cell_does_not_cost_the_answers_after_it(tmp_path, handed_in, monkeypatch):
    monkeypatch.setattr(grading, "_SHARE_OF_ONE_CELL", 3 / 120)
    learner = grade(put(tmp_path, {"a.ipynb": handed_in(RIGHT, "import time\nwhile True: time.sleep(600)")}))[
        "a"
    ]
    assert learner.passed == 1
    assert learner.notes == ["a.ipynb: Code cell 6 took too long and was interrupted."]


def test_a_notebook_that_cannot_be_interrupted_is_stopped(tmp_path, handed_in):
    stubborn = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass"
    book = grade(put(tmp_path, {"a.ipynb": handed_in(RIGHT, stubborn), "b.ipynb": UNTOUCHED}), timeout=3)
    assert book["a"].notes[-1] == "a.ipynb: It was stopped at the time limit of 3s."
    assert book["b"].status("00", "wait_first") == "untouched"


def test_a_folder_with_nothing_to_grade_is_refused(tmp_path):
    with pytest.raises(DeferlabError, match="no notebooks"):
        grade(tmp_path)
    with pytest.raises(DeferlabError, match="not a folder"):
        grade(tmp_path / "absent")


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
    book = grade(put(tmp_path, files | {"bo.ipynb": notebook, "report_trigger.py": module}))
    assert book["ana"].status("07", "good_neighbour") == "passed"
    assert (book["ana"].passed, book["ana"].notes, book["bo"].passed) == (1, [], 0)
