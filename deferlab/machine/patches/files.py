"""Send the file calls of simulated code to its `Disk`."""

import builtins
import glob
import io
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from types import FrameType
from typing import Any

from deferlab.machine import loop
from deferlab.machine.disk import Disk, TooLargeToCopy, really
from deferlab.machine.isolation.plaindata import REPLACEMENTS
from deferlab.machine.owner import OWNER
from deferlab.machine.patches.file_listing import Entry, Listing
from deferlab.machine.patches.guard import WRITING, block
from deferlab.machine.patches.tools import is_mocked, swapped
from deferlab.machine.usercode import is_user_file
from deferlab.messages import Message

_Call = Callable[..., Any]
_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}
_FLAGS_OF_MODES = {
    "w": os.O_WRONLY | os.O_CREAT | os.O_TRUNC,
    "a": os.O_WRONLY | os.O_CREAT,
    "x": os.O_WRONLY | os.O_CREAT | os.O_EXCL,
    "+": os.O_RDWR,
}
_PATH_KEYWORDS = ("path", "file", "src", "pathname")
# Modules of the standard library that took their own name for ``open`` when they were imported.
_OTHER_NAMES_OF_OPEN = (("tarfile", "bltn_open"), ("bz2", "_builtin_open"))
_PATH_MODULES = {"os", "genericpath", "posixpath", "ntpath", "pathlib", "glob"}

_disks: list[Disk] = []  # the last one is in use
_open_folders: dict[int, tuple[str, os.stat_result]] = {}  # by descriptor


def current_disk() -> Disk | None:
    """The disk that the running code sees; None if it sees the real one."""
    return _disks[-1] if _disks and OWNER.get() else None


@contextmanager
def simulated_files(disk: Disk) -> Iterator[None]:
    """Inside the block ``os``, ``open`` and all that is built on them show `disk` to simulated code."""
    with ExitStack() as stack:
        stack.callback(disk.remove_links)
        stack.callback(_open_folders.clear)
        _disks.append(disk)
        stack.callback(_disks.pop)
        for (module, name), routed in _ROUTED.items():
            if not is_mocked(getattr(module, name)):
                stack.enter_context(swapped(module, name, routed))
        stack.enter_context(swapped(os, "getcwd", _getcwd))
        for module_name, name in _OTHER_NAMES_OF_OPEN:
            if module_name in sys.modules:
                stack.enter_context(swapped(sys.modules[module_name], name, builtins.open))
        if globber := getattr(glob, "_StringGlobber", None):  # in Python 3.13, pathlib's glob goes by these
            for name in "scandir", "lstat":
                if routed_method := REPLACEMENTS.get(id(getattr(globber, name, None))):
                    stack.enter_context(swapped(globber, name, staticmethod(routed_method)))  # type: ignore[arg-type]
        # A NamedTemporaryFile deletes itself with the os.unlink that is the default of an argument.
        for method in vars(vars(tempfile)["_TemporaryFileCloser"]).values():
            if defaults := getattr(method, "__defaults__", None):
                routed_defaults = tuple(REPLACEMENTS.get(id(value), value) for value in defaults)
                stack.enter_context(swapped(method, "__defaults__", routed_defaults))
        yield


def _getcwd(real: Callable[[], str] = os.getcwd) -> str:
    disk = current_disk()
    return disk.layers.shown(real()) if disk else real()


def _full_path(path: Any, folder: int | None) -> str | None:
    """The path that an argument stands for; None for an unknown descriptor, or for what is no path."""
    if isinstance(path, int):
        return _folder_of(path)
    if not isinstance(path, str | bytes | os.PathLike) or not (text := os.fsdecode(path)) or "\0" in text:
        return None
    if folder is None or os.path.isabs(text):
        return text
    base = _folder_of(folder)
    return base and os.path.join(base, text)


def _folder_of(descriptor: int) -> str | None:
    if descriptor in _open_folders:
        path, status = _open_folders[descriptor]
        if os.path.samestat(status, os.fstat(descriptor)):  # the number may have been used again
            return path
    return None


def _read(disk: Disk, real: _Call, path: str, *args: Any, follow: bool = True, **options: Any) -> Any:
    if disk.layers.is_empty:
        return real(path, *args, **options)
    follow = follow and options.get("follow_symlinks", True)
    return real(really(disk.for_reading, path, follow=follow), *args, **options)


def _relabel(disk: Disk, real: _Call, path: str, *args: Any, **options: Any) -> Any:
    if not really(disk.is_real, path, changing=True):
        follow = options.get("follow_symlinks", True)
        path = really(disk.for_relabelling, path, follow=follow, dates=real.__name__ == "utime")
    return real(path, *args, **options)


def _create(disk: Disk, real: _Call, path: str, *args: Any, **options: Any) -> Any:
    return real(_place_for_new(disk, path), *args, **options)


def _place_for_new(disk: Disk, path: str) -> str:
    return path if really(disk.is_real, path, changing=True) else really(disk.for_creating, path)


def place_to_open(disk: Disk, path: str, flags: int) -> str:
    """The real path to open, with these flags of ``os.open``, in place of the one that the code gave."""
    changing = bool(flags & WRITING)
    if really(disk.is_real, path, changing=changing):
        return path
    try:
        return really(disk.for_writing, path, flags) if changing else really(disk.for_reading, path)
    except TooLargeToCopy:
        block(Message("change {target}, which is too large to copy", target=path))


def _open_descriptor(disk: Disk, real: _Call, path: str, flags: int, *args: Any, **options: Any) -> int:
    descriptor: int = real(place_to_open(disk, path, flags), flags, *args, **options)
    if not flags & WRITING:
        _open_folders[descriptor] = (os.path.abspath(path), os.fstat(descriptor))
    return descriptor


def _open_file(disk: Disk, real: _Call, path: str, mode: str = "r", *args: Any, **options: Any) -> Any:
    flags = 0
    for letter in mode if isinstance(mode, str) else ():
        flags |= _FLAGS_OF_MODES.get(letter, 0)
    place: str | int
    if opener := options.get("opener"):  # it calls os.open, which is routed in its turn
        place = disk.layers.root
        options["opener"] = lambda _, flags: opener(path, flags)
    elif flags and path in _STANDARD_STREAMS:
        place = os.dup(_STANDARD_STREAMS[path])
    else:
        place = place_to_open(disk, path, flags)
    file = real(place, mode, *args, **options)
    if place is not path:
        binary: Any = getattr(file, "buffer", file)
        getattr(binary, "raw", binary).name = path
    return file


def _delete(disk: Disk, real: _Call, path: str) -> None:
    if really(disk.is_real, path, changing=True):
        real(path)
    else:
        really(disk.delete, path, folder=real.__name__ == "rmdir")


def _rename(disk: Disk, real: _Call, path: str, dst: Any, *, dst_dir_fd: int | None = None) -> None:
    target = _full_path(dst, dst_dir_fd)
    if target is None or all(really(disk.is_real, each, changing=True) for each in (path, target)):
        real(path, dst, dst_dir_fd=dst_dir_fd)
    else:
        really(disk.rename, path, target)


def _link(disk: Disk, real: _Call, path: str, dst: Any, **options: Any) -> None:
    if not really(disk.is_real, path, changing=True):
        path = really(disk.for_relabelling, path)
    real(path, _place_for_new(disk, os.fsdecode(dst)), **options)


def _symlink(disk: Disk, real: _Call, path: str, dst: Any, *args: Any, **options: Any) -> None:
    real(path, _place_for_new(disk, os.fsdecode(dst)), *args, **options)
    disk.layers.forget_links()


def _listdir(disk: Disk, real: _Call, path: str) -> list[str]:
    if disk.layers.is_empty:
        names: list[str] = real(path)
    else:
        names = really(disk.layers.names, really(disk.layers.resolve, path))
    own = [os.path.basename(folder) for folder in disk.folders]
    return [name for name in names if name not in own]


def _scandir(disk: Disk, real: _Call, path: str) -> Any:
    if disk.layers.is_empty and os.path.abspath(path) != disk.temporary:
        return real(path)
    return Listing(Entry(path, name) for name in _listdir(disk, _REAL_LISTDIR, path))


def _unchanged(disk: Disk, real: _Call, path: str, *args: Any, **options: Any) -> Any:
    return real(path, *args, **options)


def _is_users_call(frame: FrameType | None) -> bool:
    """Libraries look for many files that they do not need, such as their settings."""
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _PATH_MODULES:
        frame = frame.f_back
    # A call that was handed to the loop, as by ``asyncio.to_thread``, has no frame of its sender's.
    return frame is not None and (frame.f_globals is vars(loop) or is_user_file(frame.f_code.co_filename))


def _routed(name: str, real: _Call, simulated: _Call) -> _Call:
    lists = name in ("listdir", "scandir")

    @wraps(real)
    def route(*args: Any, **options: Any) -> Any:
        if not (_disks and (owner := OWNER.get())):
            return real(*args, **options)
        rest = dict(options)
        given: Any = args[0] if args else next((rest.pop(key) for key in _PATH_KEYWORDS if key in rest), None)
        given = "." if lists and given is None else given
        folder = None if name in ("glob", "symlink") else rest.pop("dir_fd", rest.pop("src_dir_fd", None))
        path = _full_path(given, folder)
        # Only os.listdir and its kin give other results for bytes. A descriptor of a file needs no routing.
        if path is None or (isinstance(given, bytes) and (lists or name in ("glob", "readlink"))):
            return real(*args, **options)
        if isinstance(given, int) and not lists:
            return real(*args, **options)
        disk = _disks[-1]
        for listener in disk.before_access:
            listener(name, path)
        found = None
        try:
            found = simulated(disk, real, path, *args[1:], **rest)
            if not lists and (found or found is None):
                owner.looked_for(path, True)
            elif _is_users_call(sys._getframe().f_back):
                owner.looked_for(path, None if lists else False)
            return found
        except TooLargeToCopy:
            block(Message("change {target}, which is too large to copy", target=path))
        except OSError as error:
            if error.filename is not None and not isinstance(given, int) and name != "symlink":
                error.filename = os.fspath(given)
            if isinstance(error, FileNotFoundError) and _is_users_call(sys._getframe().f_back):
                owner.looked_for(path, False)
            raise
        finally:
            for observer in disk.after_access:
                observer(name, path, bool(found))

    REPLACEMENTS[id(real)] = route  # `from os import listdir` may have run long before
    return route


_REAL_LISTDIR = os.listdir
_ROUTED = {
    (module, name): _routed(name, getattr(module, name), simulated)
    for modules, names, simulated in (
        ([os], "stat access chdir statvfs listxattr getxattr", _read),
        ([os], "lstat readlink", partial(_read, follow=False)),
        ([os.path], "exists isfile isdir" * (os.name == "nt"), _read),  # there they bypass os.stat
        ([os], "utime chmod chown truncate setxattr removexattr", _relabel),
        ([os], "mkdir mkfifo", _create),
        ([os], "open", _open_descriptor),
        ([builtins, io], "open", _open_file),
        ([os], "remove unlink rmdir", _delete),
        ([os], "rename replace", _rename),
        ([os], "link", _link),
        ([os], "symlink", _symlink),
        ([os], "scandir", _scandir),
        ([os], "listdir", _listdir),
        ([glob], "glob", _unchanged),  # it is built on the others, and is here only to be observed
    )
    for module in modules
    for name in names.split()
    if hasattr(module, name)
}
