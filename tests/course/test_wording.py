"""What a lesson must not say: the answer to its own prediction, or a word that misreads."""

import re
from itertools import takewhile

import pytest

from deferlab.course.source import BUILT_IN
from deferlab.locales import FOLDER

each_lesson = pytest.mark.parametrize("number", ["04", "05", "08"])
MISREAD = {
    "es": r"\bestancias?\b",
    "ko": r"(?<!태스크 )연기(?!\(defer\)|됨)|\b쉬[고는다므어었지]",  # 연기됨 is a state's label
}


@each_lesson
def test_no_saved_output_stands_between_a_prediction_and_the_next_exercise(number):
    kinds = [section.kind for section in BUILT_IN.lesson_named(number).sections]
    assert "predict" in kinds
    for place in (place for place, kind in enumerate(kinds) if kind == "predict"):
        assert "code" not in takewhile(lambda kind: kind != "exercise", kinds[place:])


def test_the_opening_of_the_slots_lesson_does_not_tell_when_the_report_runs():
    assert not re.search("report|hours|jam", BUILT_IN.lesson_named("05").sections[0].body)


@each_lesson
@pytest.mark.parametrize("language", MISREAD)
def test_a_translation_avoids_words_that_misread(number, language):
    source = BUILT_IN.lesson_named(number)
    for path in (source.folder / f"{language}.md", FOLDER / language / f"lesson{number}.po"):
        assert re.findall(MISREAD[language], path.read_text(encoding="utf-8")) == [], path.name
