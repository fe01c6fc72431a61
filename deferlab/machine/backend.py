"""The seam between the simulated machine and the Python that hosts it.

Three things cannot be written in portable Python. The rest of deferlab gets them from here alone, and each
host has its own version of these three modules: `cpython` with threads and C, and `pyodide` in a browser.

- `parking`: stop a call in the middle, and continue it later.
- `watching`: look at running code at intervals of real time, and raise an exception in it.
- `calendar`: decide what ``datetime.now()`` gives.
"""

import sys

if sys.platform == "emscripten":
    from deferlab.machine.pyodide import calendar, parking, watching
else:
    from deferlab.machine.cpython import calendar, parking, watching

__all__ = ["calendar", "parking", "watching"]
