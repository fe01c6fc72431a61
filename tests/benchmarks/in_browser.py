"""The site beside CPython: ``python tests/benchmarks/in_browser.py [visit] [engine] [lessons] [NN ...]``.

It builds the site, and serves it on loopback; sizes are as gzip would make them. It needs chromium on PATH.
"CPU" adds up all of the browser's processes. On a busy machine, trust that and not the other times.
"""

import gzip
import inspect
import runpy
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from statistics import median

import psutil

HERE = Path(__file__).parent
sys.path[0] = str(HERE.parents[1])

from deferlab.course.source import BUILT_IN  # noqa: E402
from deferlab.site.building.site import write_site  # noqa: E402
from tests.browser.conftest import Lab, chromium, jupyterlab  # noqa: E402
from tests.site.driving import Handler, Python, Site, served  # noqa: E402

LANGUAGE = "ja"
SLIDE = runpy.run_path(str(HERE / "widgets.py"))["SLIDE"]
# A slider may start at its right end, and a move may leave the picture as it was.
SLIDE_IF_IT_PAINTS = f"""async (widget) => {{
  const pause = (ms) => new Promise((done) => setTimeout(done, ms, [0]));
  widget.querySelector(".noUi-handle").dispatchEvent(new KeyboardEvent("keydown", {{ key: "ArrowLeft" }}));
  await pause(1000);
  return Promise.race([({SLIDE})(widget, 4), pause(10_000)]);
}}"""
LIVE = ".jp-NotebookPanel:not(.lm-mod-hidden) .jp-OutputArea .deferlab"
RUN_TIMED = """async (code) => {
  const context = jupyterapp.shell.currentWidget.sessionContext;
  await context.ready;
  const began = performance.now();
  await context.session.kernel.requestExecute({ code }).done;
  return (performance.now() - began) / 1000;
}"""


@cache
def compressed_size(path):
    content = path.read_bytes()
    return len(content) if path.suffix == ".bundle" else min(len(content), len(gzip.compress(content, 6)))


class Counting(Handler):
    sent = []

    def copyfile(self, source, output):
        self.sent.append(Path(source.name))
        super().copyfile(source, output)


def browser_cpu():
    return sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))


@contextmanager
def timed(label):
    Counting.sent.clear()
    began, cpu = time.perf_counter(), browser_cpu()
    yield
    took, cpu = time.perf_counter() - began, browser_cpu() - cpu
    megabytes = sum(map(compressed_size, Counting.sent)) / 1e6
    print(f"{label:44}{took:6.1f} s   CPU {cpu:4.1f} s {megabytes:6.1f} MB compressed", flush=True)


def visit(browser, url):
    """From the link to the first live picture of the first lesson, with Run All pressed at once."""
    site = Site(browser, url)
    site.context.unroute_all()  # a route turns the browser's cache off
    path = f"{LANGUAGE}/{BUILT_IN.lessons()[0].name}.ipynb"
    for label in "First visit", "A later visit", "Another":
        site.page.goto("about:blank")
        with timed(f"{label}, to the first result"):
            site.page.goto(f"{url}lab/index.html?path={path}")
            site.page.wait_for_function("window.jupyterapp?.shell.currentWidget?.context?.isReady")
            site.page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
            site.page.locator(f"{LIVE} .dl-picture").first.wait_for(state="attached")
        site.page.wait_for_timeout(3000)
    site.close()


def poking(mode):
    """The best of five times for 128 sensors that poke each minute for two hours. Both Pythons run this."""
    import time

    from deferlab import DAG, BaseSensorOperator, simulate

    class Ready(BaseSensorOperator):
        def poke(self, context):
            return time.time() >= 1_767_225_600 + 7200

    with DAG("sensors", max_active_tasks=128) as dag:
        for number in range(128):
            Ready(task_id=f"s{number}", poke_interval=60, mode=mode)
    times = []
    for _ in range(5):
        began = time.perf_counter()
        assert simulate(dag, parallelism=128).state == "success"
        times.append(time.perf_counter() - began)
    return min(times)


def engine(browser, url):
    python = Python(browser.new_page(), url)
    python.run(f"%config Shell.time_limit = 100\n{inspect.getsource(poking)}")
    for mode in "poke", "reschedule":
        here, there = poking(mode), python.value(f"print(poking({mode!r}))")
        print(f"128 sensors, {mode:31}{there:6.2f} s   CPython {here:.3f} s {there / here:5.1f} times")
    python.page.close()


def sit(lab, lesson):
    """Run All, the slowest slider's median, and the slowest check of a solution."""
    lab.page.evaluate(RUN_TIMED, "")
    began = time.perf_counter()
    lab.run_all()
    run_all = time.perf_counter() - began
    lab.page.wait_for_timeout(1000)
    widgets = lab.page.locator(LIVE, has=lab.page.locator(".noUi-handle")).all()
    slider = max((median(widget.evaluate(SLIDE_IF_IT_PAINTS)) for widget in widgets), default=0)
    checks = [0]
    for section in lesson.sections:
        if section.kind == "solution":
            lab.page.evaluate(RUN_TIMED, section.body)
            checks.append(lab.page.evaluate(RUN_TIMED, f"lesson.check({section.name!r})"))
    return f"{run_all:8.1f} s{slider:6.0f} ms{max(checks):6.2f} s"


def lessons(browser, url, numbers):
    print(
        f"{'':20}{'site':>10}{'':17}{'CPython':>10}\n{'':20}"
        + f"{'Run All':>10}{'slider':>9}{'check':>8}" * 2
    )
    with tempfile.TemporaryDirectory() as home, jupyterlab(Path(home)) as server:
        for lesson in map(BUILT_IN.lesson_named, numbers) if numbers else BUILT_IN.lessons():
            site = Site(browser, url)
            site.visit(f"{LANGUAGE}/{lesson.name}.ipynb")
            site.show_every_cell()
            print(f"{lesson.name:20}{sit(site, lesson)}", end="")
            site.close()
            lab = Lab(browser, server)
            lab.open(lab.copy(lesson.notebook_path(LANGUAGE)))
            print(sit(lab, lesson), flush=True)
            lab.close()


def main(words):
    numbers = [word for word in words if word not in ("visit", "engine", "lessons")]
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        write_site(Path(folder, "site"), BUILT_IN)
        with served(Path(folder, "site"), Counting) as url:
            for part in visit, engine:
                if part.__name__ in words or not words:
                    part(browser, url)
            if numbers or "lessons" in words or not words:
                lessons(browser, url, numbers)


if __name__ == "__main__":
    main(sys.argv[1:])
