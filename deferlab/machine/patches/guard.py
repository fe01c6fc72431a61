"""Keep simulated code away from real services and files. It stops accidents, not attacks.

Ordinary file calls never get this far: `files` sends them to the simulated disk. The guard refuses what is
left, by Python's audit events. `libraries` and `landlock` deal with what is done in C.
"""

import os
import socket
import stat
import sys
import threading
import traceback
from _thread import allocate_lock
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from importlib import import_module
from itertools import islice
from queue import SimpleQueue
from typing import Any, NoReturn

from deferlab.machine import notes
from deferlab.machine.backend import watching
from deferlab.machine.clock import current_process
from deferlab.machine.disk import really
from deferlab.machine.overlay import is_within
from deferlab.machine.owner import OWNER, Note
from deferlab.machine.patches.tools import swapped
from deferlab.messages import Message

WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC | os.O_CREAT
_LONGEST_ERRAND_SECONDS = 3

# For each event, the position of its address.
_CONNECTS = {
    **dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg"), 1),
    **{f"socket.get{name}": 0 for name in ("addrinfo", "nameinfo", "hostbyname", "hostbyaddr")},
}
_STARTS = {"subprocess.Popen", "_posixsubprocess.fork_exec", "_winapi.CreateProcess"} | {
    f"os.{name}" for name in ("system", "exec", "spawn", "posix_spawn", "fork", "forkpty", "startfile")
}
_SIGNALS = {"os.kill", "os.killpg"}
# For each event, the positions of the paths that it changes.
_CHANGES = {
    **dict.fromkeys(("open", "sqlite3.connect"), (0,)),
    **{f"os.{name}": (0,) for name in ("remove", "rmdir", "mkdir", "truncate", "chmod", "chown", "utime")},
    **dict.fromkeys(("os.setxattr", "os.removexattr"), (0,)),
    **dict.fromkeys(("os.rename", "os.link"), (0, 1)),
    "os.symlink": (1,),
}
_THREADS = {"_thread.start_new_thread", "_thread.start_joinable_thread"}
_WATCHED = {*_CONNECTS, *_STARTS, *_SIGNALS, *_THREADS, *_CHANGES}
# Not every version of Python raises an event for these. The second is how multiprocessing spawns.
_UNAUDITED = (("_thread", "start_new_thread"), ("_posixsubprocess", "fork_exec"))


class IOBlocked(notes.Unscripted):
    """Real I/O was attempted. Like Airflow's timeout, it passes through ``except Exception``."""

    @property
    def what(self) -> object:
        """The act that was stopped."""
        return self.args[0].values["act"]


class Guard:
    """What guarded code may still change.

    :param writable: the scratch folders of its simulation.
    :param is_confined: whether the system, too, keeps it to those.
    """

    def __init__(self, writable: list[str], *, is_confined: bool) -> None:
        self.writable = writable
        self.is_confined = is_confined
        self.cleanup = ExitStack()  # it is closed after the simulation, on the caller's thread
        self._errands: SimpleQueue[tuple[Callable[[], object], threading.Lock]] = SimpleQueue()

    def call_unconfined(self, work: Callable[[], object]) -> None:
        """Have a thread outside the simulation do `work`, and wait for it. Its errors are ignored."""
        done = allocate_lock()
        done.acquire()
        self._errands.put((work, done))
        if current_guard() is None:
            self.do_errands()
        done.acquire(timeout=_LONGEST_ERRAND_SECONDS)

    def do_errands(self) -> None:
        """Call it often, from outside the simulation."""
        while not self._errands.empty():
            work, done = self._errands.get()
            with suppress(Exception):
                work()
            done.release()

    def allows(self, path: Any) -> bool:
        """Whether changing this real path harms nothing."""
        resolved = really(os.path.realpath, os.fsdecode(path))
        return any(is_within(resolved, folder) for folder in self.writable)


class _ThisThread(watching.PerThread):
    guard: Guard | None = None


_this_thread = _ThisThread()
# For the real threads that simulated code starts or borrows. `process_calls` sets it.
THREAD_GUARD: ContextVar[Guard | None] = ContextVar("guard", default=None)


def current_guard() -> Guard | None:
    """None outside a simulation, and where real I/O is allowed."""
    return _this_thread.guard or THREAD_GUARD.get()


def guard_this_thread(guard: Guard) -> None:
    """Guard the calling thread for as long as it lives, even if that is longer than its simulation."""
    _install_hook()
    _this_thread.guard = guard


def block(act: Message, where: object = None) -> NoReturn:
    """Raise `IOBlocked` for an `act` such as "start a process". The task fails even if it catches that."""
    process = current_process()
    owner = OWNER.get() or (process.owner if process else None)
    error = IOBlocked(
        Message(
            "{where}: this code tried to {act}. A simulation repeats such a call thousands of times"
            " a second, so real I/O is off. To allow it, pass --allow-io (allow_io=True in Python).",
            where=where or notes.here() or (owner and owner.location) or "?",
            act=act,
        )
    )
    if owner:
        owner.refuse(error)
    raise error


def note_on(error: BaseException) -> Note | None:
    """A note for an error that may be the system's refusal of a write or a connection made in C."""
    if not current_guard() or "Permission denied" not in str(error):
        return None
    message = Message(
        "This error may be deferlab's doing: it denies libraries written in C real writes and connections."
        " To allow them, pass --allow-io (allow_io=True in Python)."
    )
    return Note("assumed", "io-denied", message)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _WATCHED and (guard := current_guard()) and (act := _forbidden_act(guard, event, args)):
        block(act)


def _forbidden_act(guard: Guard, event: str, args: tuple[Any, ...]) -> Message | None:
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
        by_threading = isinstance(getattr(args[0], "__self__", None), threading.Thread)
        return None if by_threading else Message("start a thread without the threading module")
    if (event == "open" and not args[2] & WRITING) or (event == "os.symlink" and _is_disks_link(guard, args)):
        return None
    for position in _CHANGES[event]:
        if not _is_harmless(guard, event, args[position]):
            return Message("delete or overwrite {target}", target=os.fsdecode(args[position]))
    return None


def _is_disks_link(guard: Guard, args: tuple[Any, ...]) -> bool:
    return not OWNER.get() and guard.allows(args[0])


def _is_harmless(guard: Guard, event: str, path: Any) -> bool:
    if isinstance(path, int):
        return True
    text = os.fsdecode(path)
    if event == "sqlite3.connect":
        return _called_by("connect_to_sqlite") or text in ("", ":memory:")
    if not OWNER.get() and not os.path.isabs(text) and _called_by("rmtree"):
        return True  # the disk is emptying a folder of its own, by descriptor
    if event in ("os.remove", "os.rename"):  # these act on a link, not on where it leads
        return guard.allows(os.path.dirname(text) or os.curdir)
    return guard.allows(text) or (event == "open" and really(_is_device, text))


def _is_device(path: str) -> bool:
    return os.path.exists(path) and stat.S_ISCHR(os.stat(path).st_mode)


def _called_by(function: str) -> bool:
    frames = islice(traceback.walk_stack(sys._getframe()), 10)
    return any(function in frame.f_code.co_name for frame, _ in frames)


@cache
def _install_hook() -> None:
    """For good, as an audit hook must be. It does nothing for code that is not guarded."""
    sys.addaudithook(_audit)


def _audited(event: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Any:
        _audit(event, args[:1])
        return function(*args, **options)

    return call


def _sending(real: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(real)
    def send(connection: socket.socket, *args: Any) -> Any:
        if current_guard() and OWNER.get() and not _called_by("_write_to_self"):
            peer = None
            with suppress(OSError):
                peer = connection.getpeername()
            if peer:  # the two ends of a socketpair have no address
                block(
                    Message(
                        "use a connection or file that was opened before the simulation ({target})",
                        target=peer,
                    )
                )
        return real(connection, *args)

    return send


@contextmanager
def unaudited_calls_guarded() -> Iterator[None]:
    """Guard the calls that raise no audit event, such as sending on a connection that is already open."""
    with ExitStack() as stack:
        for module_name, name in _UNAUDITED:
            with suppress(ImportError):
                module = import_module(module_name)
                stack.enter_context(
                    swapped(module, name, _audited(f"{module_name}.{name}", vars(module)[name]))
                )
        for kind in filter(None, (socket.socket, getattr(sys.modules.get("ssl"), "SSLSocket", None))):
            for name in ("send", "sendall"):
                stack.enter_context(swapped(kind, name, _sending(getattr(kind, name))))
        yield
