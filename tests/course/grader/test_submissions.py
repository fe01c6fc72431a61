"""Whose work is whose, in the shapes in which a class's work arrives."""

import io
import tarfile
import zipfile
from collections import defaultdict

import pytest

from deferlab.course.grader.submissions import submissions
from deferlab.course.source import lesson_named
from deferlab.locales import speaking

INDEX = lesson_named("index").notebook_path("en").read_bytes()
ANONYMOUS = "Its name does not say whose it is."
NO_NOTEBOOK = "It is not a notebook."
PACKED = "deferlab cannot unpack it. Unpack it, and grade again."


def work(author, lesson="00"):
    """A notebook whose second cell tells who wrote it."""
    cells = ",".join(
        f'{{"cell_type": "code", "source": "{code}"}}' for code in (f"Lesson('{lesson}')", author)
    )
    return f'{{"cells": [{cells}]}}'.encode()


A = work("A")
B = work("B")
C = work("C")
A1 = work("A", "01")
B1 = work("B", "01")


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


@pytest.fixture
def found(tmp_path):
    def read(files):
        for name, content in files.items():
            (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "in" / name).write_bytes(content)
        return submissions(tmp_path / "in")

    return read


@pytest.fixture
def rows(found):
    """For each row, the authors of its notebooks, and its problems."""

    def read(files):
        told = defaultdict(list)
        for one in found(files):
            told[one.learner].append(one.notebook.code[1] if one.notebook else str(one.problem or one.file))
        return {learner: " ".join(parts) for learner, parts in told.items()}

    return read


CLASSES = {
    "folders": ({"ana/00-start.ipynb": A, "bo/00-start.ipynb": B}, {"ana": "A", "bo": "B"}),
    "other lessons": ({"ana/00-start.ipynb": A, "bo/01-operators.ipynb": B1}, {"ana": "A", "bo": "B"}),
    "files": (
        {"ana.ipynb": A, "bo_00-start.ipynb": B, "bo_01-operators.ipynb": B1},
        {"ana": "A", "bo": "B B"},
    ),
    "numbers": ({"00/00-start.ipynb": A, "01/00-start.ipynb": B}, {"00": f"A {ANONYMOUS}", "01": "B"}),
    "downloads": (
        {"deferlab-ana.zip": zipped({"en/00-start.ipynb": A}), "bo.tgz": tarred({"es/00-start.ipynb": B})},
        {"ana": "A", "bo": "B"},
    ),
    "one has no notebook": ({"ana/00-start.ipynb": A, "bo/essay.pdf": b""}, {"ana": "A", "bo": NO_NOTEBOOK}),
    "one cannot be read": ({"ana.ipynb": A, "bo.7z": b"7z"}, {"ana": "A", "bo": PACKED}),
    "a person called ko": ({"ana/00-start.ipynb": A, "ko/00-start.ipynb": B}, {"ana": "A", "ko": "B"}),
    "moodle": (
        {
            "Ana Pérez_101_assignsubmission_file_/part one/a.ipynb": A,
            "Ana Pérez_101_assignsubmission_file_/sensors/b.ipynb": A1,
            "Kim_102_assignsubmission_file/deferlab-work.zip": zipped({"ko/00-start.ipynb": B}),
            "Kim_103_assignsubmission_file_00-start.ipynb": C,
            "Dee_104_assignsubmission_onlinetext/onlinetext.html": b"",
        },
        {"Ana Pérez": "A A", "Kim (102)": "B", "Kim (103)": "C", "Dee": NO_NOTEBOOK},
    ),
    "moodle, one hand-in": ({"Ana_101_assignsubmission_file/00-start.ipynb": A}, {"Ana": "A"}),
    "canvas": (
        {
            "perezana_1234_56781_00-start-1.ipynb": A,
            "perezana_1234_56782_01-operators.ipynb": A1,
            "kimbo_LATE_1235_56783_deferlab-bo.zip": zipped({"ko/00-start.ipynb": B}),
            "lidee_1236_text.html": b"",
        },
        {"perezana": "A A", "kimbo": "B", "lidee": NO_NOTEBOOK},
    ),
    "not canvas": (
        {"cs_101_002_ana.ipynb": A, "cs_101_002_bo.ipynb": B},
        {"cs_101_002_ana": "A", "cs_101_002_bo": "B"},
    ),
    "blackboard": (
        {
            "Week 1_ana_attempt_2027-01-02-10-00-00.txt": b"Name: Ana",
            "Week 1_ana_attempt_2027-01-02-10-00-00_00-start.ipynb": A,
            "Week 1_bo_attempt_2027-01-02-11-00-00_00-start.ipynb": B,
        },
        {"ana": "A", "bo": "B"},
    ),
    "classroom": (
        {"HW/00-start.ipynb": A, "HW/00-start(1).ipynb": B},
        {"00-start.ipynb": f"A {ANONYMOUS}", "00-start(1).ipynb": f"B {ANONYMOUS}"},
    ),
    "colab": (
        {"Ana P - Copy of 00_start.ipynb": A, "00-start - Bo K.ipynb": B, "Copia de Cy.ipynb": C},
        {"Ana P": "A", "Bo K": "B", "Cy": "C"},
    ),
    "teams": (
        {"Submitted files/Ana/HW/Version 1/00-start.ipynb": A, "Submitted files/Bo/HW/Version 2/x.ipynb": B},
        {"Ana": "A", "Bo": "B"},
    ),
    "mac": (
        {
            "ana/00-start.ipynb": A,
            "bo/00-start.ipynb": B,
            "__MACOSX/ana/._00-start.ipynb": b"",
            ".DS_Store": b"",
        },
        {"ana": "A", "bo": "B"},
    ),
}
WRAPPINGS = {
    "bare": lambda files: files,
    "folder": lambda files: {f"room 4/{name}": data for name, data in files.items()},
    "zip": lambda files: {"Archive.zip": zipped(files)},
    "powershell": lambda files: {"x.ZIP": zipped({n.replace("/", "\\"): data for n, data in files.items()})},
    "nested": lambda files: {"cs_101_002_all.tar.gz": tarred({"all/week.zip": zipped(files)})},
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize("shape", CLASSES)
def test_each_learner_of_a_class_has_a_row(rows, shape, wrapping):
    files, expected = CLASSES[shape]
    assert rows(WRAPPINGS[wrapping](files)) == expected


@pytest.mark.parametrize(
    "names",
    [
        ["00-start.ipynb", "00-start (1).ipynb", "00-start - Copy.ipynb", "00-start copy 2.ipynb"],
        ["00-start.ipynb", "00-start-Copy1.ipynb", "00-start - コピー.ipynb", "00-start.new-1a2b3c.ipynb"],
        ["week1/00-start.ipynb", "week 2/00-start.ipynb", "old/00-start-final.ipynb", "ana_00.ipynb"],
        ["en/00-start.ipynb", "ja/00-start.ipynb", "deferlab-course/es/Untitled1.ipynb"],
        ["stuff/00-start.ipynb.json", "stuff/00-start.ipynb.txt", "stuff/00-start.json", "stuff/00-start"],
    ],
)
def test_one_learners_copies_stay_together(rows, names):
    files = dict.fromkeys(names, A)
    authors = " ".join("A" * len(names))
    assert rows({f"ana/{name}": A for name in names} | {"ana b.zip": zipped(files)}) == {
        "ana": authors,
        "ana b": authors,
    }


def test_any_name_will_do_in_a_learners_copy_of_the_course(rows):
    files = {
        "ja/index.ipynb": INDEX,
        "ja/00-start.ipynb": A,
        "ja/again.ipynb": A,
        "ja/project/dags/d.py": b"",
    }
    assert rows({"deferlab-ana.zip": zipped(files)}) == {"ana": "A A"}


def test_an_unknown_name_inside_a_hand_in_is_graded_apart(rows):
    files = {"ana/00-start.ipynb": A, "ana/01-operators.ipynb": A1, "ana/bo.ipynb": B, "cy.ipynb": C}
    assert rows(files) == {"ana": "A A", "ana/bo": "B", "cy": "C"}


def test_an_archive_named_after_its_two_learners(rows):
    files = {"ana/00-start.ipynb": A, "bo/00-start.ipynb": B}
    assert rows({"ana-and-bo.zip": zipped(files)}) == {"ana": "A", "bo": "B"}


def test_namesakes_in_two_groups_are_two_rows(rows):
    files = {"am/ana.ipynb": A, "am/bo.ipynb": B, "pm/ana.ipynb": C, "pm/cy.ipynb": C}
    assert rows(files) == {"am/ana": "A", "am/bo": "B", "pm/ana": "C", "pm/cy": "C"}


@pytest.mark.parametrize("mark", [" (1)", "(1)", " copy", " - Copy (2)", " 2", "-1", "のコピー", "-final"])
@pytest.mark.parametrize("folder", ["", "submissions/"])
def test_a_copys_mark_is_no_learner(rows, folder, mark):
    names = ["00-start.ipynb", f"00-start{mark}.ipynb"]
    assert rows({folder + names[0]: A, folder + names[1]: B}) == {
        names[0]: f"A {ANONYMOUS}",
        names[1]: f"B {ANONYMOUS}",
    }


def test_a_second_download_of_one_name_is_not_merged(rows):
    files = {"kim.zip": zipped({"00-start.ipynb": A}), "kim (1).zip": zipped({"00-start.ipynb": B})}
    assert rows(files | {"cy_00-start (1).ipynb": C}) == {
        "kim": "A",
        "kim (1)": "B It may be a copy of kim, or another learner's. It is graded apart.",
        "cy": "C",
    }


def test_nothing_vanishes(rows):
    deep = A
    for name in ("00-start.ipynb", *["more.zip"] * 5):
        deep = zipped({name: deep})
    files = {
        "ana.ipynb.json": A,
        "bo.rar": b"",
        "cy.ipynb.gz": b"",
        "dee.tar.gz": tarred({"00-start.ipynb": A})[:40],
        "eve/00-start.ipynb": B,
        "eve/01-operators.html": b"",
        "eve/Thumbs.db": b"",
        "fay.pdf": b"",
        ".gil.zip.icloud": b"",
        "hal.zip": deep,
        "ida.zip": zipped({"../../00-start.ipynb": C}),
        "roster.xlsx": b"",
        "deferlab-grades.csv": b"",
    }
    assert rows(files) == {
        "ana": "A",
        "bo": PACKED,
        "cy": PACKED,
        "dee": "It cannot be opened.",
        "eve": f"B {NO_NOTEBOOK}",
        "fay": NO_NOTEBOOK,
        "gil": "It cannot be opened.",
        "hal": PACKED,
        "ida": "C",
        "": "roster.xlsx",
    }


@pytest.mark.parametrize(
    ("name", "encoding", "language"),
    [
        ("山田表", "utf-8", "en"),
        ("山田表", "cp932", "ja"),
        ("김민지", "cp949", "ko"),
        ("Ángel", "cp850", "es"),
    ],
)
def test_names_in_a_zip_that_declares_no_encoding(rows, name, encoding, language):
    stand_in = "#" * len(name.encode(encoding))
    archive = zipped({f"{stand_in}/00-start.ipynb": A, "bo/00-start.ipynb": B})
    with speaking(language):
        assert rows({"all.zip": archive.replace(f"{stand_in}/".encode(), f"{name}/".encode(encoding))}) == {
            name: "A",
            "bo": "B",
        }


def test_a_module_in_a_flat_export_is_its_owners(found):
    files = {"ana_123_5001_a.ipynb": A, "ana_123_5002_file_wait-1.py": b"x", "bo_124_5003_a.ipynb": B}
    assert {one.learner: (one.modules, one.is_loose) for one in found(files)} == {
        "ana": ({"file_wait.py": b"x"}, False),
        "bo": ({}, False),
    }
