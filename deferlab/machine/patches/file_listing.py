"""What ``os.scandir`` gives on a simulated disk. Each question goes through the patched ``os``."""

import os
from collections.abc import Iterator
from typing import Self


class Entry:
    """Stands for an ``os.DirEntry``, which Python code cannot make."""

    def __init__(self, folder: str, name: str) -> None:
        self.name = name
        self.path = os.path.join(folder, name)

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        """As ``os.stat``."""
        return os.stat(self.path, follow_symlinks=follow_symlinks)

    def is_symlink(self) -> bool:
        """As ``os.path.islink``."""
        return os.path.islink(self.path)

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        """As ``os.path.isdir``, but false for a link unless `follow_symlinks`."""
        return os.path.isdir(self.path) and (follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        """As ``os.path.isfile``, but false for a link unless `follow_symlinks`."""
        return os.path.isfile(self.path) and (follow_symlinks or not self.is_symlink())

    def is_junction(self) -> bool:
        """Windows' junctions are not simulated."""
        return False

    def inode(self) -> int:
        """Of the entry itself, not of what a link leads to."""
        return self.stat(follow_symlinks=False).st_ino

    def __fspath__(self) -> str:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"


class Listing:
    """An iterator of entries that is also a context manager."""

    def __init__(self, entries: Iterator[Entry]) -> None:
        self._entries = entries

    def __next__(self) -> Entry:
        return next(self._entries)

    def __iter__(self) -> Self:
        return self

    __enter__ = __iter__

    def close(self, *exception: object) -> None:
        """There is nothing to release."""

    __exit__ = close
