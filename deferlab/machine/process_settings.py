"""The settings that belong to the whole Python process, and that a DAG file or a task may change."""

import gc
import locale
import logging
import os
import socket
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from deferlab.machine.clock import own_copy
from deferlab.machine.isolation.memory import Memory
from deferlab.machine.isolation.plaindata import is_users


def _umask() -> int:
    mask = os.umask(0o022)  # it can be read only by setting it
    os.umask(mask)
    return mask


def _set_warning_filters(filters: list[Any]) -> None:
    warnings.resetwarnings()  # which also tells Python that they have changed
    warnings.filters[:] = filters  # type: ignore[index]


def _attribute(holder: object, name: str) -> tuple[Callable[[], Any], Callable[[Any], object]]:
    return lambda: getattr(holder, name), lambda value: setattr(holder, name, value)


# How to read and how to write each.
_SIMPLE: dict[str, tuple[Callable[[], Any], Callable[[Any], object]]] = {
    "path": (lambda: list(sys.path), lambda path: sys.path.__setitem__(slice(None), path)),
    "folder": (os.getcwd, os.chdir),
    "umask": (_umask, os.umask),
    "socket timeout": (socket.getdefaulttimeout, socket.setdefaulttimeout),
    "recursion limit": (sys.getrecursionlimit, sys.setrecursionlimit),
    "switch interval": (sys.getswitchinterval, sys.setswitchinterval),
    "integer digits": (sys.get_int_max_str_digits, sys.set_int_max_str_digits),
    "garbage collection": (gc.isenabled, lambda on: gc.enable() if on else gc.disable()),
    "locale": (lambda: locale.setlocale(locale.LC_ALL), lambda name: locale.setlocale(locale.LC_ALL, name)),
    "warning filters": (lambda: list(warnings.filters), _set_warning_filters),
    "warning display": _attribute(warnings, "showwarning"),
    "exception hook": _attribute(sys, "excepthook"),
    "disabled logging": (lambda: logging.root.manager.disable, logging.disable),
    "logger class": (logging.getLoggerClass, logging.setLoggerClass),
    "log record class": (logging.getLogRecordFactory, logging.setLogRecordFactory),
}


class _LoggerSettings(NamedTuple):
    level: int = logging.NOTSET
    disabled: bool = False
    propagate: bool = True
    handlers: tuple[logging.Handler, ...] = ()
    filters: tuple[Any, ...] = ()


@dataclass(frozen=True)
class ProcessSettings:
    """All the settings as they stand, or only those that something changed."""

    simple: dict[str, Any] = field(default_factory=dict)
    environment: dict[str, str | None] = field(default_factory=dict)  # None: the variable is unset
    loggers: dict[str, _LoggerSettings] = field(default_factory=dict)

    @classmethod
    def read(cls) -> "ProcessSettings":
        """All of them, now."""
        simple = {}
        for name, (read, _) in _SIMPLE.items():
            with suppress(OSError):  # the working folder may have been deleted
                simple[name] = read()
        loggers = {
            name: _LoggerSettings(
                each.level, each.disabled, each.propagate, (*each.handlers,), (*each.filters,)
            )
            for name, each in [("root", logging.root), *logging.root.manager.loggerDict.items()]
            if isinstance(each, logging.Logger)
        }
        return cls(simple, dict(os.environ), loggers)

    @classmethod
    def combined(cls, changes: Iterable["ProcessSettings"]) -> "ProcessSettings":
        """The changes of several files together. The later one wins, except that import paths add up."""
        total = cls()
        for each in changes:
            paths = [*total.simple.get("path", ()), *each.simple.get("path", ())]
            total.simple.update(each.simple, **({"path": [*dict.fromkeys(paths)]} if paths else {}))
            total.environment.update(each.environment)
            total.loggers.update(each.loggers)
        return total

    def changes_from(self, before: "ProcessSettings") -> "ProcessSettings":
        """What to apply to get from `before` to these."""
        default = _LoggerSettings()
        return ProcessSettings(
            {name: value for name, value in self.simple.items() if before.simple.get(name) != value},
            {
                name: self.environment.get(name)
                for name, _ in self.environment.items() ^ before.environment.items()
            },
            {
                name: self.loggers.get(name, default)
                for name in self.loggers.keys() | before.loggers.keys()
                if self.loggers.get(name, default) != before.loggers.get(name, default)
            },
        )

    def apply(self) -> None:
        """Put these settings in force."""
        for name, value in self.simple.items():
            with suppress(OSError):
                _SIMPLE[name][1](value)
        for name, text in self.environment.items():
            if text is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = text
        for name, settings in self.loggers.items():
            logger = logging.getLogger(name)
            logger.setLevel(settings.level)
            logger.disabled = settings.disabled
            logger.propagate = settings.propagate
            logger.handlers = list(settings.handlers)
            logger.filters = list(settings.filters)

    def give_environment(self, memory: Memory) -> None:
        """Let a process that has not started see the present environment with these changes."""
        environ: Any = os.environ  # a test holds that it keeps its variables in `_data`
        data = dict(environ._data)
        for name, text in self.environment.items():
            data.pop(environ.encodekey(name), None)
            if text is not None:
                data[environ.encodekey(name)] = environ.encodevalue(text)
        memory.add((id(environ), "_data"), (environ, "_data"), data)


def set_own_variables(variables: Mapping[str, str]) -> None:
    """Set environment variables for the running simulated process alone."""
    environ: Any = os.environ
    own_copy(environ, "_data")
    environ._data.update(
        {environ.encodekey(name): environ.encodevalue(text) for name, text in variables.items()}
    )


@contextmanager
def settings_restored() -> Iterator[ProcessSettings]:
    """Undo the block's changes to the settings. What this gives then holds those changes."""
    before = ProcessSettings.read()
    modules = set(sys.modules)
    changes = ProcessSettings()
    try:
        yield changes
    finally:
        after = ProcessSettings.read()
        made = after.changes_from(before)
        changes.simple.update(made.simple)
        changes.environment.update(made.environment)
        changes.loggers.update(made.loggers)
        undo = before.changes_from(after)
        for name in undo.loggers.keys() - before.loggers.keys():
            package = name.partition(".")[0]
            if package in sys.modules and package not in modules and not is_users(sys.modules[package]):
                # A library that stays imported keeps the handlers that it gave itself.
                undo.loggers[name] = after.loggers[name]._replace(level=logging.NOTSET, disabled=False)
        undo.apply()
