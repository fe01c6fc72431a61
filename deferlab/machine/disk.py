"""The disk of one simulation: the real files, with the simulation's changes laid over them.

Simulated code sees its own writes and deletions, and every real file stays as it was. A new file in the
temporary folder is the exception. While the simulation runs, a link stands at its real path, so that a
library written in C finds it too; afterwards it can be kept for real.
"""

import atexit
import errno
import glob
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from typing import Any, TypeVar

from deferlab.machine.overlay import SCRATCH_PREFIX, Overlay, is_within, os_error

Result = TypeVar("Result")

LARGEST_COPY = 1024**3  # bytes of one real file that are copied so that it can be changed
_folders: set[str] = set()  # the scratch folders that exist
_unused_folders: list[str] = []


class TooLargeToCopy(Exception):
    """Changing the file would need a copy of more than `LARGEST_COPY` bytes."""


def really(function: Callable[..., Result], *args: Any, **options: Any) -> Result:
    """Call a function on the real disk, which is what code with no owner sees."""
    return Context().run(function, *args, **options)


class Disk:
    """`write`, `make_folder`, `remove` and `has_file` are for the simulated world.

    The other methods are for `patches.files`, which calls them with `really`.

    :param writes_through: let simulated code change real files after all.
    """

    def __init__(self, *, writes_through: bool = False) -> None:
        self.writes_through = writes_through
        self.temporary = os.path.realpath(tempfile.gettempdir())
        self.layers = Overlay(tempfile.mkdtemp(prefix=f"{SCRATCH_PREFIX}{os.getpid()}-", dir=self.temporary))
        # The garbage collector may run inside another simulation, which must not delete anything.
        self._release = weakref.finalize(self, _unused_folders.append, self.layers.root)
        _folders.add(self.layers.root)
        self.folders = [self.layers.root]  # with those of the disks that it was copied from
        self.hides_changes_from_c = False  # whether code has changed a file that C would see unchanged
        # Called around each file call, with the function's name and the path; afterwards, also with success.
        self.before_access: list[Callable[[str, str], None]] = []
        self.after_access: list[Callable[[str, str, bool], None]] = []
        self._new_temporaries: set[str] = set()
        self._links: set[str] = set()
        self._written_at: dict[str, float] = {}

    def write(self, path: Any, text: str = "", *, append: bool = False) -> None:
        """Make or change a simulated file, with its folders. It never becomes real."""
        really(self._write, os.fspath(path), text, append)

    def _write(self, path: str, text: str, append: bool) -> None:
        layers = self.layers
        path = layers.resolve(path)
        if os.path.isdir(layers.locate(path)) and not text:
            return
        copy = (
            layers.copy_up(path, contents=append)
            if layers.exists(path)
            else layers.prepare(path, parents=True)
        )
        with open(copy, "a" if append else "w", encoding="utf-8", newline="") as file:
            file.write(text)
        self._written_at[path] = time.time()
        self._note_change(path)

    def make_folder(self, path: Any) -> None:
        """Make a simulated folder, with its parents."""
        path = really(self.layers.resolve, os.fspath(path))
        really(self.layers.prepare, os.path.join(path, "child"), parents=True)

    def remove(self, path: Any) -> None:
        """Remove a file or a whole folder. The real one, if any, is left alone."""
        really(self.layers.remove, really(self.layers.resolve, os.fspath(path), follow=False))

    def has_file(self, pattern: str, recursive: bool) -> bool:
        """Whether the pattern matches a file, or a folder that holds one."""
        is_observed = self.before_access or self.after_access
        if not (is_observed or glob.has_magic(pattern) or really(self._exists, pattern)):
            return False  # as at nearly every poke, so it is worth a short cut
        return any(
            os.path.isfile(path) or any(files for _, _, files in os.walk(path))
            for path in glob.glob(pattern, recursive=recursive)
        )

    def _exists(self, path: str) -> bool:
        with suppress(OSError):  # links in a circle
            return self.layers.exists(self.layers.resolve(path, follow=False))
        return False

    def is_real(self, path: str, *, changing: bool) -> bool:
        """Whether a call on this unresolved path can go to the real disk just as it is."""
        layers = self.layers
        if changing and not self.writes_through:
            return False
        if layers.is_empty:
            return True
        if not changing:
            return False
        path = layers.resolve(path)
        return layers.locate(path) == path and layers.locate(os.path.dirname(path)) == os.path.dirname(path)

    def for_reading(self, path: str, *, follow: bool = True) -> str:
        """The real path at which to read or examine it."""
        resolved = self.layers.resolve(path, follow=follow)
        place = self.layers.locate(resolved)
        date = self._written_at.get(resolved)
        if date and place == self.layers.upper(resolved):  # the system dated it by the real clock
            with suppress(OSError):
                os.utime(place, (date, date))
        untouched = place == resolved == os.path.abspath(path)
        return path if untouched else place

    def for_writing(self, path: str, flags: int) -> str:
        """The real path to open with these flags of ``os.open``."""
        if flags & os.O_CREAT and flags & os.O_EXCL:
            return self.for_creating(path)
        layers = self.layers
        path = layers.resolve(path)
        source = layers.locate(path)
        if not os.path.lexists(source):
            return self.for_creating(path) if flags & os.O_CREAT else layers.upper(path)
        if not os.path.isfile(source) and not os.path.isdir(source):
            return source  # a device or a pipe, on which the guard decides
        self._written_at[path] = time.time()
        return self._copy_up(path, contents=not flags & os.O_TRUNC)

    def for_creating(self, path: str) -> str:
        """The real path at which to make a new file, folder or link."""
        path = self.layers.resolve(path, follow=False)
        if self.layers.exists(path):
            raise os_error(errno.EEXIST, path)
        place = self.layers.prepare(path)
        self._written_at[path] = time.time()
        self._note_new(path)
        return place

    def for_relabelling(self, path: str, *, follow: bool = True, dates: bool = False) -> str:
        """The real path at which to change its permissions, owner or `dates`."""
        path = self.layers.resolve(path, follow=follow)
        if dates:
            self._written_at.pop(path, None)
        return self._copy_up(path, contents=True)

    def delete(self, path: str, *, folder: bool) -> None:
        """What ``os.rmdir`` does if `folder`, and otherwise ``os.remove``."""
        path = self.layers.resolve(path, follow=False)
        self._check_removable(path, folder=folder)
        self._note_change(path)
        self.layers.remove(path)
        self._new_temporaries.discard(path)

    def rename(self, source: str, target: str) -> None:
        """What ``os.replace`` does."""
        layers = self.layers
        source = layers.resolve(source, follow=False)
        target = layers.resolve(target, follow=False)
        place = layers.locate(source)
        os.lstat(place)
        if source == target:
            return
        if is_within(target, source):
            raise os_error(errno.EINVAL, source)
        if layers.exists(target):
            self._check_removable(target, folder=os.path.isdir(place) and not os.path.islink(place))
        made_here = self._is_new_temporary(source) and place == layers.upper(source)
        layers.rename(source, target)
        self._written_at.pop(target, None)
        if source in self._written_at:
            self._written_at[target] = self._written_at.pop(source)
        self._new_temporaries -= {source, target}
        if made_here:
            self._note_new(target)
        else:
            self.hides_changes_from_c = True

    def copy_from(self, other: "Disk") -> None:
        """Take on the changes of another disk, such as the one on which a DAG file was parsed."""
        if not other.layers.is_empty:
            self.folders += other.folders  # a database that was opened there is still open
            shutil.copytree(other.layers.root, self.layers.root, symlinks=True, dirs_exist_ok=True)
            self.layers.is_empty = False
            self.layers.moved |= other.layers.moved
            self._written_at |= other._written_at
            self.hides_changes_from_c |= other.hides_changes_from_c
            for path in other._new_temporaries:
                self._note_new(path)

    def discard(self) -> None:
        """Delete its scratch folder, and those of any disks that have been forgotten."""
        self._release()
        while _unused_folders:
            _remove_tree(_unused_folders.pop())

    def remove_links(self) -> None:
        """Leave the real temporary folder as it was."""
        while self._links:
            with suppress(OSError):
                if os.readlink(link := self._links.pop()) == self.layers.upper(link):
                    os.unlink(link)

    def keep_new_temporaries(self) -> None:
        """After `remove_links`: really make the files that simulated code made in the temporary folder."""
        for path in self._new_temporaries:
            with suppress(OSError):
                if not os.path.lexists(path):
                    shutil.move(self.layers.upper(path), path)

    def _copy_up(self, path: str, *, contents: bool) -> str:
        source = self.layers.locate(path)
        if contents and source != self.layers.upper(path) and os.lstat(source).st_size > LARGEST_COPY:
            raise TooLargeToCopy(path)
        if not os.path.isdir(source):
            self._note_change(path)
        return self.layers.copy_up(path, contents=contents)

    def _check_removable(self, path: str, *, folder: bool) -> None:
        place = self.layers.locate(path)
        os.lstat(place)
        if folder != (os.path.isdir(place) and not os.path.islink(place)):
            raise os_error(errno.ENOTDIR if folder else errno.EISDIR, path)
        if folder and self.layers.names(path):
            raise os_error(errno.ENOTEMPTY, path)

    def _is_new_temporary(self, path: str) -> bool:
        while path not in self._new_temporaries:
            if path == (path := os.path.dirname(path)):
                return False
        return True

    def _note_change(self, path: str) -> None:
        if not self._is_new_temporary(path):
            self.hides_changes_from_c = True

    def _note_new(self, path: str) -> None:
        folder = os.path.dirname(path)
        if self._is_new_temporary(folder):
            return
        is_free = path in self._links or not os.path.lexists(path)
        in_real_folder = self.layers.lower(folder) == folder and os.path.isdir(folder)
        if not (is_within(path, self.temporary) and is_free and in_real_folder):
            self.hides_changes_from_c = True
            return
        self._new_temporaries.add(path)
        self.layers.hide(path)
        with suppress(OSError):  # Windows lets few users make links
            if path not in self._links:
                os.symlink(self.layers.upper(path), path)
                self._links.add(path)


@atexit.register
def _remove_all() -> None:
    for folder in list(_folders):
        _remove_tree(folder)


def _remove_tree(folder: str) -> None:
    _folders.discard(folder)
    really(shutil.rmtree, folder, ignore_errors=True)


def clean_up_after(pid: int) -> None:
    """Remove the scratch folders and links of a process that could not, having been killed."""
    for root in glob.glob(
        os.path.join(glob.escape(os.path.realpath(tempfile.gettempdir())), f"{SCRATCH_PREFIX}{pid}-*")
    ):
        for folder, folders, files in os.walk(root):
            for place in (os.path.join(folder, name) for name in (*folders, *files)):
                with suppress(OSError):
                    if os.readlink(place[len(root) :]) == place:
                        os.unlink(place[len(root) :])
        _remove_tree(root)
