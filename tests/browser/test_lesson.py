"""The lessons, as a learner meets them in JupyterLab."""

import re
import zipfile

import nbformat
from playwright.sync_api import expect

from deferlab.course.source import lesson_named
from deferlab.durations import format_duration


def test_the_japanese_lesson_runs_steps_and_responds(lab):
    lab.open(lab.copy(lesson_named("03").notebook_path("ja")))
    page = lab.page
    page.locator(".jp-OutputArea img").first.wait_for()  # a still, before anything has run
    lab.run_all()
    assert page.locator(".deferlab-verdict").all_inner_texts()[0].startswith("○ 未着手です。")

    stepper = page.locator(".jp-OutputArea .deferlab", has=page.locator(".dl-now")).first
    line = stepper.locator(".dl-now")
    seen = [line.inner_text()]
    for _ in range(3):
        stepper.locator('[data-action="forward"]').click()
        seen.append(line.inner_text())
    assert "_start_stopwatch" in seen[0]
    assert len(set(seen)) == 4

    before = stepper.locator(".dl-strip").inner_html()
    lab.slide(stepper, "poke_interval", +2)
    assert stepper.locator(".dl-strip").inner_html() != before


def test_solving_an_exercise_and_downloading_the_work(lab):
    path = lab.copy(lesson_named("00").notebook_path("ko"))
    lab.open(path)
    page = lab.page
    editor = page.locator(".jp-CodeCell .cm-content", has_text="returns_dag")
    editor.click()
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.insert_text("\n    wait >> build")
    lab.run_all()
    page.locator('.deferlab-verdict[data-status="passed"]', has_text="정답입니다").wait_for()

    page.locator(".deferlab-download input").fill("민지")
    with page.expect_download() as download:
        page.locator(".deferlab-download button").click()
    assert download.value.suggested_filename == "deferlab-민지.zip"
    with zipfile.ZipFile(download.value.path()) as archive:
        assert b"wait >> build" in archive.read(f"{path.parent.name}/{path.name}")


def part_of(lab, number, *ids):
    """Open a copy of a lesson that has only its first code cell and the cells with these ids."""
    path = lab.copy(lesson_named(number).notebook_path("en"))
    notebook = nbformat.read(path, 4)
    cells = {cell.id: cell for cell in notebook.cells if cell.cell_type == "code"}
    notebook.cells = [next(iter(cells.values())), *(cells[name] for name in ids)]
    nbformat.write(notebook, path)
    lab.open(path)


def test_a_prediction_and_hints_give_nothing_away_and_a_broken_cell_does_not_pass(lab):
    part_of(
        lab,
        "00",
        "code-setup-check",
        "code-first",
        "predict-start",
        "exercise-wait_first",
        "check-wait_first",
    )
    prediction, exercise, check = (lab.page.locator(".jp-Cell").nth(place) for place in (3, 4, 5))
    lab.run_all()
    expect(prediction.locator("ol > li")).to_have_count(3)
    prediction.locator(".cm-content").click()
    assert prediction.locator(".cm-content").inner_text().strip() == 'lesson.predict("start")'
    assert "what happens" not in prediction.inner_text()

    hints = check.locator(".dl-help-hint:visible")
    for opened in (0, 1):
        expect(hints).to_have_count(opened)
        check.locator('[data-help="hint"]').click()
    expect(hints).to_have_count(2)
    expect(hints.first).to_have_css("font-size", "14px")  # not that of a drawing's caption
    assert "wait >> build" not in check.inner_text()
    check.locator('[data-help="solution"]').click()
    assert "wait >> build" in check.inner_text()

    for typed, status in (("\n    wait >> build", "passed"), (")", "wrong")):
        exercise.locator(".cm-content").click()
        lab.page.keyboard.press("ControlOrMeta+End")
        lab.page.keyboard.insert_text(typed)
        lab.command("notebook:run-cell-and-select-next")
        lab.command("notebook:run-cell")
        verdict = check.locator(f'.deferlab-verdict[data-status="{status}"]')
        verdict.wait_for()
    assert "Line 5, wait >> build), gave SyntaxError" in verdict.inner_text()


def test_the_backoff_explorer_shows_the_waits_of_the_log_above_it(lab):
    part_of(lab, "04", "code-steady", "code-growing", "code-log", "code-explorer")
    lab.run_all()
    explorer = lab.page.locator(".jp-Cell").last
    explorer.locator(".dl-band").first.wait_for()
    logged = re.findall(r"new poke interval is (\d+)", lab.page.locator(".jp-Cell").nth(3).inner_text())
    drawn = explorer.locator(".dl-picture").text_content()
    assert len(logged) == 9
    assert [wait for wait in logged if format_duration(int(wait)) not in drawn] == []


def test_the_slots_lessons_slider_steps_from_128_to_127_and_frees_the_report(lab):
    part_of(lab, "05", "code-jam", "code-cluster")
    lab.run_all()
    widget = lab.widget()
    readout = widget.locator(".widget-slider", has_text="max_active_tasks").locator(".widget-readout")
    expect(readout).to_have_text("128")
    expect(widget.locator('.dl-token[data-mood="held"]')).to_have_text("report")
    lab.slide(widget, "max_active_tasks", -1)
    expect(readout).to_have_text("127")
    expect(widget.locator(".dl-headline")).not_to_contain_text("report cannot start")
