"""The stepper, the two graphs, the backoff explorer and the prediction, in real JupyterLab."""

import re

from playwright.sync_api import expect

SETUP = """%load_ext deferlab
import asyncio
from airflow.sdk import DAG, BaseOperator, BaseSensorOperator, timezone
from airflow.triggers.base import BaseTrigger, TriggerEvent
from deferlab import backoff_explorer, dag_graph, predict, set_language, state_machine, stepper

class Ready(BaseSensorOperator):
    def poke(self, context):
        print("<img src=x>")
        return timezone.utcnow().second >= 40

class Nap(BaseTrigger):
    def serialize(self):
        return "__main__.Nap", {}
    async def run(self):
        await asyncio.sleep(30)
        yield TriggerEvent("rested")

class Defers(BaseOperator):
    def execute(self, context):
        self.defer(trigger=Nap(), method_name="done")
    def done(self, context, event):
        return event

with DAG("demo") as dag:
    Ready(task_id="wait", poke_interval=10, timeout=120) >> Defers(task_id="nap")
"""


def test_the_stepper(lab):
    lab.run(SETUP, "stepper(dag, 'wait')", "set_language('ja')\nstepper(dag, 'nap')")
    widget = lab.widget(0)
    keyboard = lab.page.keyboard
    now = widget.locator(".dl-now")
    expect(now).to_contain_text("_start_stopwatch")
    widget.get_by_role("button", name="Step forward").click()
    expect(now).to_contain_text("poke_count = 1")
    keyboard.press("ArrowLeft")
    expect(now).to_contain_text("_start_stopwatch")
    widget.get_by_role("button", name="Next poke").click()
    keyboard.press("ArrowDown")
    expect(widget.locator(".dl-time b")).to_have_text("00:00:10.2")
    keyboard.press("ArrowRight")
    expect(widget.locator(".dl-listing .dl-listing .dl-now")).to_contain_text('print("<img src=x>")')
    expect(widget.locator(".dl-logged div")).to_have_text([re.compile("<img src=x>")] * 2)
    expect(widget.locator(".dl-slot :visible")).to_have_text("held")

    expect(widget.locator(".dl-poke")).to_have_count(5)
    lab.slide(widget, "poke_interval", -1)
    expect(widget.locator(".dl-poke")).to_have_count(9)
    expect(widget.locator(".dl-time b")).to_have_text("00:00:05.2")  # the same step, sooner
    widget.locator(".dl-poke").nth(4).click()
    expect(widget.locator(".dl-time b")).to_have_text("00:00:20.2")
    keyboard.press("End")
    expect(widget.locator(".dl-state :visible code")).to_have_text("success")

    widget = lab.widget(1)
    widget.get_by_role("button", name="次の待機").click()
    keyboard.press("ArrowDown")
    expect(widget.locator(".dl-now")).to_contain_text("await asyncio.sleep(30)")
    expect(widget.locator(".dl-process[aria-current]")).to_have_text("Triggerer")
    expect(widget.locator(".dl-says")).to_contain_text("30秒の間 await します")
    expect(widget.locator(".dl-slot :visible")).to_have_text("使っていない")
    widget.get_by_role("button", name="再生").click()
    expect(widget.locator(".dl-process[aria-current]")).to_contain_text("#2", timeout=30_000)


def test_the_state_machine_and_the_dag_graph(lab):
    lab.run(SETUP, "state_machine(dag, 'nap')", "dag_graph(dag, controls={'timeout': [20, 120]})")
    widget = lab.widget(0)
    keyboard = lab.page.keyboard
    here = widget.locator(".dl-node.dl-here")
    note = widget.locator(".dl-notes > :visible")
    expect(here).to_have_text("success")
    widget.get_by_role("button", name="To the start").click()
    for _ in range(4):
        keyboard.press("ArrowRight")
    expect(here).to_have_text("deferred")
    expect(widget.locator(".dl-arrow.dl-taken")).to_have_count(4)
    expect(note).to_contain_text("Its trigger is saved in the database")
    widget.get_by_role("button", name="deferred", exact=True).press("Enter")
    widget.get_by_role("button", name="deferred → scheduled").press("Enter")
    expect(note.locator(".dl-who")).to_have_text(["Triggerer", "Scheduler"])
    keyboard.press("Escape")
    expect(widget.locator(".dl-lit")).to_have_count(0)
    widget.locator('[data-pick="queued>running"] .dl-point').click()
    expect(note).to_contain_text("builds a new operator")

    widget = lab.widget(1)
    states = widget.locator(".dl-subtitle")
    expect(states).to_have_text(["success", "success"])
    lab.seek(widget, 50)
    expect(states).to_have_text(["success", "deferred"])
    expect(widget.locator(".dl-node").last).to_have_class("dl-node dl-deferred")
    widget.locator(".dl-player input").press("End")
    lab.slide(widget, "timeout", -1)
    expect(states).to_have_text(["failed", "upstream_failed"])


def test_the_backoff_explorer_and_the_prediction(lab):
    lab.run(SETUP, "backoff_explorer(arrival='10m')", "predict(dag)")
    widget = lab.widget(0)
    expect(widget.locator(".dl-band")).to_have_count(4)
    with lab.repaint(widget):
        widget.get_by_role("checkbox").press("Space")
    expect(widget.locator(".dl-band")).to_have_count(0)
    expect(widget.locator('[data-figure="1"] .dl-figure')).to_have_text("11")
    lab.slide(widget, "Sensors", +1)
    expect(widget.locator('[data-figure="4"] .dl-figure')).to_have_text("550")

    widget = lab.widget(1)
    choices = widget.locator("ol > li")
    expect(widget.locator(".dl-player")).to_be_hidden()
    assert "happens" not in widget.inner_text()
    lab.command("kernelmenu:shutdown")  # choosing needs no kernel
    choices.first.get_by_role("button").press("ArrowDown")
    lab.page.keyboard.press("Enter")
    expect(choices.nth(1)).to_contain_text("Not this time")
    expect(choices.nth(1).locator("p")).to_be_visible()
    expect(choices.first).to_contain_text("This is what happens")
    expect(choices.nth(2).locator("p")).to_be_hidden()
    expect(widget.locator(".dl-player")).to_be_visible()
