"""The lessons, as a learner meets them in JupyterLab."""

import zipfile

from deferlab.course.source import lesson_named


def test_the_japanese_lesson_runs_steps_and_responds(lab):
    lab.open(lab.copy(lesson_named("03").notebook_path("ja")))
    page = lab.page
    page.locator(".jp-OutputArea img").first.wait_for()  # a still, before anything has run
    lab.run_all()
    assert page.locator(".deferlab-verdict").all_inner_texts()[0].startswith("○ 未着手です。")

    stepper = lab.widget(1)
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
