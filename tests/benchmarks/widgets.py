"""Time every widget in real JupyterLab: from a slider's move to the paint, and a step or a scrub.

Run ``python tests/benchmarks/widgets.py [NAME ...]``. It needs chromium on PATH.
"""

import runpy
import sys
import tempfile
from pathlib import Path
from statistics import median

browser_tests = runpy.run_path(str(Path(__file__).parents[1] / "browser" / "conftest.py"))

SETUP = """
import time
from deferlab import DAG, BaseSensorOperator, Client, FileSensor, PythonOperator, World
from deferlab import backoff_explorer, cluster, dag_graph, predict
from deferlab import state_machine, stepper, three_modes, timeline

def waiting(sensors, arrival, **arguments):
    with DAG("waiting", max_active_tasks=256) as dag:
        for number in range(sensors):
            FileSensor(task_id=f"sensor_{number}", filepath="/x", priority_weight=2, **arguments)
        PythonOperator(task_id="report", python_callable=lambda: time.sleep(600))
    return dag, World().file_arrives("/x", arrival)

class Upload(BaseSensorOperator):
    def poke(self, context):
        return Client("sftp").exists("x")

def jam(mode):
    with DAG("jam", max_active_tasks=128) as dag:
        for number in range(128):
            Upload(task_id=f"sensor_{number}", poke_interval=1800, mode=mode, priority_weight=2)
        PythonOperator(task_id="report", python_callable=lambda: time.sleep(300))
    return dag, World().file_arrives("x", "2h", on="sftp")

one = lambda: waiting(1, "10m")
few = lambda: waiting(4, "30m")
turn = {"controls": ["poke_interval"]}
big = turn | {"parallelism": 256}
limit = {"controls": ["parallelism"]}
"""
CASES = {
    "timeline, 4 sensors": "timeline(few, **turn)",
    "cluster, 4 sensors": "cluster(few, **turn)",
    "three_modes, 4 sensors": "three_modes(few, **turn)",
    "stepper": "stepper(one, **turn)",
    "state_machine": "state_machine(one, **turn)",
    "dag_graph": "dag_graph(few, **turn)",
    "backoff_explorer": "backoff_explorer()",
    "predict": "predict(one)",
    "cluster, lesson 05 poking": "cluster(lambda: jam('poke'), **limit)",
    "cluster, lesson 05 rescheduling": "cluster(lambda: jam('reschedule'), **limit)",
    "timeline, 128 poking for 2 h": "timeline(lambda: waiting(128, '2h'), **big)",
    "cluster, 128 poking for 2 h": "cluster(lambda: waiting(128, '2h'), **big)",
    "timeline, 128 rescheduling": "timeline(lambda: waiting(128, '2h', mode='reschedule'), **big)",
    "cluster, 128 rescheduling": "cluster(lambda: waiting(128, '2h', mode='reschedule'), **big)",
    "three_modes, 128 sensors": "three_modes(lambda: waiting(128, '2h'), **big)",
}
# A timer set inside an animation frame runs once that frame has been painted.
SLIDE = """async (widget, times) => {
  const [handle, canvas] = [".noUi-handle", "[data-paints]"].map((s) => widget.querySelector(s));
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const took = [];
  for (let i = 0; handle && i < times; i++) {
    await new Promise((done) => setTimeout(done, 150));
    const changed = new Promise((done) => {
      const watch = new MutationObserver(() => done(watch.disconnect()));
      watch.observe(canvas, { attributeFilter: ["data-paints"] });
    });
    const began = performance.now();
    handle.dispatchEvent(new KeyboardEvent("keydown", { key: i % 2 ? "ArrowLeft" : "ArrowRight" }));
    await changed;
    await painted();
    took.push(performance.now() - began);
  }
  return took;
}"""
# The script's own work and the layout that it causes; one frame is 16.7 ms.
MOVE = """async (widget, scrubs) => {
  const [range, forward] = [".dl-player input", "[data-action=forward]"].map((s) => widget.querySelector(s));
  const scrub = (share) => {
    range.value = range.max * share;
    range.dispatchEvent(new Event("input"));
  };
  const took = [];
  if (range) scrub(0);
  for (let i = 0; range && i < 20; i++) {
    await new Promise(requestAnimationFrame);
    const began = performance.now();
    scrubs ? scrub(((i * 7) % 20) / 20) : forward.click();
    widget.getBoundingClientRect();
    took.push(performance.now() - began);
  }
  return took;
}"""


def spread(times):
    return f"{median(times):7.1f} ({max(times):6.1f})" if times else f"{'-':>16}"


def main(wanted):
    cases = {name: code for name, code in CASES.items() if not wanted or any(one in name for one in wanted)}
    with (
        tempfile.TemporaryDirectory() as home,
        browser_tests["jupyterlab"](Path(home)) as server,
        browser_tests["chromium"]() as browser,
    ):
        lab = browser_tests["Lab"](browser, server)
        lab.run(SETUP, *cases.values())
        print(f"{'ms: median (worst)':30} {'slider to paint':>16} {'step':>16} {'scrub':>16}")
        for index, name in enumerate(cases):
            widget = lab.widget(index)
            slides = widget.evaluate(SLIDE, 6 if "128" in name else 16)
            if name == "predict":
                widget.locator("button, input").first.click()
            moves = [widget.evaluate(MOVE, scrubs) for scrubs in (False, True)]
            print(f"{name:30}", *map(spread, (slides, *moves)), flush=True)
        lab.close()


if __name__ == "__main__":
    main(sys.argv[1:])
