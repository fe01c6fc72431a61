"""One real JupyterLab on loopback and one Chromium, shared by all the browser tests."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import quote, urlsplit

import nbformat
import pytest

from deferlab.course.server import write_defaults

SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},  # every output is in the page
    "docmanager-extension/plugin": {"autosave": False},
}
PATIENCE = 60_000  # ms: a loaded machine starts kernels slowly


class Tab:
    """A browser page that keeps its console errors, and refuses requests that would leave the machine."""

    def __init__(self, browser, **options):
        self.context = browser.new_context(viewport={"width": 1366, "height": 768}, **options)
        self.context.set_default_timeout(PATIENCE)
        self.page = self.context.new_page()
        self.problems = []
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.on("console", lambda line: line.type == "error" and self.problems.append(line.text))
        self.context.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1"), self._refuse)

    def _refuse(self, route):
        self.problems.append(f"request to {route.request.url}")
        route.abort()


class Lab(Tab):
    numbers = count()

    def __init__(self, browser, server):
        super().__init__(browser)
        self.url, self.token, self.root = server

    def notebook(self, *cells):
        """Write a notebook of these code cells, and give its path."""
        path = self.root / f"test-{next(self.numbers)}.ipynb"
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
        nbformat.write(notebook, path)
        return path

    def copy(self, source):
        """Copy a notebook or a folder into the server's root, and give the copy's path."""
        target = self.root / f"copy-{next(self.numbers)}" / Path(source).name
        target.parent.mkdir()
        (shutil.copytree if Path(source).is_dir() else shutil.copy)(source, target)
        return target

    def open(self, path):
        place = quote(path.relative_to(self.root).as_posix())
        self.page.goto(f"{self.url}lab/workspaces/w{next(self.numbers)}/tree/{place}?token={self.token}")
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }", [name, arguments]
        )

    def run_all(self):
        self.command("notebook:run-all-cells")
        errors = self.page.locator('.jp-OutputArea [data-mime-type="application/vnd.jupyter.error"]')
        assert errors.all_inner_texts() == []
        assert [
            text
            for text in self.page.locator(".jp-OutputArea").all_inner_texts()
            if "Traceback (most" in text
        ] == []

    def run(self, *cells):
        """Write, open and run a notebook."""
        self.open(self.notebook(*cells))
        self.run_all()

    def widget(self, index=0):
        """The outermost element of a widget, once it has been drawn."""
        found = self.page.locator(".jp-OutputArea .deferlab").nth(index)
        found.locator(".dl-picture").wait_for()
        found.scroll_into_view_if_needed()
        return found

    @contextmanager
    def repaint(self, widget):
        """Wait, after the block, for the kernel's new picture."""
        before = widget.locator("[data-paints]").get_attribute("data-paints")
        yield
        widget.locator(f'[data-paints]:not([data-paints="{before}"])').wait_for()

    def slide(self, widget, label, steps):
        """Move an ipywidgets slider by keyboard, one repaint a step."""
        handle = widget.locator(".widget-slider", has_text=label).locator(".noUi-handle")
        for _ in range(abs(steps)):
            with self.repaint(widget):
                handle.press("ArrowRight" if steps > 0 else "ArrowLeft")

    @staticmethod
    def seek(widget, position):
        widget.locator(".dl-player input").evaluate(
            "(range, at) => { range.value = at; range.dispatchEvent(new Event('input')) }", position
        )

    def theme(self, name):
        """Switch to "light" or "dark"."""
        light = json.dumps(name == "light")
        if self.page.locator("body").get_attribute("data-jp-theme-light") != light:
            self.command("apputils:change-theme", theme=f"JupyterLab {name.title()}")
            self.page.locator(f'body[data-jp-theme-light="{light}"]').wait_for(state="attached")
            self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def close(self):
        self.page.close()
        headers = {"Authorization": f"token {self.token}"}
        for session in self.context.request.get(f"{self.url}api/sessions", headers=headers).json():
            self.context.request.delete(f"{self.url}api/sessions/{session['id']}", headers=headers)
        self.context.close()
        (self.root.parent / "settings/@jupyterlab/apputils-extension/themes.jupyterlab-settings").unlink(True)


@contextmanager
def jupyterlab(home):
    """Gives the server's address, token and root. It reads and writes nothing outside `home`."""
    root = home / "root"
    token = secrets.token_hex(16)
    root.mkdir()
    for name, values in SETTINGS.items():
        path = home / f"settings/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    folders = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    write_defaults(home / "config", "en")  # as `deferlab lab` and Binder do
    environment = os.environ | {name: str(home / folder) for name, folder in folders.items()}
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *flags, "--LabApp.extension_manager=readonly"],
            cwd=root,
            env=environment | {"JUPYTER_TOKEN": token},
            stdout=log,
            stderr=log,
        )
    try:
        deadline = time.monotonic() + PATIENCE / 1000
        while not list(home.glob("runtime/jpserver-*-open.html")):  # written after the server's details
            assert server.poll() is None and time.monotonic() < deadline, (home / "server.log").read_text()
            time.sleep(0.1)
        details = json.loads(next(home.glob("runtime/jpserver-*.json")).read_text())
        yield details["url"], token, root
    finally:
        server.terminate()
        server.wait()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("The browser tests need chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


# Playwright keeps an event loop running on the main thread, which tests in other folders must not inherit.
@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="session")
def lab_server(tmp_path_factory):
    with jupyterlab(tmp_path_factory.mktemp("jupyterlab")) as server:
        yield server


@pytest.fixture
def lab(browser, request):
    """JupyterLab in a new tab. The test fails on a console error or a request that is not to loopback."""
    opened = Lab(browser, request.getfixturevalue("lab_server"))
    yield opened
    problems = list(opened.problems)
    opened.close()
    assert problems == []


@pytest.fixture
def tab(browser):
    """A blank page, under the same watch."""
    opened = Tab(browser)
    yield opened.page
    opened.context.close()
    assert opened.problems == []
