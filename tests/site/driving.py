"""Serve a built site on loopback, and drive it. The benchmark uses this too."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from ..browser.conftest import Lab, Tab

PANEL = "window.jupyterapp?.shell.currentWidget"


class Handler(SimpleHTTPRequestHandler):
    """The plainest of servers: no compression, and no header of note."""

    def log_message(self, *_):
        pass


@contextmanager
def served(folder, handler=Handler):
    """Gives the address of `folder`, which is a sub-path."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=folder.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{folder.name}/"
        finally:
            server.shutdown()


class Site(Lab):
    """The site in one browser profile."""

    def __init__(self, browser, url, **options):
        Tab.__init__(self, browser, **options)
        self.url = url

    def visit(self, path):
        self.page.goto(f"{self.url}lab/index.html?path={path}")
        self.wait_for(path)

    def wait_for(self, path):
        self.page.wait_for_function(
            f"path => {PANEL}?.context?.path === path && {PANEL}.context.isReady", arg=path
        )

    def open(self, path):
        self.command("docmanager:open", path=path)
        self.wait_for(path)

    def show_every_cell(self):
        self.page.evaluate(
            """() => {
                const notebook = jupyterapp.shell.currentWidget.content;
                notebook.notebookConfig = { ...notebook.notebookConfig, windowingMode: "none" };
            }"""
        )

    def stored(self, path):
        return self.page.evaluate(
            "async path => (await jupyterapp.serviceManager.contents.get(path, {content: true})).content",
            path,
        )

    def notebook(self, *cells):
        path = f"en/test-{next(self.numbers)}.ipynb"
        common = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
        content = {
            "cells": [common | {"source": cell} for cell in cells],
            "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
            "nbformat": 4,
            "nbformat_minor": 4,
        }
        self.page.evaluate(
            "([path, content]) => jupyterapp.serviceManager.contents.save(path, {format: 'json', content})",
            [path, content],
        )
        return path

    def run_cell(self, code):
        """Run code in a new last cell of the open notebook, and give the text of its output."""
        self.start_cell(code)
        self.page.evaluate("window.running")
        return self.page.locator(
            ".jp-NotebookPanel:not(.lm-mod-hidden) .jp-mod-active .jp-OutputArea"
        ).inner_text()

    def start_cell(self, code):
        self.page.evaluate(
            f"""source => {{
                const notebook = {PANEL}.content;
                const cell = {{cell_type: "code", source, metadata: {{trusted: true}}}};
                notebook.model.sharedModel.addCell(cell);
                notebook.activeCellIndex = notebook.widgets.length - 1;
                window.running = jupyterapp.commands.execute("notebook:run-cell").catch(() => {{}});
            }}""",
            code,
        )

    def close(self):
        self.context.close()


class Python:
    """The site's Python in a page of its own, without JupyterLab."""

    def __init__(self, page, url, language="en"):
        self.page = page
        page.goto(url)
        page.evaluate(
            """async language => {
                const site = { ...(await (await fetch("site.json")).json()), root: location.href };
                const { Python } = await import(`./${site.page}python.js`);
                window.python = new Python(site, language);
                await python.ready;
            }""",
            language,
        )

    def run(self, code, files=None, folder=""):
        """Run a cell, after writing these text files. Gives its output as text, and its error or None."""
        printed, reply = self.page.evaluate(
            """async ([code, texts, folder]) => {
                let printed = "";
                python.onMessage = (_, { text, data }) => (printed += text ?? data?.["text/plain"] ?? "");
                const files = new Map(texts.map(([path, text]) => [path, new TextEncoder().encode(text)]));
                const giveUp = setTimeout(() => python.end(), 60_000);
                const { reply } = await python.request("execute_request", { code }, { files, folder });
                clearTimeout(giveUp);
                return [printed, reply];
            }""",
            [code, list(map(list, (files or {}).items())), folder],
        )
        return printed, "\n".join(reply["traceback"]) if reply["status"] == "error" else None

    def value(self, code, files=None):
        """The JSON that a cell prints last."""
        printed, error = self.run(code, files)
        assert error is None, error
        return json.loads(printed.splitlines()[-1])
