"""What every widget shares in JupyterLab: keys, narrow windows, logs and a stopped kernel."""

MANY = """
from deferlab import DAG, FileSensor, World, set_language, stepper, timeline

def build(count=10):
    with DAG("d") as dag:
        for letter in "abcdefghijkl"[-count:]:
            FileSensor(task_id=f"wait_{letter}", filepath=f"/{letter}", timeout=5400, poke_interval=600)
    return dag
"""


def active_cell(lab):
    return lab.page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex")


def test_keys_stay_in_a_widget_but_shift_enter_moves_on(lab):
    lab.run(MANY, "stepper(build(6))", "timeline(build(2))", "1")
    lab.widget(0).locator("select").click()
    for key in ("Escape", "a", "b", "x"):
        lab.page.keyboard.press(key)
    assert lab.page.locator(".jp-Cell").count() == 4

    lab.widget(1).locator(".dl-lane").first.click()
    assert active_cell(lab) == 2
    lab.page.keyboard.press("Shift+Enter")
    lab.page.wait_for_function("jupyterapp.shell.currentWidget.content.activeCellIndex === 3")


def test_a_narrow_window_a_long_page_and_a_stopped_kernel(lab):
    lab.page.set_viewport_size({"width": 900, "height": 600})
    lab.run(MANY + 'set_language("ja")\ntimeline(build, controls={"count": (1, 12), "timeout": None})')
    widget = lab.widget()
    widget.locator("[data-ready]").wait_for()
    assert widget.locator(".dl-wide").bounding_box()["width"] >= 780
    readout = widget.locator(".widget-readout").last
    assert readout.inner_text() == "1時間30分"
    assert readout.evaluate("element => element.scrollWidth <= element.clientWidth")

    widget.locator(".dl-lane").first.click(position={"x": 250, "y": 10})
    log = widget.locator(".dl-task-log")
    box = log.bounding_box()
    assert box["y"] + box["height"] <= 600
    assert "wait_c" in log.locator("strong").inner_text()
    lab.slide(widget, "count", 1)
    widget.locator("[data-ready]").wait_for()
    assert "wait_c" in log.locator("strong").inner_text()
    widget.get_by_role("button", name="拡大").click()
    assert "分" in widget.locator(".dl-ticks").text_content()

    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    widget.locator(".noUi-handle").first.press("ArrowRight")
    assert "カーネルから応答がありません" in widget.locator(".dl-silence").inner_text()
    lab.problems.clear()  # ipywidgets logs each message that it cannot send


def test_long_task_ids_that_differ_in_the_middle_get_different_labels(lab):
    lab.run(
        MANY
        + """
with DAG("long") as dag:
    for region in "europe", "asia":
        name = f"wait_for_the_partner_export_{region}_of_the_daily_open_orders_table_to_arrive"
        FileSensor(task_id=name, filepath="/x", timeout=600)
timeline(dag)"""
    )
    labels = lab.widget().locator("text.dl-mono", has_text="…").all_text_contents()
    assert sorted(("europe" in label, "asia" in label) for label in labels) == [(False, True), (True, False)]
