"""Simulated files, laid over the real disk. They are kept in a temporary folder that mirrors its paths."""

import builtins
import glob
import io
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import Context, copy_context
from functools import partial, wraps
from typing import Any, Self

from deferlab.engine.deployment import Deployment
from deferlab.machine.isolation.plaindata import REPLACEMENTS
from deferlab.machine.timekeeping import swapped
from deferlab.sdk import runtime

_Call = Callable[..., Any]
_shown: "list[Disk]" = []


def _really(function: _Call, *args: Any, **options: Any) -> Any:
    """Services a task's context the disk is the real one."""
    return Context().run(function, *args, **options)


class Disk:
    """Once it holds anything, ``os``, ``pathlib``, ``glob`` and ``open`` see it from task code."""

    def __init__(self, deployment: Deployment) -> None:
        self._cleanup = deployment.cleanup
        self._root = ""
        self._removed: set[str] = set()

    def write(self, path: Any, text: str = "", *, append: bool = False) -> None:
        self._show()
        _really(self._write, path, text, append, time.time())

    def _write(self, path: Any, text: str, append: bool, now: float) -> None:
        source, copy = self._locate(path), self._mirror(path)
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        if append and source != copy and os.path.isfile(source):
            shutil.copyfile(source, copy)
        if os.path.isdir(source) and not text:
            return
        with open(copy, "a" if append else "w", encoding="utf-8", newline="") as file:
            file.write(text)
        os.utime(copy, (now, now))

    def make_folder(self, path: Any) -> None:
        self._show()
        _really(os.makedirs, self._mirror(path), exist_ok=True)

    def remove(self, path: Any) -> None:
        """Hide a file or folder. The real one, if any, is left alone."""
        self.make_folder(os.path.dirname(os.path.abspath(path)))
        copy = self._mirror(path)
        with suppress(FileNotFoundError):
            _really(shutil.rmtree if _really(os.path.isdir, copy) else os.remove, copy)
        self._removed.add(os.path.abspath(path))

    def has_file(self, pattern: str, recursive: bool) -> bool:
        """Whether the pattern matches a file, or a folder that holds one."""
        return any(
            os.path.isfile(path) or any(files for _, _, files in os.walk(path))
            for path in glob.glob(pattern, recursive=recursive)
        )

    def _mirror(self, path: Any) -> str:
        return self._root + os.path.splitdrive(os.path.abspath(os.fsdecode(path)))[1]

    def _is_hidden(self, path: Any) -> bool:
        if not self._removed:
            return False
        path = os.path.abspath(path)
        while path not in self._removed and path != (parent := os.path.dirname(path)):
            path = parent
        return path in self._removed

    def _locate(self, path: Any, creating: bool = False) -> Any:
        """The path to hand to the real function."""
        copy = self._mirror(path)
        if os.access(copy, os.F_OK):
            real_folder = os.path.isdir(copy) and os.path.isdir(path) and not self._is_hidden(path)
            return path if real_folder else copy
        if self._is_hidden(path):
            return copy
        folder = os.path.dirname(os.path.abspath(path))
        return (
            copy if creating and not os.path.isdir(folder) and os.path.isdir(self._mirror(folder)) else path
        )

    def _show(self) -> None:
        if not self._root:
            self._root = _really(tempfile.mkdtemp, prefix="deferlab-")
            self._cleanup.callback(shutil.rmtree, self._root, ignore_errors=True)
            _shown.append(self)
            self._cleanup.callback(_shown.remove, self)
            for (module, name), routed in _ROUTED.items():
                self._cleanup.enter_context(swapped(module, name, routed))

    def _read(self, real: _Call, path: Any, *args: Any, **options: Any) -> Any:
        return real(self._locate(path), *args, **options)

    def _create(self, real: _Call, path: Any, *args: Any, **options: Any) -> Any:
        return real(self._locate(path, creating=True), *args, **options)

    def _unlink(self, real: _Call, path: Any, **options: Any) -> None:
        place = self._locate(path)
        real(place, **options)
        if place is not path:
            self._removed.add(os.path.abspath(path))

    def _rename(self, real: _Call, source: Any, target: Any, **options: Any) -> None:
        moved = self._locate(source)
        if moved is source and self._locate(target, creating=True) is target:
            real(source, target, **options)
            return
        if os.path.isdir(self._locate(os.path.dirname(os.path.abspath(target)))):
            os.makedirs(os.path.dirname(self._mirror(target)), exist_ok=True)
        if moved is source:  # a real file is copied, since the mirror is thrown away
            (shutil.copytree if os.path.isdir(source) else shutil.copy)(source, self._mirror(target))
        else:
            real(moved, self._mirror(target), **options)
        self._removed.add(os.path.abspath(source))

    def _scandir(self, real: _Call, path: Any) -> "_Listing":
        entries = {entry.name: entry for entry in real(self._locate(path))}
        if self._locate(path) is path:
            entries = {name: entry for name, entry in entries.items() if not self._is_hidden(entry.path)}
            with suppress(OSError):
                entries |= {entry.name: entry for entry in real(self._mirror(path))}
        return _Listing(_Entry(entries[name], path) for name in sorted(entries))

    def _listdir(self, real: _Call, path: Any) -> list[str]:
        return [entry.name for entry in self._scandir(_REAL_SCANDIR, path)]


class _Entry:
    """An ``os.DirEntry`` that shows the path which was asked for."""

    def __init__(self, entry: Any, folder: Any) -> None:
        self._entry, self.path = entry, os.path.join(folder, entry.name)

    def __fspath__(self) -> Any:
        return self.path

    def __getattr__(self, name: str) -> Any:
        return getattr(self._entry, name)


class _Listing:
    def __init__(self, entries: Iterator[_Entry]) -> None:
        self._entries = entries

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __iter__(self) -> Self:
        return self

    __enter__ = __iter__

    def close(self, *exception: object) -> None:
        pass

    __exit__ = close


def _routed(real: _Call, simulated: _Call, lists: bool) -> _Call:
    @wraps(real)
    def route(*args: Any, **options: Any) -> Any:
        running = runtime.running_task()
        paths = args or ((".",) if lists and not options else ())
        if not (running and _shown and paths and isinstance(paths[0], str | os.PathLike) and paths[0]):
            return real(*args, **options)
        disk = _shown[-1]
        if not disk._root or any(name.endswith("dir_fd") and options[name] is not None for name in options):
            return real(*args, **options)
        try:
            # A guard that refuses the real call must know for which task.
            return _really(simulated, disk, partial(copy_context().run, real), *paths, **options)
        except OSError as error:
            if isinstance(error.filename, str) and error.filename.startswith(disk._root):
                error.filename = os.fspath(paths[0])
            raise

    REPLACEMENTS[id(real)] = route  # `from os import listdir` ran long before
    return route


_REAL_SCANDIR = os.scandir
_ROUTED = {
    (module, name): _routed(getattr(module, name), simulated, lists=name.endswith(("listdir", "scandir")))
    for modules, names, simulated in (
        ([os], "stat lstat access utime chmod", Disk._read),
        ([os.path], "exists isfile isdir" * (os.name == "nt"), Disk._read),  # there they bypass os.stat
        ([os], "open mkdir", Disk._create),
        ([builtins, io], "open", Disk._create),
        ([os], "remove unlink rmdir", Disk._unlink),
        ([os], "rename replace", Disk._rename),
        ([os], "scandir", Disk._scandir),
        ([os], "listdir", Disk._listdir),
    )
    for module in modules
    for name in names.split()
}
