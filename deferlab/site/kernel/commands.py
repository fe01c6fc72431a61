"""Run ``!deferlab``, ``!pytest`` and ``!python`` in this Python, since a browser starts no processes."""

import os
import runpy
import shlex
import sys
from types import ModuleType

from deferlab.locales import _
from deferlab.machine.usercode import is_user_file

_MODULES = ("deferlab", "pytest")
# A notebook's streams have no file descriptors to duplicate, and the last plugin searches the heap for long.
_PYTEST_FLAGS = "--capture=sys -p no:faulthandler -p no:cacheprovider -p no:unraisableexception"
_NOT_FOUND = 127  # as in a shell


def run_command(line: str) -> int:
    """Run one command line, and give its exit status."""
    try:
        words = shlex.split(line)
    except ValueError:
        words = []
    match words:
        case [python, "-m", module, *arguments] if _is_python(python) and module != "pip":
            return _run(module, arguments)
        case [python, script, *arguments] if _is_python(python) and script.endswith(".py"):
            return _run(script, arguments)
        case [module, *arguments] if module in _MODULES:
            return _run(module, arguments)
    message = _("A browser has no terminal. Only !deferlab, !pytest and !python FILE work here.")
    print(message, file=sys.stderr)
    return _NOT_FOUND


def _is_python(word: str) -> bool:
    return word in ("python", "python3", sys.executable)


def _run(target: str, arguments: list[str]) -> int:
    """The learner's modules are imported afresh, and forgotten afterwards, as in a new process."""
    from unittest.mock import patch

    set_aside = _take_users_modules()
    try:
        with (
            patch.object(sys, "argv", [target, *arguments]),
            patch.object(sys, "path", [*sys.path]),
            patch.dict(os.environ, PYTEST_ADDOPTS=_PYTEST_FLAGS),
        ):
            (runpy.run_path if target.endswith(".py") else runpy.run_module)(target, run_name="__main__")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    finally:
        _take_users_modules()
        sys.modules.update(set_aside)
    return 0


def _take_users_modules() -> dict[str, ModuleType]:
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in sys.modules.items()}
    return {name: sys.modules.pop(name) for name, file in files.items() if file and is_user_file(file)}
