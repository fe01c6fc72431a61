"""An instructor's own course, published twice."""

import json

import nbformat
import pytest

from deferlab import DeferlabError
from deferlab.course.source import BUILT_IN, Course
from deferlab.course.stamp import FORMAT, digest
from deferlab.site.building import tools
from deferlab.site.building.site import write_site as unchecked_write_site

from .driving import PANEL, Site, served

FIRST_CELL = """%load_ext deferlab
from deferlab.course.lesson import Lesson
print(Lesson("01", language="de", course="..").exercises, open("../source/01-a/de.md").read())"""


def course_saying(folder, words):
    sources = {
        "course.toml": 'name = "unser"\nlanguage = "de"',
        "index/de.md": "<!-- intro -->\n# <b>Unser</b> Kurs",
        "01-a/de.md": f"<!-- intro -->\n# {words}",
    }
    for name, text in sources.items():
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "source" / name).write_text(text)
    (folder / "de").mkdir(exist_ok=True)
    for name in "index", "01-a":
        cells = [nbformat.v4.new_code_cell(FIRST_CELL), nbformat.v4.new_markdown_cell(words)]
        stamp = {"format": FORMAT, "lesson": name[:2], "language": "de", "course": "unser"}
        metadata = {
            "deferlab": stamp | {"digest": digest(cells)},
            "kernelspec": {"name": "python3", "display_name": "Python 3"},
        }
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), folder / f"de/{name}.ipynb")
    return Course(folder)


def test_a_new_publication_keeps_edits_and_updates_the_rest(browser, write_site, tmp_path):
    out = tmp_path / "site"
    write_site(out, course_saying(tmp_path / "course", "alt"))
    (out / "CNAME").write_text("kept")
    with served(out) as url:
        site = Site(browser, url)
        site.page.goto(url)
        assert site.page.locator("nav a").inner_text().split("\n") == ["Deutsch", "<b>Unser</b> Kurs"]
        site.visit("de/01-a.ipynb")
        site.page.evaluate(f"{PANEL}.model.cells.get(1).sharedModel.setSource('meins')")
        site.page.wait_for_function(f"!{PANEL}.model.dirty")

        write_site(out, course_saying(tmp_path / "course", "neu"))
        site.page.reload()
        site.page.locator(".jp-Dialog", has_text="Your copy is kept as it is").wait_for()
        site.page.locator(".jp-Dialog .jp-mod-accept").click()
        site.wait_for("de/01-a.ipynb")
        texts = {one["name"]: site.stored(one["path"])["cells"][1]["source"] for one in site.stored("de")}
        assert "".join(texts.pop("01-a.ipynb")) == "meins"
        assert ["".join(text) for text in texts.values()] == ["neu", "neu"]
        assert site.run_cell(FIRST_CELL).split() == ["[]", "<!--", "intro", "-->", "#", "neu"]
        site.close()
    assert site.problems == []
    assert (out / "CNAME").exists()
    assert json.loads((out / "site.json").read_bytes())["editions"].keys() == {"de"}


def test_a_folder_with_other_files_is_left_alone(write_site, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(DeferlabError, match="holds other files"):
        write_site(tmp_path, BUILT_IN)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(("has_extra", "words"), [(False, r"\[site\]"), (True, "Node.js")])
def test_a_missing_tool_is_named(monkeypatch, tmp_path, has_extra, words):
    monkeypatch.setattr(tools, "find_spec", lambda name: has_extra)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DeferlabError, match=words):
        unchecked_write_site(tmp_path / "out", BUILT_IN)
