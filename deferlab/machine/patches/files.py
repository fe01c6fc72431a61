"""Send the file calls of simulated code to its `Disk`."""

import builtins
import glob
import io
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import partial, wraps
from typing import Any

from deferlab.machine.disk import Disk, really
from deferlab.machine.isolation.plaindata import REPLACEMENTS
from deferlab.machine.owner import OWNER
from deferlab.machine.patches.tools import swapped

_Call = Callable[..., Any]
_disks: list[Disk] = []  # the last one is in use


@contextmanager
def simulated_files(disk: Disk) -> Iterator[None]:
    """Inside the block ``os``, ``pathlib``, ``glob`` and ``open`` show `disk` to simulated code."""
    with ExitStack() as stack:
        stack.callback(disk.close)
        _disks.append(disk)
        stack.callback(_disks.pop)
        for (module, name), routed in _ROUTED.items():
            stack.enter_context(swapped(module, name, routed))
        yield


def _routed(name: str, real: _Call, simulated: _Call | None) -> _Call:
    default = (".",) if name in ("listdir", "scandir") else ()

    @wraps(real)
    def route(*args: Any, **options: Any) -> Any:
        paths = args or (() if options else default)
        if not (OWNER.get() and _disks and paths and isinstance(paths[0], str | os.PathLike) and paths[0]):
            return real(*args, **options)
        disk = _disks[-1]
        for listener in disk.before_access:
            listener(name, os.fspath(paths[0]))
        found = None
        try:
            by_descriptor = any(key.endswith("dir_fd") and options[key] is not None for key in options)
            if simulated is None or by_descriptor or not disk.root:
                return (found := real(*args, **options))
            # A guard that refuses the real call must know for which task.
            return (found := really(simulated, disk, partial(copy_context().run, real), *paths, **options))
        except OSError as error:
            if disk.root and isinstance(error.filename, str) and error.filename.startswith(disk.root):
                error.filename = os.fspath(paths[0])
            raise
        finally:
            for observer in disk.after_access:
                observer(name, os.fspath(paths[0]), bool(found))

    REPLACEMENTS[id(real)] = route  # `from os import listdir` may have run long before
    return route


_ROUTED = {
    (module, name): _routed(name, getattr(module, name), simulated)
    for modules, names, simulated in (
        ([os], "stat lstat access utime chmod", Disk.read),
        ([os.path], "exists isfile isdir" * (os.name == "nt"), Disk.read),  # there they bypass os.stat
        ([os], "open mkdir", Disk.create),
        ([builtins, io], "open", Disk.create),
        ([os], "remove unlink rmdir", Disk.unlink),
        ([os], "rename replace", Disk.rename),
        ([os], "scandir", Disk.scandir),
        ([os], "listdir", Disk.listdir),
        ([glob], "glob", None),  # it is built on the others, and is here only to be observed
    )
    for module in modules
    for name in names.split()
}
