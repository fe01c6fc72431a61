"""What a learner gets back after a restart, a reload or a download."""

import zipfile

from deferlab.course.source import BUILT_IN

OWN_NOTEBOOK = """
from deferlab import DAG, EmptyOperator, timeline
with DAG("mine") as dag:
    EmptyOperator(task_id="only")
timeline(dag)
"""


def test_the_download_cell_works_alone_and_packs_an_edit_that_was_not_saved(lab):
    path = lab.copy(BUILT_IN.lesson_named("00").notebook_path("en"))
    lab.open(path)
    lab.page.locator(".jp-CodeCell .cm-content", has_text=".download()").click()
    lab.page.keyboard.press("ControlOrMeta+End")
    lab.page.keyboard.insert_text("  # just typed")
    lab.command("notebook:run-cell")
    with lab.page.expect_download() as download:
        lab.page.locator(".deferlab-download button").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert b"# just typed" in archive.read(f"{path.parent.name}/{path.name}")


def test_a_notebook_of_ones_own_reopens_with_its_pictures(lab):
    path = lab.notebook(OWN_NOTEBOOK)
    lab.open(path)
    lab.run_all()
    lab.widget()
    lab.command("docmanager:save")
    lab.open(lab.copy(path))  # the copy has another kernel
    lab.page.locator(".jp-OutputArea img").wait_for()
    assert "Error displaying widget" not in lab.page.locator(".jp-Notebook").inner_text()


def test_the_index_shows_an_exercise_that_was_passed(lab):
    lesson = BUILT_IN.lesson_named("00")
    solution = next(section for section in lesson.sections if section.kind == "solution")
    index = lab.copy(BUILT_IN.index.notebook_path("ja"))
    setup = '%load_ext deferlab\nfrom deferlab.course.lesson import Lesson\nlesson = Lesson("00")'
    above = [section.body for section in lesson.sections if section.kind == "code"]
    solved = lab.notebook(setup, *above, solution.body, f"lesson.check({solution.name!r})")
    lab.open(solved.rename(index.with_name("solved.ipynb")))
    lab.run_all()
    lab.open(index)
    lab.run_all()
    output = lab.page.locator(".jp-OutputArea", has_text="1 問に合格しました")
    assert "✓" in output.locator("tr", has_text="00-start").inner_text()
    assert "✓" not in output.locator("tr", has_text="01-operators").inner_text()
