"""From source to notebook, on a small lesson."""

import json
import shutil
import subprocess
import sys

import pytest

from deferlab.course import codetext
from deferlab.course.building.build import build_course
from deferlab.course.building.cells import assemble
from deferlab.course.sections import SourceError
from deferlab.course.source import LessonSource

ENGLISH = """\
<!-- intro -->
# Title

<!-- code: hello -->
```python
open("litter.txt", "w").close()
print(_("Hello"), "# kept")  # greet
```

<!-- fact: secret -->
```python
assert True
```

<!-- code: slider -->
```python
from deferlab import DAG, EmptyOperator, timeline
timeline(EmptyOperator(task_id="t", dag=DAG("d")).dag, controls=["retries"])
```
"""
JAPANESE = '<!-- intro -->\n# 題\n\n<!-- code: hello -->\n- "やあ"\n- 挨拶\n'


def write(tmp_path, **files):
    folder = tmp_path / "notebooks/source/00-start"
    folder.mkdir(parents=True, exist_ok=True)
    (folder.parent / "course.toml").write_text('name = "small"')
    (folder.parent / "index").mkdir(exist_ok=True)
    for language in ("en", "ja"):
        index = "<!-- all -->\n[a](00-start.ipynb) [b](p1-extra.ipynb) [c](01-operators.ipynb)"
        (folder.parent / f"index/{language}.md").write_text(index)
    for language, text in files.items():
        (folder / f"{language}.md").write_text(text, encoding="utf-8")
    return LessonSource(folder)


def build(source, language):
    list(build_course(source.course, [source.name], [language]))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    source = write(tmp_path_factory.mktemp("course"), en=ENGLISH, ja=JAPANESE)
    build(source, "ja")
    return source


def test_comments_and_marked_strings_are_translated_and_nothing_else():
    code = '%%writefile a.py\nx = _("One "\n      "two")  # 三\ny = "# no"; _ = 1'
    assert codetext.phrases(code) == ["One two", "三"]
    assert codetext.reworded(code, ['a"b', "c"]) == '%%writefile a.py\nx = "a\\"b"  # c\ny = "# no"; _ = 1'


def test_a_marked_string_with_values_keeps_its_call():
    code = '_("After {n} (min)", n=f(1))  # why'
    assert codetext.reworded(code, ["{n} 分後"], comments=False) == '_("{n} 分後", n=f(1))  # why'


def test_an_edition_has_its_own_words_and_generated_cells(tmp_path):
    cells = {c["id"]: c["source"] for c in assemble(write(tmp_path, en=ENGLISH, ja=JAPANESE), "ja")["cells"]}
    assert list(cells) == [
        "navigation-top",
        "intro",
        "setup",
        "code-hello",
        "code-slider",
        "navigation-bottom",
    ]
    assert cells["code-hello"].endswith('print("\\"やあ\\"", "# kept")  # 挨拶')
    assert "%load_ext deferlab" in cells["setup"] and 'language="ja"' in cells["setup"]
    assert cells["navigation-top"] == "[目次](index.ipynb) · [レッスン 01 →](01-operators.ipynb)"


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("# Title", "# Another title", "stale"),
        ("# greet", "# wave", "stale"),
        ("# Title", "# Title\n<!-- more -->\nMore.", "missing"),
        ("<!-- intro -->\n# Title", "", "left over"),
    ],
)
def test_a_change_to_the_english_stops_the_build(tmp_path, old, new, problem):
    source = write(tmp_path, en=ENGLISH, ja=JAPANESE)
    source.stamp("ja")
    assert source.translation_problems("ja") == []
    with pytest.raises(SourceError, match=problem):
        build(write(tmp_path, en=ENGLISH.replace(old, new)), "ja")


def test_a_change_to_the_code_alone_needs_no_translator(tmp_path):
    write(tmp_path, en=ENGLISH, ja=JAPANESE).stamp("ja")
    assert write(tmp_path, en=ENGLISH.replace("litter", "other")).translation_problems("ja") == []


def test_building_again_gives_the_same_bytes_with_a_still_and_no_widget(built):
    first = built.notebook_path("ja").read_bytes()
    build(built, "ja")
    assert built.notebook_path("ja").read_bytes() == first
    [output] = json.loads(first)["cells"][-2]["outputs"]
    assert set(output["data"]) == {"text/html", "text/plain"}
    assert b"widget" not in first


def test_nbval_really_compares_and_leaves_no_files(built, tmp_path, pytestconfig):
    for name in ("conftest.py", "pyproject.toml"):
        shutil.copy(pytestconfig.rootpath / name, tmp_path)
    notebook = json.loads(built.notebook_path("ja").read_bytes())
    notebook["cells"][2]["source"] = "%load_ext deferlab"  # the course's source is not beside the kernel
    printed, drawn = (cell["outputs"][0] for cell in notebook["cells"][3:5])
    printed["text"] = "something else\n"
    drawn["data"]["text/html"] = "<p>another picture</p>"
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks/changed.ipynb").write_text(json.dumps(notebook))
    command = [sys.executable, "-m", "pytest", "notebooks"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert "2 failed, 1 passed" in result.stdout
    assert "mismatch 'stdout'" in result.stdout and "mismatch 'text/html'" in result.stdout
    assert not list(tmp_path.rglob("litter.txt"))
