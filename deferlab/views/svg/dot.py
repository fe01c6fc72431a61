"""Run Graphviz's ``dot`` in process: its C library, or in a browser the same compiled to WebAssembly."""

import json
import sys
from typing import Any

if sys.platform == "emscripten":
    from deferlab_worker import graphviz
    from pyodide.ffi import run_sync

    def _as_json(source: str) -> str | bytes:
        return run_sync(graphviz(source, "json0"))
else:
    import pygraphviz

    def _as_json(source: str) -> str | bytes:
        graph = pygraphviz.AGraph(string=source)
        try:
            drawn: bytes = graph.draw(format="json0", prog="dot")
        finally:
            graph.close()
        return drawn


def placed(source: str) -> Any:
    """A graph in the DOT language, laid out, in the form of Graphviz's ``json0`` output."""
    return json.loads(_as_json(source))
