"""Python imports a module once. In a notebook, one that has been edited must be imported afresh."""

import importlib
import linecache
import os
import sys
from contextlib import suppress

from deferlab.loading.imports import namespace_of
from deferlab.machine.usercode import is_user_file

_as_imported: dict[str, tuple[int, int]] = {}  # by module: its file's time and size when first seen


def forget_edited_modules(*event: object) -> None:
    """Drop the user's modules whose files have changed, so that the next ``import`` reads them again.

    IPython calls it before and after each cell, with an `event` that is not needed.
    """
    for name, module in list(sys.modules.items()):
        file = namespace_of(module).get("__file__")
        if name == "__main__" or not isinstance(file, str) or not is_user_file(file):
            continue
        with suppress(OSError):
            status = os.stat(file)
            now = status.st_mtime_ns, status.st_size
            if _as_imported.setdefault(name, now) != now:
                del sys.modules[name], _as_imported[name]
                # Python compares bytecode with its source only to the second, and could miss this edit.
                os.remove(getattr(module.__spec__, "cached", None) or "")
    linecache.checkcache()  # or steppers and error messages quote the old lines
    importlib.invalidate_caches()
