"""Tell the user's code from libraries, and point at their line."""

import linecache
import os
import re
import sysconfig
import traceback
from collections.abc import Iterable
from functools import lru_cache
from pathlib import PurePath
from types import FrameType
from typing import NamedTuple

import deferlab

LESSON_CODE = "<lesson"  # begins the file name of a lesson's checks and predictions
_LIBRARY_ROOTS = (
    LESSON_CODE,
    "<frozen",
    "<template>",
    os.path.dirname(deferlab.__file__) + os.sep,
    os.path.dirname(traceback.__file__) + os.sep,  # the standard library
    os.path.dirname(os.__file__) + os.sep,  # its frozen modules, which Pyodide places elsewhere
    sysconfig.get_path("scripts") + os.sep,
)
_CELL_MARKS = ("ipykernel_", "<ipython-input", "<cell")
_given_by_user: set[str] = set()


class Location(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int

    @property
    def in_cell(self) -> bool:
        """Whether it is in a notebook's cell, not in a file."""
        return any(mark in self.file for mark in _CELL_MARKS)

    @property
    def source(self) -> str:
        """The line's text, without its indent."""
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        # A cell's file name holds a process id, which must not reach a saved output.
        return f"{'<cell>' if self.in_cell else PurePath(self.file).name}:{self.line}"


class Failure(NamedTuple):
    """An exception as the record keeps it: the name of its class, its text, and where it was raised."""

    name: str
    message: str
    traceback: tuple[Location, ...]  # the user's lines only, outermost first


def mark_as_users(file: str) -> None:
    """A file that the user gave counts as theirs, even among the installed libraries."""
    _given_by_user.add(file)
    is_user_file.cache_clear()


@lru_cache(maxsize=4096)
def is_user_file(file: str) -> bool:
    """Whether the file is the user's own, and not of Python, of an installed library or of deferlab."""
    installed = file.startswith(_LIBRARY_ROOTS) or "site-packages" in file or "dist-packages" in file
    is_compiled = file.endswith((".pyx", ".pxi"))  # Cython gives such lines a path that is not theirs here
    return not (installed or is_compiled) or file in _given_by_user


def asks_outright(frame: FrameType) -> bool:
    """For ``__getattr__``: whether the user's code wants the attribute, and is not just probing for it."""
    return is_user_file(frame.f_code.co_filename) and {"getattr", "hasattr"}.isdisjoint(frame.f_code.co_names)


def _user_locations(frames: Iterable[tuple[FrameType, int]]) -> list[Location]:
    return [
        Location(frame.f_code.co_filename, line)
        for frame, line in frames
        if is_user_file(frame.f_code.co_filename)
    ]


def innermost(frame: FrameType | None) -> Location | None:
    """The user's line nearest to `frame` on its stack."""
    while frame and not is_user_file(frame.f_code.co_filename):
        frame = frame.f_back
    return (
        Location(frame.f_code.co_filename, frame.f_lineno or frame.f_code.co_firstlineno) if frame else None
    )


def is_importing_library(frame: FrameType | None) -> bool:
    """Whether `frame` belongs to an import, with no line of the user's between the two."""
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        if is_user_file(frame.f_code.co_filename):
            return False
        frame = frame.f_back
    return frame is not None


def raised_through(error: BaseException) -> list[Location]:
    """The user's lines in a traceback, outermost first."""
    lines = _user_locations(traceback.walk_tb(error.__traceback__))
    if isinstance(error, SyntaxError) and error.filename and error.lineno and is_user_file(error.filename):
        lines.append(Location(error.filename, error.lineno))
    return lines


def suspended_at(waiter: object) -> Location | None:
    """The user's line at which an async generator or coroutine is waiting."""
    frames = []
    while frame := getattr(waiter, "ag_frame", None) or getattr(waiter, "cr_frame", None):
        frames.append((frame, frame.f_lineno))
        waiter = getattr(waiter, "ag_await", None) or getattr(waiter, "cr_await", None)
    return next(reversed(_user_locations(frames)), None)


def without_addresses(text: str) -> str:
    """The memory address in a default ``repr`` would make two runs of one input differ."""
    return re.sub(r" at 0x[0-9a-fA-F]+>", ">", text) if " at 0x" in text else text
