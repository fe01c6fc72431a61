"""Undo a trial's new and deleted files, so that the next trial of the same DAG starts alike.

It never writes into a file: another program may be using it. A deleted one is kept by a hard link.
"""

import os
import shutil
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path
from uuid import uuid4


class Rollback:
    """Call each method before the act that it names."""

    def __init__(self) -> None:
        self._journal: list[tuple[Path, Path | None]] = []  # with where it is kept; None for a new one
        self._backup_dir = Path(tempfile.gettempdir()).resolve() / f"deferlab-{uuid4().hex}"
        self._new = {self._backup_dir}
        self._deleted: set[Path] = set()
        self._numbers = count()
        self._complete = True

    def is_older(self, path: Path) -> bool:
        """Whether it was there before the trial."""
        return self._new.isdisjoint((path, *path.parents)) and os.path.lexists(path)

    def creating(self, path: Path) -> None:
        """Remember to remove it."""
        if self._new.isdisjoint((path, *path.parents)):
            self._new.add(path)
            self._journal.append((path, None))

    def deleting(self, path: Path) -> None:
        """Keep it, to put it back."""
        if path not in self._deleted and self.is_older(path):  # rmtree ends by deleting the empty folder
            self._deleted.add(path)
            kept = self._backup_dir / str(next(self._numbers))
            try:
                self._backup_dir.mkdir(mode=0o700, exist_ok=True)
                if _is_folder(path):
                    shutil.copytree(path, kept, symlinks=True, copy_function=os.link)
                else:
                    os.link(path, kept, follow_symlinks=False)
                self._journal.append((path, kept))
            except (OSError, NotImplementedError):
                self._complete = False  # it may have been moved, and then a new path holds the only copy

    def undo(self) -> None:
        """Remove what was made and put back what was deleted, latest first."""
        for path, kept in reversed(self._journal) if self._complete else ():
            with suppress(OSError):
                if kept is None:
                    (shutil.rmtree if _is_folder(path) else os.unlink)(path)
                elif not os.path.lexists(path):
                    kept.rename(path)
        shutil.rmtree(self._backup_dir, ignore_errors=True)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
