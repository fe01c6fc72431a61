"""What holds for every lesson. Choose one with, for example, ``-k 03-``."""

import json
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from deferlab.course.building.cells import assemble
from deferlab.course.building.pacing import pacing_problems
from deferlab.course.building.rehearsal import rehearse
from deferlab.course.hidden_code import exercises_of
from deferlab.course.source import BUILT_IN, lessons
from deferlab.locales import LANGUAGES

RELEASED = json.loads(Path(__file__).with_name("released_exercises.json").read_bytes())
MOST_BYTES = 400_000
NOT_FOR_A_SAVED_OUTPUT = re.compile(
    r"\b0x[0-9a-f]{6,}|<[\w.]+ object\b|<(function|class|bound method) |ipykernel_\d|/tmp/|site-packages"
    r"|\b\w*(Widget|Box|Output)\(\w*[=)]|Traceback \(most recent"
)

each_edition = pytest.mark.parametrize("language", LANGUAGES)
each_source = pytest.mark.parametrize("source", BUILT_IN.sources(), ids=lambda source: source.name)
each_lesson = pytest.mark.parametrize("source", lessons(), ids=lambda source: source.name)


def saved(source, language):
    return json.loads(source.notebook_path(language).read_text(encoding="utf-8"))


def outputs_of(notebook):
    return [output for cell in notebook["cells"] for output in cell.get("outputs", ())]


@each_edition
@each_source
def test_the_translation_is_whole_and_up_to_date(source, language):
    problems = source.translation_problems(language)
    assert not problems, "\n\n".join(problems)


@each_edition
@each_source
def test_the_notebook_matches_its_source(source, language):
    def written(notebook):
        cells = [(cell["id"], cell["metadata"], "".join(cell["source"])) for cell in notebook["cells"]]
        return notebook["metadata"], cells

    assert written(saved(source, language)) == written(assemble(source, language)), (
        f"Run: deferlab build notebooks {source.number}"
    )


@each_edition
@each_lesson
def test_saved_outputs_are_complete_stable_and_small(source, language):
    notebook = saved(source, language)
    counts = [cell["execution_count"] for cell in notebook["cells"] if "outputs" in cell and cell["source"]]
    assert counts == list(range(1, len(counts) + 1))  # nbval compares nothing in a cell with no count
    assert outputs_of(notebook)
    for output in outputs_of(notebook):
        assert output["output_type"] != "error"
        assert output.get("name") != "stderr"
        assert not any("widget" in mime_type for mime_type in output.get("data", ()))
        text = "".join(output["data"]["text/plain"] if "data" in output else output["text"])
        assert not NOT_FOR_A_SAVED_OUTPUT.search(text), text
    assert "NBVAL_" not in json.dumps(notebook)
    assert source.notebook_path(language).stat().st_size < MOST_BYTES


@each_lesson
def test_facts_hold_and_each_answer_gets_its_verdict(source):
    problems = rehearse(source)
    assert not problems, problems


@each_lesson
def test_each_exercise_has_hints_and_sample_answers(source):
    parts = [(section.kind, section.name) for section in (*source.sections, *source.answers)]
    for name, exercise in exercises_of(source).items():
        least = 1 if exercise.kind == "fill" else 2
        assert parts.count(("hint", name)) >= least, name
        assert parts.count(("wrong", name)) >= least, name
        assert parts.count(("right", name)) >= least - 1, name


@each_lesson
def test_a_lesson_comes_in_short_steps_and_states_an_honest_time(source):
    assert list(pacing_problems(source)) == []
    order = [name[:2] for name in BUILT_IN.outline()]
    later = order[order.index(source.number) :]
    assert [number for number in source.prerequisites if number.isdecimal() and number in later] == []


@each_lesson
def test_the_exercises_of_the_first_release_keep_their_names_and_what_they_need(source):
    needs = {name: " ".join(exercise.needs) for name, exercise in exercises_of(source).items()}
    assert RELEASED.get(source.number, {}).items() <= needs.items()


@each_edition
@each_source
def test_links_lead_to_lessons(source, language):
    prose = "\n".join(section.body for section in source.edition(language))
    assert set(re.findall(r"\]\(([\w-]+)\.ipynb", prose)) <= {each.name for each in BUILT_IN.sources()}


@each_edition
@each_source
def test_markdown_renders_as_meant(source, language):
    """Bold fails between punctuation and a Japanese or Korean letter, and two tildes strike text out."""
    prose = "\n\n".join(s.body for s in source.edition(language) if s.kind in ("prose", "hint"))
    for block in MarkdownIt().enable("table").parse(prose):
        text = "".join(part.content for part in block.children or () if part.type == "text")
        assert "**" not in text
        assert text.count("~") - block.content.count("\\~") < 2, text


@each_edition
def test_the_course_is_what_the_index_lists(language):
    assert sorted(BUILT_IN.outline()) == [lesson.name for lesson in lessons()]
    assert [path.stem for path in BUILT_IN.notebooks(language)] == [each.name for each in BUILT_IN.sources()]
