"""The site as a learner meets it, in JupyterLab. One learner goes through the tests of this file."""

import zipfile

import pytest

from deferlab import grade
from deferlab.course.source import BUILT_IN

from .driving import PANEL, Site

LESSON = BUILT_IN.lessons()[0]
SOLUTION = next(section for section in LESSON.sections if section.kind == "solution")
SETUP = """%load_ext deferlab
from deferlab import *
def waiting(poke_interval=60):
    with DAG("waiting") as dag:
        FileSensor(task_id="wait", filepath="/x", poke_interval=poke_interval) >> EmptyOperator(task_id="b")
    return dag, World().file_arrives("/x", "10m")
turn = {"controls": ["poke_interval"]}
dag, world = waiting()"""
WIDGETS = ["timeline", "stepper", "state_machine", "dag_graph", "cluster", "three_modes", "backoff_explorer"]
PREDICTION = """predict(dag, "Well?", [
    ("It fails", lambda run: run.state == "failed", "No."),
    ("It succeeds", lambda run: run.state == "success", "Just so."),
], world=world)"""


def set_cell(site, cell_id, source):
    site.page.evaluate(
        f"([id, text]) => [...{PANEL}.model.cells].find(cell => cell.id === id).sharedModel.setSource(text)",
        [cell_id, source],
    )


def source_of(site, path, cell_id):
    return next("".join(cell["source"]) for cell in site.stored(path)["cells"] if cell["id"] == cell_id)


def test_the_first_page_puts_the_browsers_language_first(browser, site_url):
    site = Site(browser, site_url, locale="ko-KR")
    site.page.goto(site_url)
    site.page.locator("nav a:first-child", has_text="한국어").click()
    site.wait_for("ko/index.ipynb")
    site.page.locator(".lm-MenuBar-itemLabel", has_text="파일").wait_for()
    site.close()
    assert site.problems == []


@pytest.mark.parametrize(
    ("damage", "words"),
    [("delete WebAssembly.Suspending", "スタック切り替え"), ("delete window.indexedDB", "保存できません")],
)
def test_a_browser_that_cannot_run_it_is_told(browser, site_url, damage, words):
    site = Site(browser, site_url, locale="ja")
    site.context.add_init_script(damage)
    for page in "", "lab/index.html":
        site.page.goto(site_url + page)
        site.page.get_by_text(words).wait_for()
    site.close()


def test_cells_run_at_once_are_not_dropped_and_work_survives(site, browser, site_url, tmp_path):
    path = f"ja/{LESSON.name}.ipynb"
    cell = f"exercise-{SOLUTION.name}"
    fetched = []
    site.context.on("request", lambda request: fetched.append(request.url))
    site.visit(path)
    set_cell(site, cell, SOLUTION.body)
    site.show_every_cell()
    site.run_all()
    site.page.locator('.deferlab-verdict[data-status="passed"]').first.wait_for()
    assert [url for url in fetched if "-more-" in url] == []  # see in_pyodide.py

    edited = f"{SOLUTION.body}\n# typed just before the tab closed"
    set_cell(site, cell, edited)
    site.page.reload()
    site.wait_for(path)
    assert source_of(site, path, cell) == edited
    assert SOLUTION.name in site.stored("ja/progress.txt")
    assert "widget-view" not in str(site.stored(path))  # it would say "Loading widget..." for ever

    site.page.get_by_role("button", name="作業内容をまとめてダウンロード").first.click()
    site.page.locator(".jp-Dialog input").fill("花子")
    with site.page.expect_download() as download:
        site.page.locator(".jp-Dialog .jp-mod-accept").click()
    archive = tmp_path / download.value.suggested_filename
    download.value.save_as(archive)
    assert "ja/progress.txt" in zipfile.ZipFile(archive).namelist()
    grade(tmp_path).write_csv(tmp_path / "grades.csv")
    assert "花子" in (row := (tmp_path / "grades.csv").read_text("utf-8-sig").splitlines()[1])
    assert '"right"' in row

    elsewhere = Site(browser, site_url)
    elsewhere.visit(path)
    elsewhere.page.wait_for_function(f"{PANEL}.model.getMetadata('language_info').mimetype")
    assert not elsewhere.page.evaluate(f"{PANEL}.model.dirty")  # or the restored file would not be shown
    elsewhere.page.locator("#deferlab-toolbar input").set_input_files(archive)
    elsewhere.page.locator(".jp-Dialog", has_text=f"{path} を復元しました").wait_for()
    elsewhere.page.wait_for_function(f"{PANEL}.model.toString().includes('just before the tab closed')")
    assert SOLUTION.name in elsewhere.stored("ja/progress.txt")
    elsewhere.close()


def test_each_widget_responds(site):
    site.visit("en/index.ipynb")
    calls = [f"{name}(waiting, **turn)" for name in WIDGETS[:-1]]
    site.open(site.notebook(SETUP, *calls, "backoff_explorer()", PREDICTION))
    site.show_every_cell()
    site.run_all()
    for index, name in enumerate(WIDGETS):
        widget = site.widget(index)
        before = widget.locator(".dl-picture").inner_html()
        with site.repaint(widget):
            widget.locator(".noUi-handle").first.press("ArrowRight")
        assert widget.locator(".dl-picture").inner_html() != before, name
        assert widget.locator(".dl-picture svg").count(), name
    prediction = site.widget(len(WIDGETS))
    prediction.get_by_text("It succeeds").click()
    prediction.get_by_text("Just so.").wait_for()


def test_an_endless_loop_ends_by_itself_or_by_the_button(site):
    site.visit("en/index.ipynb")
    site.open(site.notebook("%load_ext deferlab\nkept = 41"))
    site.run_all()
    assert "--> 2" in site.run_cell("count = 0\nwhile True: count += 1")

    site.start_cell("print('begun')\nwhile True: pass")
    site.page.locator(".jp-OutputArea", has_text="begun").wait_for()
    site.command("notebook:interrupt-kernel")
    site.page.locator(".jp-OutputArea", has_text="KeyboardInterrupt").wait_for()
    assert site.run_cell("print(kept + 1)").strip() == "42"
    # The worker learns of an interrupt by failing to fetch a blob.
    site.problems[:] = [problem for problem in site.problems if "ERR_FILE_NOT_FOUND" not in problem]
