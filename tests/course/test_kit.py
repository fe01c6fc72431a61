"""The instructor's kit: its pages agree with the lessons, and its editions with each other.

What the card says of sensors, timeouts and slots is tested in tests/sdk and tests/engine.
"""

import hashlib
import re
from itertools import accumulate
from pathlib import Path
from typing import get_args

import pytest

from deferlab.course import hidden_code
from deferlab.course.exercises import Kind
from deferlab.course.source import lesson_named, lessons

DOCS = Path(__file__).parents[2] / "docs"
KIT = DOCS / "workshop"
LANGUAGES = ["en", "ja", "es", "ko"]
EXERCISE = re.compile(r"`(\w+)` \((\d)\)")
QUOTED = re.compile(r"[“「«](.+?)[”」»]")

each_language = pytest.mark.parametrize("language", LANGUAGES)


def page(language, name):
    return (KIT / language / f"{name}.md").read_text(encoding="utf-8")


def exercises_of(lesson):
    names = [section.name for section in lesson.sections if section.kind == "exercise"]
    return [(name, str(number)) for number, name in enumerate(names, 1)]


def headings_of(lesson, language):
    prose = "\n".join(section.body for section in lesson.edition(language) if section.kind == "prose")
    return set(re.findall(r"^#+ (.+)", prose, re.MULTILINE))


def plans(language):
    """Each plan's rows: start, minutes, lesson, sections and exercises."""
    tables = re.findall(r"(?:^\| \d:\d\d .*\n)+", page(language, "instructor"), re.MULTILINE)
    return [[[cell.strip() for cell in row.split("|")[1:-1]] for row in t.splitlines()] for t in tables]


@each_language
def test_an_edition_has_every_file(language):
    assert {path.name for path in (KIT / language).iterdir()} == {"instructor.md", "card.md", "card.pdf"}


@each_language
def test_the_printed_card_is_current_and_one_a4_page(language):
    pdf = (KIT / language / "card.pdf").read_bytes()
    digest = hashlib.sha256(page(language, "card").encode()).hexdigest()
    assert digest.encode() in pdf, "run docs/workshop/print_cards.py"
    [size] = re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", pdf)
    assert [float(points) for points in size] == pytest.approx([595, 842], abs=1)


@each_language
def test_the_plans_add_up(language):
    for plan, total in zip(plans(language), (90, 240, 240), strict=True):
        *starts, end = accumulate((int(row[1]) for row in plan), initial=0)
        assert end == total
        assert [row[0] for row in plan] == [f"{start // 60}:{start % 60:02}" for start in starts]


@each_language
def test_the_plans_name_real_sections_and_exercises(language):
    for plan, english in zip(plans(language), plans("en"), strict=True):
        assert [row[:3] for row in plan] == [row[:3] for row in english]
        for _, _, number, sections, exercises in (row for row in plan if row[2]):
            assert set(QUOTED.findall(sections)) <= headings_of(lesson_named(number), language)
            assert set(EXERCISE.findall(exercises)) <= set(exercises_of(lesson_named(number)))


@each_language
def test_the_shortest_plan_defers_a_task_by_hand(language):
    assert "`by_hand`" in "".join(row[4] for row in plans(language)[0])


@each_language
def test_each_lesson_has_a_note_that_names_only_its_own_exercises(language):
    notes = re.split(r"^### ", page(language, "instructor"), flags=re.MULTILINE)[1:]
    for lesson, note in zip(lessons(), notes, strict=True):
        assert re.match(r"\[(.+)\]\(", note)[1] in headings_of(lesson, language)
        assert set(EXERCISE.findall(note)) <= set(exercises_of(lesson))


@each_language
def test_every_guide_names_the_same_real_exercises(language):
    named = EXERCISE.findall(page(language, "instructor"))
    assert named == EXERCISE.findall(page("en", "instructor"))
    assert set(named) <= {each for lesson in lessons() for each in exercises_of(lesson)}


def test_the_course_page_gives_each_lessons_time_needs_and_exercises():
    text = (DOCS / "course.md").read_text(encoding="utf-8")
    rows = [row.split("|")[2:-1] for row in re.findall(r"^\| \[.*", text, re.MULTILINE)]
    for lesson, (minutes, needs, *columns) in zip(lessons(), rows, strict=True):
        assert (int(minutes), needs.lower().split()) == (lesson.minutes, list(lesson.prerequisites))
        checks = hidden_code.exercises_of(lesson)
        for kind, column in zip(get_args(Kind), columns, strict=True):
            assert EXERCISE.findall(column) == [
                each for each in exercises_of(lesson) if checks[each[0]].kind == kind
            ]


def test_the_course_page_names_real_sections_of_every_lesson():
    text = (DOCS / "course.md").read_text(encoding="utf-8")
    places = [(number.lower(), heading) for number, heading in re.findall(r"([\dP]\d) “(.+?)”", text)]
    assert {number for number, _ in places} == {lesson.number for lesson in lessons()}
    assert [place for place in places if place[1] not in headings_of(lesson_named(place[0]), "en")] == []


@pytest.mark.parametrize(
    "path", [DOCS / "course.md", *sorted(KIT.glob("*/instructor.md"))], ids=lambda path: path.parent.name
)
def test_links_lead_somewhere(path):
    targets = re.findall(r"\]\(([^)#]+)", path.read_text(encoding="utf-8"))
    assert targets
    assert [target for target in targets if not (path.parent / target).exists()] == []


@each_language
def test_every_card_has_the_code_and_marks_of_the_english_one(language):
    def claims(text):
        return [set(re.findall(r"`[^`]+`|▲ 2\.11|\b(?:16|32)\b", line)) for line in text.splitlines()]

    assert claims(page(language, "card")) == claims(page("en", "card"))
