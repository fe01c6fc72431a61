"""The cluster view and the three modes in real JupyterLab."""

JAM = """
import time
from deferlab import DAG, FileSensor, PythonOperator, World, cluster, three_modes

def jam(sensors=128):
    with DAG("jam", max_active_tasks=256) as dag:
        for number in range(sensors):
            FileSensor(task_id=f"sensor_{number}", filepath="/x", poke_interval=600, priority_weight=2)
        PythonOperator(task_id="report", python_callable=lambda: time.sleep(1200))
    return dag, World().file_arrives("/x", "115m")
"""


def tallies(widget):
    widget.locator("[data-ready]").wait_for()
    places = widget.locator(".dl-place").all()
    found = {one.get_attribute("data-place"): int(one.locator(".dl-tally").text_content()) for one in places}
    return {place: count for place, count in found.items() if count}


def test_the_jam_its_cure_and_a_broken_triggerer(lab):
    lab.run(JAM + 'cluster(jam, controls=["deferrable"], parallelism=256)')
    widget = lab.widget()
    headline = widget.locator(".dl-headline")
    assert tallies(widget) == {"ready": 1, "slots": 128}
    assert headline.text_content() == "report cannot start: default_pool has no room (128 of 128 in use)."
    assert widget.locator('.dl-token[data-mood="held"]').text_content() == "report"
    assert not widget.get_by_label("Make one trigger block").is_visible()

    with lab.repaint(widget):
        widget.get_by_label("deferrable").check()
    assert tallies(widget) == {"slots": 1, "loop0": 128}
    assert widget.locator('.dl-token[data-in="slots"]').text_content() == "report"
    widget.locator(".dl-player input").press("End")
    assert tallies(widget) == {"finished": 129}

    with lab.repaint(widget):
        widget.get_by_label("Make one trigger block").check()
    assert tallies(widget)["loop0"] == 128
    assert "is blocking the event loop" in headline.text_content()
    assert widget.locator('[data-mood="frozen"]').count() == 127
    assert "Tasks that finish late: 128" in widget.locator(".dl-faults").inner_text()
    with lab.repaint(widget):
        widget.get_by_label("Make one trigger block").uncheck()

    lab.seek(widget, 1800)
    with lab.repaint(widget):
        widget.get_by_role("button", name="Kill the triggerer now").click()
    assert tallies(widget) == {"unclaimed": 128, "finished": 1}
    assert widget.locator('[data-place="loop0"]').get_attribute("data-status") == "down"
    lab.seek(widget, 5000)
    assert tallies(widget) == {"loop0": 128, "finished": 1}
    with lab.repaint(widget):
        widget.get_by_role("button", name="Undo the kill").click()
    lab.seek(widget, 1801)
    assert tallies(widget) == {"loop0": 128, "finished": 1}


def test_three_modes_follow_the_price_and_the_dag(lab):
    options = 'controls={"sensors": [4, 8]}, price=1, currency="<b>", parallelism=4'
    lab.run(JAM + f"three_modes(lambda sensors=4: jam(sensors), {options})")
    widget = lab.widget()

    def shown(mode, measure):
        return widget.locator(f'[data-mode="{mode}"] [data-measure="{measure}"]').text_content()

    assert shown("poke", "cost") == "240 <b>"  # four slots for two hours, thirty times
    assert (shown("poke", "finish"), shown("deferred", "finish")) == ("2h 20m", "20m 1s")
    assert [shown(mode, "launches") for mode in ("poke", "reschedule", "deferred")] == ["4", "52", "8"]
    lab.slide(widget, "Price", 2)
    assert shown("poke", "cost") == "480 <b>"
    lab.slide(widget, "sensors", 1)
    assert shown("deferred", "launches") == "16"
    lab.seek(widget, 3600)
    assert widget.locator('.dl-playhead[display="inline"]').count() == 3


def test_the_caption_tells_that_a_second_triggerer_takes_over(lab):
    lab.run(JAM + 'cluster(lambda: jam(4), controls=["deferrable"], triggerers=2)')
    widget = lab.widget()
    with lab.repaint(widget):
        widget.get_by_label("deferrable").check()
    widget.locator("[data-ready]").wait_for()
    lab.seek(widget, 1800)
    with lab.repaint(widget):
        widget.get_by_role("button", name="Kill the triggerer now").click()
    assert "Another triggerer takes over its triggers" in widget.inner_text()
