"""`backend` for Pyodide, which is Python in a browser: no threads, and no C extensions of ours."""

import os
import subprocess
import sys
from typing import Any

del os.fork  # it can only fail, and callers ask whether it exists
# At Python's usual 1000, recursion through C can overflow the browser's own stack, which is fatal.
sys.setrecursionlimit(500)


def _refuse_process(self: object, args: Any, *_: object, **options: Any) -> None:
    """``Popen`` would fail here before its audit event, from which a simulation's guard names the cause."""
    sys.audit("subprocess.Popen", None, args, options.get("cwd"), options.get("env"))
    raise OSError("A browser cannot start a process.")


subprocess.Popen.__init__ = _refuse_process  # type: ignore[method-assign]
