"""The seam between the simulated machine and the Python that hosts it.

Three things cannot be written in portable Python. The rest of deferlab gets them from here alone, so a host
with no threads or C extensions needs only its own version of these three modules:

- `parking`: stop a call in the middle, and continue it later.
- `watching`: look at running code at intervals of real time, and raise an exception in it.
- `calendar`: decide what ``datetime.now()`` gives.
"""

from deferlab.machine.cpython import calendar, parking, watching

__all__ = ["calendar", "parking", "watching"]
