"""Simulated files, laid over the real disk. They are kept in a temporary folder that mirrors its paths."""

import glob
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import Context
from typing import Any, Self

_Call = Callable[..., Any]


def really(function: _Call, *args: Any, **options: Any) -> Any:
    """Call a function on the real disk, which is what code with no owner sees."""
    return Context().run(function, *args, **options)


class Disk:
    """Once it holds anything, ``os``, ``pathlib``, ``glob`` and ``open`` see it from task code."""

    def __init__(self) -> None:
        self.root = ""  # the mirror's folder, once there is one
        # Called around each file call, with the function's name and the path; afterwards, also with success.
        self.before_access: list[Callable[[str, str], None]] = []
        self.after_access: list[Callable[[str, str, bool], None]] = []
        self._removed: set[str] = set()

    def write(self, path: Any, text: str = "", *, append: bool = False) -> None:
        """Make or change a simulated file, dated now."""
        self.create_mirror()
        really(self._write, path, text, append, time.time())

    def _write(self, path: Any, text: str, append: bool, now: float) -> None:
        source = self._locate(path)
        copy = self._mirror(path)
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        if append and source != copy and os.path.isfile(source):
            shutil.copyfile(source, copy)
        if os.path.isdir(source) and not text:
            return
        with open(copy, "a" if append else "w", encoding="utf-8", newline="") as file:
            file.write(text)
        os.utime(copy, (now, now))

    def make_folder(self, path: Any) -> None:
        """Make a simulated folder, with its parents."""
        self.create_mirror()
        really(os.makedirs, self._mirror(path), exist_ok=True)

    def remove(self, path: Any) -> None:
        """Hide a file or folder. The real one, if any, is left alone."""
        self.make_folder(os.path.dirname(os.path.abspath(path)))
        copy = self._mirror(path)
        with suppress(FileNotFoundError):
            really(shutil.rmtree if really(os.path.isdir, copy) else os.remove, copy)
        self._removed.add(os.path.abspath(path))

    def has_file(self, pattern: str, recursive: bool) -> bool:
        """Whether the pattern matches a file, or a folder that holds one."""
        return any(
            os.path.isfile(path) or any(files for _, _, files in os.walk(path))
            for path in glob.glob(pattern, recursive=recursive)
        )

    def _mirror(self, path: Any) -> str:
        return self.root + os.path.splitdrive(os.path.abspath(os.fsdecode(path)))[1]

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

    def close(self) -> None:
        """Throw the simulated files away."""
        if self.root:
            shutil.rmtree(self.root, ignore_errors=True)

    def create_mirror(self) -> None:
        """From now on, simulated code's file calls come here."""
        if not self.root:
            self.root = really(tempfile.mkdtemp, prefix="deferlab-")

    def read(self, real: _Call, path: Any, *args: Any, **options: Any) -> Any:
        """A call that needs the path to exist."""
        return real(self._locate(path), *args, **options)

    def create(self, real: _Call, path: Any, *args: Any, **options: Any) -> Any:
        """A call that may create the path."""
        return real(self._locate(path, creating=True), *args, **options)

    def unlink(self, real: _Call, path: Any, **options: Any) -> None:
        """A call that deletes the path."""
        place = self._locate(path)
        real(place, **options)
        if place is not path:
            self._removed.add(os.path.abspath(path))

    def rename(self, real: _Call, source: Any, target: Any, **options: Any) -> None:
        """A call that moves one path to another."""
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

    def scandir(self, real: _Call, path: Any) -> "_Listing":
        """Real and simulated entries together, sorted by name."""
        entries = {entry.name: entry for entry in real(self._locate(path))}
        if self._locate(path) is path:
            entries = {name: entry for name, entry in entries.items() if not self._is_hidden(entry.path)}
            with suppress(OSError):
                entries |= {entry.name: entry for entry in real(self._mirror(path))}
        return _Listing(_Entry(entries[name], path) for name in sorted(entries))

    def listdir(self, real: _Call, path: Any) -> list[str]:
        """The names that `scandir` gives."""
        return [entry.name for entry in self.scandir(os.scandir, path)]


class _Entry:
    """An ``os.DirEntry`` that shows the path which was asked for."""

    def __init__(self, entry: Any, folder: Any) -> None:
        self._entry = entry
        self.path = os.path.join(folder, entry.name)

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
