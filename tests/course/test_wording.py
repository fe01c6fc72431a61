"""What a lesson must not say: the answer to its own prediction, or a word that misreads."""

import re
from itertools import takewhile
from pathlib import Path

import pytest

from deferlab.course.source import BUILT_IN
from deferlab.locales import LANGUAGES, catalogue

each_lesson = pytest.mark.parametrize("number", ["04", "05", "08"])
WORKSHOP = Path(__file__).parents[2] / "docs" / "workshop"
MISREAD = {
    "es": r"(?i)\bestancias?\b",
    # 연기 needs 태스크 before it or (defer) after it. Its passive is clear, and is the UI's label 연기됨.
    "ko": r"(?<!태스크 )(?<!태스크[를가는] )연기(?!\**\(defer\)|[됨된되])"
    r"|\b(?:쉬[고기는다며면므어었지]|쉽니|[쉰쉴]\b)",
}
ENGLISH_DURATION = r"(?a)\b\d+[dhm] \d+[hms]\b"  # with no space, as in 1h30m, it is what a user types
CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)


@each_lesson
def test_no_saved_output_stands_between_a_prediction_and_the_next_exercise(number):
    kinds = [section.kind for section in BUILT_IN.lesson_named(number).sections]
    assert "predict" in kinds
    for place in (place for place, kind in enumerate(kinds) if kind == "predict"):
        assert "code" not in takewhile(lambda kind: kind != "exercise", kinds[place:])


def test_the_opening_of_the_slots_lesson_does_not_tell_when_the_report_runs():
    assert not re.search("report|hours|jam", BUILT_IN.lesson_named("05").sections[0].body)


def translated_texts(language):
    """By file, all that is written in that language: lessons, the workshop's pages, and messages."""
    pages = [*BUILT_IN.folder.glob(f"source/*/{language}.md"), *(WORKSHOP / language).glob("*.md")]
    texts = {f"{path.parent.name}/{path.name}": path.read_text(encoding="utf-8") for path in pages}
    return texts | {"messages": "\n".join(catalogue(language).values())}


def found(pattern, texts):
    return {name: hits for name, text in texts.items() if (hits := re.findall(pattern, text))}


@pytest.mark.parametrize("language", MISREAD)
def test_no_translation_has_a_word_that_misreads(language):
    texts = translated_texts(language)
    assert len(texts) > len(BUILT_IN.sources())
    assert found(MISREAD[language], texts) == {}


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_no_translated_sentence_has_an_english_duration(language):
    prose = {name: CODE.sub("", text) for name, text in translated_texts(language).items()}
    assert found(ENGLISH_DURATION, prose) == {}


@pytest.mark.parametrize(
    ("pattern", "wrong", "right"),
    [
        (MISREAD["es"], "Una estancia en el worker", "Una instancia de tarea"),
        (
            MISREAD["ko"],
            "재예약과 연기는",
            "태스크를 연기하면, 연기(defer), **연기**(defer), 연기됨, 연기된 태스크",
        ),
        (MISREAD["ko"], "센서가 쉬는 동안", "쉬운 방법, 쉽습니다"),
        (MISREAD["ko"], "1분 쉰 뒤", "1분 잠든 뒤"),
        (ENGLISH_DURATION, "26m 35s後に", "26 分 35 秒後に, 26 min 35 s, S3, k8s"),
    ],
)
def test_the_patterns_tell_wrong_from_right(pattern, wrong, right):
    assert re.search(pattern, wrong)
    assert not re.search(pattern, right)
