"""Keep simulated code away from real services and files. It stops accidents, not attacks."""

import os
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context
from functools import cache
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

from deferlab.machine.clock import this_thread
from deferlab.machine.owner import OWNER, Note, Owner
from deferlab.machine.rollback import Rollback
from deferlab.machine.usercode import innermost
from deferlab.messages import Message

# For each event, the position of its address.
_CONNECTS = {
    **dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg"), 1),
    **{f"socket.get{name}": 0 for name in ("addrinfo", "nameinfo", "hostbyname", "hostbyaddr")},
}
_STARTS = {"subprocess.Popen", "_posixsubprocess.fork_exec", "_winapi.CreateProcess"} | {
    f"os.{name}" for name in ("system", "exec", "spawn", "posix_spawn", "fork", "forkpty", "startfile")
}
_SIGNALS = {"os.kill", "os.killpg"}
# For each event, the positions of the paths that it may destroy, and of their folders' descriptors.
_DESTROYS: dict[str, list[tuple[int, int | None]]] = {
    "open": [(0, None)],
    "os.remove": [(0, 1)],
    "os.rmdir": [(0, 1)],
    "os.rename": [(0, 2), (1, 3)],
    "os.truncate": [(0, None)],
    "shutil.rmtree": [(0, 1)],
    "sqlite3.connect": [(0, None)],
}
_CREATES = {"os.mkdir": 0, "os.symlink": 1, "os.link": 1}
_DELETES = {"os.remove", "os.rmdir", "os.rename", "shutil.rmtree"}
_RELABELS = {"os.chmod", "os.chown", "os.utime"}
_THREADS = {"_thread.start_new_thread", "_thread.start_joinable_thread"}
_WATCHED = {*_CONNECTS, *_STARTS, *_SIGNALS, *_THREADS, *_DESTROYS, *_RELABELS, *_CREATES}
# Not every version of Python raises an event for these. The last is how multiprocessing spawns.
_UNAUDITED = (
    ("threading", "_start_new_thread", "_thread.start_new_thread"),
    ("threading", "_start_joinable_thread", "_thread.start_joinable_thread"),
    ("_thread", "start_new_thread", "_thread.start_new_thread"),
    ("_posixsubprocess", "fork_exec", "_posixsubprocess.fork_exec"),
)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
_MARK = "deferlab_guard"  # on a thread: its guard, and whom it was started for

# What simulated code has made, with its time of change: unless that has moved, it may be changed again.
_made_earlier: dict[Path, int] = {}
_active: "list[Guard]" = []


class IOBlocked(BaseException):
    """Real I/O was attempted. Like Airflow's timeout, it passes through ``except Exception``."""


class Guard:
    """Watches one thread, and the threads which that one starts."""

    def __init__(self, rollback: Rollback | None) -> None:
        self._rollback = rollback
        self._clock = this_thread.clock
        self._temporary = Path(tempfile.gettempdir()).resolve()
        self._made: set[Path] = set()

    def inspect(self, event: str, args: tuple[Any, ...], starter: Owner | None) -> None:
        """Raise `IOBlocked` if this audit event is real I/O. `starter` owns the thread that raised it."""
        process = self._clock.process if self._clock else None
        owner = OWNER.get() or starter or (process.owner if process else None)
        if event in _THREADS and isinstance(thread := getattr(args[0], "__self__", None), threading.Thread):
            vars(thread)[_MARK] = (self, owner)
        # An empty context sees the real disk, whatever the simulated one hides.
        elif act := Context().run(self._judge, event, args, owner):
            error = IOBlocked(
                Message(
                    "{where}: this code tried to {act}. A simulation repeats such a call thousands of times"
                    " a second, so real I/O is off. To allow it, pass --allow-io (allow_io=True in Python).",
                    where=innermost(sys._getframe()) or "?",
                    act=act,
                )
            )
            if owner:
                owner.refuse(error)
            raise error

    def _judge(self, event: str, args: tuple[Any, ...], owner: Owner | None) -> Message | None:
        if event in _CONNECTS:
            target = args[_CONNECTS[event]]
            # On Windows an event loop's own pair of sockets is made by connecting.
            if target is None or _called_by("socketpair"):
                return None
            return Message("open a network connection to {target}", target=target)
        if event in _STARTS:
            return Message("start a process ({target})", target=args[0] if args else event)
        if event in _SIGNALS:
            return Message("send a signal to a process") if args[1] else None
        if event in _THREADS:
            return Message("start a thread without the threading module")
        if event in _RELABELS:
            if not isinstance(args[0], int) and self._destroys(path := Path(os.fsdecode(args[0])).resolve()):
                return Message("change the permissions or dates of {target}", target=path)
        elif event in _CREATES:
            if not os.path.lexists(new := args[_CREATES[event]]):
                self._destroys(path := Path(os.fsdecode(new)).resolve())  # it is now the simulation's own
                self._journal(event, path, owner)
        elif event != "open" or args[2] & _WRITING:
            for position, folder in _DESTROYS[event]:
                if act := self._judge_path(event, args, position, folder, owner):
                    return act
        return None

    def _judge_path(
        self, event: str, args: tuple[Any, ...], position: int, folder: int | None, owner: Owner | None
    ) -> Message | None:
        if isinstance(args[position], int):
            return None
        path = Path(os.fsdecode(args[position]))
        if event == "sqlite3.connect":
            path = Path(str(path).removeprefix("file:").partition("?")[0] or ":memory:")
        if folder is not None and args[folder] not in (None, -1) and not path.is_absolute():
            harmful = not _called_by("rmtree")  # it goes on by descriptor, once it has been judged
        else:
            path = path.resolve() if folder is None else path.parent.resolve() / path.name
            path = Path(os.path.normpath(path))
            if event == "open" and path.is_dir():  # how TemporaryFile asks for a file with no name
                return None
            if not (harmful := self._destroys(path)):
                self._journal(event, path, owner, is_target=position > 0)
        return Message("delete or overwrite {target}", target=path) if harmful else None

    def _destroys(self, path: Path) -> bool:
        if self._temporary in path.parents or path in self._made or "__pycache__" in path.parts:
            return False
        if os.path.lexists(path) and (path not in _made_earlier or _made_earlier[path] != _changed_at(path)):
            return not path.is_char_device()
        self._made.add(path)
        return False

    def _journal(self, event: str, path: Path, owner: Owner | None, is_target: bool = False) -> None:
        rollback = self._rollback
        if not rollback or "__pycache__" in path.parts or path.is_char_device():
            return
        if event in _DELETES:
            rollback.deleting(path)
            if is_target:  # of a rename, which puts something else there
                rollback.creating(path)
        elif not os.path.lexists(path):
            rollback.creating(path)
        elif owner and rollback.is_older(path):
            message = Message(
                "This task opens the existing file {path} for writing. What it writes stays, so later trials"
                " may go differently.",
                path=path.name,
            )
            owner.add_note(Note("warning", "file-changed", message))

    def close(self) -> None:
        """Undo a trial's files, and remember which files the simulation made."""
        rollback = self._rollback
        self._rollback = None
        if rollback:
            rollback.undo()
        for path in self._made:
            with suppress(OSError):
                _made_earlier[path] = _changed_at(path)


def _called_by(function: str) -> bool:
    frames = islice(traceback.walk_stack(sys._getframe()), 10)
    return any(function in frame.f_code.co_name for frame, _ in frames)


def _changed_at(path: Path) -> int:
    """For a folder, the latest change of anything in it."""
    return max(each.lstat().st_ctime_ns for each in (path, *path.rglob("*")))


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _WATCHED and (mark := vars(thread := threading.current_thread()).get(_MARK)):
        guard, starter = mark
        # A pool's thread works for whoever is waiting for it now, not for the one who started it.
        if _active and getattr(vars(thread).get("_target"), "__module__", "") == "concurrent.futures.thread":
            guard = _active[-1]
            starter = None
        guard.inspect(event, args, starter)


def _audited(event: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Any:
        _audit(event, args[:1])
        return function(*args, **options)

    return call


@cache
def _install() -> None:
    """For good, as an audit hook must be. It does nothing on a thread that is not guarded."""
    sys.addaudithook(_audit)
    for module, name, event in _UNAUDITED:
        with suppress(ImportError, KeyError):
            names = vars(import_module(module))
            names[name] = _audited(event, names[name])


@contextmanager
def guarded(*, undo: bool = False) -> Iterator[Guard]:
    """Guard this thread inside the block. With `undo`, new and deleted files are undone afterwards."""
    _install()
    guard = Guard(Rollback() if undo else None)
    attributes = vars(threading.current_thread())
    before = attributes.get(_MARK)
    attributes[_MARK] = (guard, None)
    _active.append(guard)
    try:
        yield guard
    finally:
        _active.remove(guard)
        attributes[_MARK] = before
        guard.close()
