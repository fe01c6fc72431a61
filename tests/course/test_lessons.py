"""What holds for every lesson. Choose one with, for example, ``-k 03-``."""

import json
import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from deferlab.course.building import rehearsal
from deferlab.course.building.build import assemble
from deferlab.course.source import INDEX, NOTEBOOKS, lessons, outline
from deferlab.locales import LANGUAGES

MOST_BYTES = 400_000
NOT_FOR_A_SAVED_OUTPUT = re.compile(
    r"\b0x[0-9a-f]{6,}|<[\w.]+ object\b|<(function|class|bound method) |ipykernel_\d|/tmp/|site-packages"
    r"|\b\w*(Widget|Box|Output)\(\w*[=)]|Traceback \(most recent"
)

each_edition = pytest.mark.parametrize("language", LANGUAGES)
each_source = pytest.mark.parametrize("source", [INDEX, *lessons()], ids=lambda source: source.name)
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
        f"Run: python -m deferlab.course {source.number}"
    )


@each_edition
@each_lesson
def test_saved_outputs_are_complete_stable_and_small(source, language):
    notebook = saved(source, language)
    counts = [cell["execution_count"] for cell in notebook["cells"] if cell["cell_type"] == "code"]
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
    command = [sys.executable, "-X", "utf8", "-m", rehearsal.__name__, source.name]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr


@each_edition
@each_source
def test_links_lead_to_lessons(source, language):
    prose = "\n".join(section.body for section in source.edition(language))
    assert set(re.findall(r"\]\(([\w-]+)\.ipynb", prose)) <= {*outline(), "index"}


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
    assert sorted(path.stem for path in NOTEBOOKS.glob(f"{language}/*.ipynb")) == [*outline(), "index"]
