"""Send what simulated code prints or logs to its owner."""

import io
import logging
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TextIO

from deferlab.machine.owner import OWNER
from deferlab.machine.patches.tools import swapped
from deferlab.machine.usercode import Location, is_user_file

_LONGEST_UNFINISHED_LINE = 65_536


class _Stream:
    def __init__(self, real: TextIO, level: str) -> None:
        self._real = real
        self._level = level

    def write(self, text: str) -> int:
        owner = OWNER.get()
        if owner is None:
            return self._real.write(text)
        *lines, rest = (owner.unfinished_line + text).split("\n")
        if len(rest) > _LONGEST_UNFINISHED_LINE:
            lines.append(rest)
            rest = ""
        owner.unfinished_line = rest
        for line in lines:
            owner.log(self._level, line)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    @property
    def buffer(self) -> Any:
        return self._real.buffer if OWNER.get() is None else _Bytes(self)

    def flush(self) -> None:
        if OWNER.get() is None:
            self._real.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


class _Bytes(io.BufferedIOBase):
    def __init__(self, stream: _Stream) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._stream.write(str(data, "utf-8", "replace"))
        return len(data)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if owner := OWNER.get():
            try:
                text = self.format(record)
            except (TypeError, ValueError, KeyError):  # a bad log call must not fail the task
                text = f"{record.msg} {record.args}"
            owner.log(record.levelname, text)


def _not_simulated(record: logging.LogRecord) -> bool:
    return OWNER.get() is None


def _format_warning(
    real: Callable[..., str],
    message: object,
    category: type,
    file: str,
    line: int,
    *rest: Any,
    **options: Any,
) -> str:
    """Name the file without its folder, so that a log is the same on every machine."""
    if OWNER.get() is None:
        return real(message, category, file, line, *rest, **options)
    where = f"{Location(file, line)}: " if is_user_file(file) else ""
    return f"{where}{category.__name__}: {message}\n"


def _show_warning(real: Callable[..., None], *warning: Any, **options: Any) -> None:
    """A library may have redirected warnings to its own log, as importing real Airflow does."""
    if OWNER.get() is None:
        real(*warning, **options)
    else:
        sys.stderr.write(warnings.formatwarning(*warning[:4]))


@contextmanager
def captured_output() -> Iterator[None]:
    """Route standard output, standard error, logging and warnings by who is running."""
    root = logging.getLogger()
    handler = _Handler()
    level = root.level
    others = list(root.handlers)
    root.setLevel(logging.INFO)
    root.addHandler(handler)
    for other in others:
        other.addFilter(_not_simulated)
    try:
        with (
            swapped(sys, "stdout", _Stream(sys.stdout, "STDOUT")),
            swapped(sys, "stderr", _Stream(sys.stderr, "STDERR")),
            swapped(warnings, "formatwarning", partial(_format_warning, warnings.formatwarning)),
            swapped(warnings, "showwarning", partial(_show_warning, warnings.showwarning)),
        ):
            yield
    finally:
        for other in others:
            other.removeFilter(_not_simulated)
        root.removeHandler(handler)
        root.setLevel(level)
