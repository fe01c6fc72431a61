"""``%load_ext deferlab``."""

import atexit
from contextlib import ExitStack
from typing import Any

from deferlab import loading, sdk, standard
from deferlab.engine.settings import START
from deferlab.loading.edits import forget_edited_modules
from deferlab.loading.imports import airflow_imports
from deferlab.loading.tracebacks import show_error
from deferlab.machine.patches.clocks import calendar_at

# These read the clock on behalf of a cell, as in pendulum.now() or timezone.utcnow().
_READ_FOR_THE_USER = ("pendulum", sdk.__name__, standard.__name__, loading.__name__)
_loaded = ExitStack()
atexit.register(_loaded.close)


def load_ipython_extension(shell: Any) -> None:
    """Set a notebook's kernel up for deferlab. IPython calls this for ``%load_ext deferlab``.

    From then on ``import airflow`` gives deferlab's classes, ``datetime.now()`` in a cell is the simulation's
    start, edited modules are imported afresh, and tracebacks leave out deferlab's own frames.

    :param shell: the running IPython shell.

    Example::

        %load_ext deferlab
        from airflow.sdk import DAG
    """
    _loaded.close()
    _loaded.enter_context(airflow_imports())
    _loaded.enter_context(calendar_at(START, also_for=_READ_FOR_THE_USER))
    for event in ("pre_run_cell", "post_run_cell"):
        shell.events.register(event, forget_edited_modules)
        _loaded.callback(shell.events.unregister, event, forget_edited_modules)
    shell.set_custom_exc((BaseException,), show_error)


def unload_ipython_extension(shell: Any) -> None:
    """Undo ``%load_ext deferlab``, so that the kernel has the real clock and any real Airflow again.

    :param shell: the running IPython shell.

    Example::

        %unload_ext deferlab
    """
    _loaded.close()
    shell.set_custom_exc((), None)
