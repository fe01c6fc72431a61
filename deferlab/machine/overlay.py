"""A layer of changes over the real file system, which itself stays as it is.

A file that is written lives in a scratch folder, under its full path: the upper layer. Everything else is
read where it really is: the lower layer. Deleting or moving a real file only changes a table of where the
lower layer lies.

Every method must be called on the real disk (`disk.really`). Except for `resolve`, each takes resolved paths.
"""

import errno
import os
import shutil
import stat
from collections.abc import Callable

SCRATCH_PREFIX = "deferlab-"
_MOST_LINKS = 40


def os_error(number: int, path: str) -> OSError:
    """The exception that the system would raise."""
    return OSError(number, os.strerror(number), path)


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is the folder itself or lies beneath it."""
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def _lexists(path: str | None, lstat: Callable[[str], object] = os.lstat) -> bool:
    """With the real ``os.lstat``, which saves a trip through its patch at every poke."""
    try:
        return bool(path and lstat(path))
    except (OSError, ValueError):
        return False


def _is_folder(path: str | None) -> bool:
    return path is not None and os.path.isdir(path) and not os.path.islink(path)


class Overlay:
    """The two layers, with the upper one in `root`."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.is_empty = True
        # For a path and all beneath it: the real path to read in its place, or None if there is none.
        self.moved: dict[str, str | None] = {}
        self._resolved_folders: dict[str, str] = {}

    def upper(self, path: str) -> str:
        """Where a changed copy is kept."""
        return self.root + os.path.splitdrive(path)[1]

    def lower(self, path: str) -> str | None:
        """The real path that shows through, if nothing hides it. It need not exist."""
        ancestor = path
        while self.moved:
            if ancestor in self.moved:
                source = self.moved[ancestor]
                return source and source + path[len(ancestor) :]
            if ancestor == (ancestor := os.path.dirname(ancestor)):
                break
        return path

    def locate(self, path: str) -> str:
        """The real path to read. A folder that is in both layers gives its lower one."""
        upper = self.upper(path)
        lower = self.lower(path)
        if lower is None or (_lexists(upper) and not (_is_folder(upper) and _is_folder(lower))):
            return upper
        return lower

    def shown(self, path: str) -> str:
        """A path in the upper layer, as simulated code knows it."""
        return path[len(self.root) :] or os.sep if is_within(path, self.root) else path

    def resolve(self, path: str, *, follow: bool = True, depth: int = 0) -> str:
        """The absolute path, with symbolic links of either layer followed; the last only if `follow`."""
        if depth > _MOST_LINKS:
            raise os_error(errno.ELOOP, path)
        folder, name = os.path.split(
            self.shown(path if os.path.isabs(path) else os.path.join(os.getcwd(), path))
        )
        if not name and folder == os.path.dirname(folder):
            return folder
        if folder not in self._resolved_folders:
            self._resolved_folders[folder] = self.resolve(folder, depth=depth)
        path = os.path.normpath(os.path.join(self._resolved_folders[folder], name))
        if follow and os.path.islink(place := self.locate(path)):
            target = os.readlink(place)
            if target.endswith(path) and os.path.basename(target.removesuffix(path)).startswith(
                SCRATCH_PREFIX
            ):
                self.hide(path)  # it stands for a file of another simulation
            else:
                return self.resolve(os.path.join(os.path.dirname(path), target), depth=depth + 1)
        return path

    def exists(self, path: str) -> bool:
        """In either layer. A broken link exists."""
        return _lexists(self.upper(path)) or _lexists(self.lower(path))

    def names(self, path: str) -> list[str]:
        """What a folder holds in both layers, sorted."""
        place = self.locate(path)
        names = set(os.listdir(place))
        if place != (upper := self.upper(path)):
            names -= {name for name in names if self.moved.get(os.path.join(path, name), name) is None}
            names.update(os.listdir(upper) if _is_folder(upper) else ())
        inside = (os.path.split(each) for each, source in self.moved.items() if source)
        return sorted(names | {name for folder, name in inside if folder == path})

    def prepare(self, path: str, *, parents: bool = False) -> str:
        """Give the place for `path` in the upper layer, with its folder made.

        :raises OSError: if it has no folder in either layer, unless `parents`.
        """
        folder = os.path.dirname(path)
        if not parents and not os.path.isdir(self.locate(folder)):
            raise os_error(errno.ENOTDIR if self.exists(folder) else errno.ENOENT, path)
        self.is_empty = False
        os.makedirs(self.upper(folder), exist_ok=True)
        return self.upper(path)

    def copy_up(self, path: str, *, contents: bool = True) -> str:
        """Give an existing file or folder a place in the upper layer, so that it can be changed."""
        source = self.locate(path)
        mode = os.lstat(source).st_mode
        upper = self.prepare(path)
        if stat.S_ISDIR(mode):
            os.makedirs(upper, exist_ok=True)
        elif source != upper and contents:
            shutil.copy2(source, upper, follow_symlinks=False)
        elif source != upper:
            os.close(os.open(upper, os.O_CREAT, stat.S_IMODE(mode)))
        if not stat.S_ISDIR(mode):
            self.hide(path)  # or the real file would come back if code in C deleted the copy
        return upper

    def remove(self, path: str) -> None:
        """Remove a file, or a folder with all that it holds."""
        upper = self.upper(path)
        if _is_folder(upper):
            shutil.rmtree(upper)
        elif _lexists(upper):
            os.unlink(upper)
        self._take_moves_within(path)
        self.hide(path)

    def hide(self, path: str) -> None:
        """Nothing real shows through at this path any more."""
        self.is_empty = False
        self.moved[path] = None
        self.forget_links()

    def rename(self, source: str, target: str) -> None:
        """Move a file or folder over whatever is at `target`. No real file is copied."""
        place = self.prepare(target)
        lower = self.lower(source)
        self.remove(target)
        if _lexists(self.upper(source)):
            shutil.move(self.upper(source), place)  # the oldest Landlock forbids a rename across folders
        moves = self._take_moves_within(source)
        self.hide(source)
        self.moved |= {target + each[len(source) :]: real for each, real in moves.items()}
        self.moved[target] = lower if _lexists(lower) else None

    def forget_links(self) -> None:
        """Call it when a link may have been made, moved or removed."""
        self._resolved_folders.clear()

    def _take_moves_within(self, folder: str) -> dict[str, str | None]:
        if not _is_folder(self.lower(folder)):
            return {}
        return {path: self.moved.pop(path) for path in list(self.moved) if is_within(path, folder)}
