"""An instructor's own course: the guide's example, in a language that deferlab has no edition in."""

import json
import re
from pathlib import Path

import pytest

from deferlab import DeferlabError, grade
from deferlab.course.building.build import build_course
from deferlab.course.building.pacing import estimated_minutes, pacing_problems
from deferlab.course.building.rehearsal import rehearse
from deferlab.course.source import Course
from deferlab.course.workspace import hand_out

GUIDE = (Path(__file__).parents[2] / "docs/writing-lessons.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"^`my-course/(\S+)`:\n\n````\w+\n(.*?)^````", GUIDE, re.MULTILINE | re.DOTALL))
LESSON = "source/01-timeouts/de.md"


def written(folder, old="", new=""):
    """As Notepad would save it."""
    for name, text in FILES.items():
        path = folder / name.replace("en.md", "de.md")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace('"en"', '"de"').replace(old, new), encoding="utf-8-sig", newline="\r\n")
    return Course.at(folder)


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    course = written(tmp_path_factory.mktemp("course"))
    assert [path.name for path in build_course(course)] == ["01-timeouts.ipynb", "index.ipynb"]
    return course


def test_the_guides_example_passes_its_own_tests(course):
    [lesson] = course.lessons()
    assert rehearse(lesson) == ""
    assert list(pacing_problems(lesson)) == []


def test_the_notebook_holds_no_answer(course):
    text = (course.folder / "de/01-timeouts.ipynb").read_text(encoding="utf-8")
    cells = {cell["id"]: "".join(cell["source"]) for cell in json.loads(text)["cells"]}
    assert cells["predict-late"] == 'lesson.predict("late")'
    assert list(cells)[-3:] == ["exercise-one_hour", "check-one_hour", "navigation-bottom"]
    assert "It succeeds" in text
    secrets = ["data-right", "gives up long before", "60 * 60", "or a `timedelta`", "<code>timedelta"]
    assert [secret for secret in secrets if secret in text] == []


def test_it_is_handed_out_and_graded_apart_from_the_built_in_course(course, tmp_path):
    hand_out(tmp_path / "class/ana", "de", course)
    assert not list(tmp_path.rglob("answers.md"))
    assert (tmp_path / "class/ana" / LESSON).exists()
    notebook = tmp_path / "class/ana/de/01-timeouts.ipynb"
    notebook.write_text(notebook.read_text(encoding="utf-8").replace("timeout=60,", "timeout=3600,"))
    assert grade(tmp_path / "class", course=course.folder)["ana"].results == {("01", "one_hour"): "passed"}
    [learner] = grade(tmp_path / "class").learners
    assert not learner.results
    assert "not a lesson of this course" in learner.notes[0]


def test_handing_out_never_replaces_an_original_or_another_course(course, tmp_path):
    hand_out(tmp_path, "en")
    for folder in (course.folder, tmp_path):
        with pytest.raises(DeferlabError, match="Choose another folder"):
            hand_out(folder, "de", course)


def test_building_keeps_a_notebook_that_was_edited(course, tmp_path):
    (tmp_path / "de").mkdir()
    edited = (course.folder / "de/index.ipynb").read_text(encoding="utf-8").replace("Our", "My")
    (tmp_path / "de/index.ipynb").write_text(edited, encoding="utf-8")
    with pytest.raises(DeferlabError, match="was edited"):
        list(build_course(written(tmp_path)))


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('name = "', 'nmae = "', "course.toml must hold"),
        ("def one_hour", "def an_hour", "its checks are"),
        ('"fill"', '"fil"', "Give a kind"),
        ("solution: one_hour", "code: one_hour", "give a <!-- solution"),
        ("hint: one_hour", "tip: one_hour", "no kind of section"),
        ("hint: one_hour", "hint: an_hour", "is no exercise"),
        ("<!-- task -->", "<!-- exercise-one_hour -->", "two cells would have the id"),
        ("minutes: 10", "minutes: ten", "whole number"),
        ("needs: none", "needs: 07", "no lesson '07'"),
        ("<!-- intro -->", "", "must begin with a marker"),
        ('_("It fails")', '_(f"It {fails}")', "plain string"),
        ("(01-timeouts.ipynb)", "", "index must link"),
    ],
)
def test_an_authors_mistake_is_named(tmp_path, old, new, told):
    with pytest.raises(DeferlabError, match=told):
        list(build_course(written(tmp_path, old, new)))


def test_a_long_stretch_and_a_short_time_are_found(tmp_path):
    [lesson] = written(tmp_path, "# 01", "word " * 1300 + "\n# 01").lessons()
    assert 15 <= estimated_minutes(lesson) <= 16
    stretch, time = pacing_problems(lesson)
    assert "before <!-- predict: late -->" in stretch
    assert "state from that to 45" in time
