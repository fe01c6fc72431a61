"""The timeline, and the base that all widgets share, in real JupyterLab."""

import nbformat

ORDERS = """
import time
from datetime import timedelta
from deferlab import DAG, FileSensor, PythonOperator, World, simulate, timeline

def shout():
    print("<img src=x onerror=alert(1)></script><b>bold</b>")
    time.sleep(60)

with DAG("orders") as dag:
    wait = FileSensor(task_id="wait", filepath="/<i>x</i>", poke_interval=60)
    wait >> PythonOperator(task_id="report", python_callable=shout)
world = World().file_arrives("/<i>x</i>", "4m30s")
"""
BUILDER = """
calls = []
def build(size=1):
    calls.append(size)
    if size == 2:
        return 1 / 0
    time.sleep(0.3 * (size > 2))
    with DAG("d") as made:
        PythonOperator(task_id=f"size_{size}", python_callable=print)
    return made
timeline(build, controls={"size": (1, 60)})
"""


def waiting_pokes(widget):
    return widget.locator(".dl-plot .dl-no.dl-dot").get_attribute("d").count("v")


def drag(page, start, end, steps=5):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=steps)
    page.mouse.up()


def test_controls_playhead_zoom_and_log(lab):
    lab.run(
        ORDERS + 'timeline(dag, world=world, controls=["poke_interval", "timeout", "mode"], timeouts=True)'
    )
    widget = lab.widget()
    page = lab.page
    assert waiting_pokes(widget) == 5
    lab.slide(widget, "poke_interval", -2)
    assert waiting_pokes(widget) == 9

    widget.locator("[data-ready]").wait_for()
    lab.seek(widget, 100)
    signs = widget.locator(".dl-lane-sign .dl-icon")
    assert [sign.get_attribute("class") for sign in signs.all()] == ["dl-icon dl-running", "dl-icon dl-none"]
    assert widget.locator(".dl-count").first.text_content() == "1"
    with lab.repaint(widget):
        widget.get_by_role("button", name="reschedule", exact=True).click()
    widget.locator(".dl-lane-sign .dl-up_for_reschedule").wait_for()  # the playhead stayed where it was
    assert widget.locator(".dl-count").first.text_content() == "0"

    widget.locator(".dl-player input").press("ArrowRight")
    stop = float(widget.locator(".dl-player").get_attribute("data-time"))
    assert 100 < stop < 131
    widget.get_by_role("button", name="Play").click()
    widget.locator(f'.dl-player:not([data-time="{stop:g}"])').wait_for()
    widget.get_by_role("button", name="Pause").click()

    lane = widget.locator(".dl-lane").first.bounding_box()
    left = lane["x"] + lane["width"] * 0.3
    y = lane["y"] + 25
    page.mouse.move(left, y)
    assert "FileSensor · pokes: 10" in widget.locator(".dl-tip").inner_text()
    drag(page, (left, y), (left + 100, y))
    start, end = map(float, widget.locator("[data-window]").get_attribute("data-window").split())
    assert 0 < start < end < start + 80
    widget.get_by_role("button", name="Show everything").click()

    widget.locator(".dl-lane").nth(1).press("Enter")
    assert "<img src=x onerror=alert(1)></script><b>bold</b>" in widget.locator(".dl-task-log").inner_text()
    widget.locator(".dl-lane").first.click()
    assert "Poking for file /<i>x</i>" in widget.locator(".dl-task-log").inner_text()
    assert "/<i>x</i> arrives" in widget.locator(".dl-plot").text_content()
    assert widget.locator(".dl-picture :is(img, b, i)").count() == 0

    assert widget.locator("[data-fired]").count() == 0
    handle = widget.locator(".widget-slider", has_text="timeout").locator(".noUi-handle")
    with lab.repaint(widget):
        handle.press("Home")
    assert widget.locator("[data-fired]").get_attribute("data-fired") == "timeout"

    light = widget.evaluate("element => getComputedStyle(element).backgroundColor")
    lab.theme("dark")
    assert widget.evaluate("element => getComputedStyle(element).backgroundColor") != light


def test_an_error_shows_its_line_and_a_drag_builds_no_backlog(lab):
    lab.run(ORDERS + BUILDER, "len(calls)")
    widget = lab.widget()
    lab.slide(widget, "size", 1)
    alert = widget.get_by_role("alert").inner_text()
    assert "ZeroDivisionError" in alert
    assert "return 1 / 0" in alert

    track = widget.locator(".noUi-base").bounding_box()
    handle = widget.locator(".noUi-handle").bounding_box()
    y = handle["y"] + handle["height"] / 2
    drag(lab.page, (handle["x"] + handle["width"] / 2, y), (track["x"] + track["width"] + 20, y), steps=58)
    widget.locator(".dl-plot", has_text="size_60").wait_for()
    assert (
        int(widget.locator("[data-paints]").get_attribute("data-paints")) < 25
    )  # of some fifty values passed


def test_a_saved_run_shows_a_still_even_untrusted(lab):
    lab.run(ORDERS + "simulate(dag, world=world)")
    assert "wait" in lab.widget().locator(".dl-plot").text_content()
    saved = lab.page.evaluate("JSON.stringify(jupyterapp.shell.currentWidget.model.toJSON())")
    notebook = nbformat.reads(saved, as_version=4)
    (cell,) = notebook.cells
    del cell.outputs[0].data["application/vnd.jupyter.widget-view+json"]
    cell.metadata.pop("trusted", None)
    path = lab.notebook()
    nbformat.write(notebook, path)
    lab.open(path)
    still = lab.page.locator(".jp-OutputArea img")
    assert still.evaluate("async image => { await image.decode(); return image.naturalHeight }") > 100
    assert "wait: success" in still.get_attribute("alt")
