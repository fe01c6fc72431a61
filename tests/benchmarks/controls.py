"""Move every control of every lesson, and time the kernel's redraw: ``python tests/benchmarks/controls.py``.

The trip to the browser and the paint come on top; widgets.py measures those.
"""

import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from IPython.core.interactiveshell import InteractiveShell

from deferlab.views.base.live import View

NOTEBOOKS = Path(__file__).parents[2] / "notebooks" / "en"


def views_in(notebook, shell):
    for cell in nbformat.read(notebook, as_version=4).cells:
        if cell.cell_type == "code":
            with contextlib.redirect_stdout(io.StringIO()):
                result = shell.run_cell(cell.source, store_history=True).result
            if isinstance(result, View):
                yield cell.id, result


def neighbours(control):
    """The values one step away from where the control starts."""
    if isinstance(control.value, bool):
        return [not control.value]
    return [value for place, value in enumerate(control._options_values) if abs(place - control.index) == 1]


def slowest_move(view):
    moves = []
    for name, control in view.controls.items():
        start = control.value
        for value in neighbours(control):
            took = []
            for _ in range(3):
                began = time.perf_counter()
                control.value = value
                took.append(time.perf_counter() - began)
                control.value = start
            moves.append((sorted(took)[1], f"{name}={value}"))
    return max(moves, default=None)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        sys.path.append(folder)
        shell = InteractiveShell.instance()
        for notebook in sorted(NOTEBOOKS.glob("[01p]*.ipynb")):
            for cell, view in views_in(notebook, shell):
                if move := slowest_move(view):
                    print(f"{notebook.stem:18} {cell:22} {move[0] * 1000:5.0f} ms  {move[1]}")
