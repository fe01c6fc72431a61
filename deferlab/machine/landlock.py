"""Have Linux itself refuse one thread's writes and connections, which also stops code written in C.

Landlock needs no privilege. It binds the calling thread and those that it starts, for good.
"""

import ctypes
import os
import struct
import sys
from contextlib import suppress
from functools import cache
from typing import Any

_CREATE_RULESET = 444  # these three have the same numbers on every architecture
_ADD_RULE = 445
_RESTRICT_SELF = 446
_ASK_VERSION = 1
_PATH_BENEATH = 1
_SET_NO_NEW_PRIVS = 38

_EXECUTE = 1 << 0
_WRITE_FILE = 1 << 1
_REMOVE_OR_MAKE = 0b1_1111_1111 << 4
_MAKE_LINK = 1 << 12
# What is denied, by the version of Landlock that can first deny it: on files, on the network, and scopes.
_DENIED = {
    1: (_EXECUTE | _WRITE_FILE | _REMOVE_OR_MAKE, 0, 0),
    2: (1 << 13, 0, 0),  # move a file to another folder
    3: (1 << 14, 0, 0),  # truncate
    4: (0, 1 << 1, 0),  # connect by TCP
    6: (0, 0, 1 << 0),  # connect to an abstract Unix socket
    9: (1 << 16, 0, 0),  # connect to a Unix socket by its path
    10: (0, 1 << 3, 0),  # connect or send by UDP
}


@cache
def _libc() -> Any:
    return ctypes.CDLL(None, use_errno=True)


def _system_call(*args: int | bytes | None) -> int:
    result: int = _libc().syscall(*(ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args))
    if result < 0:
        raise OSError(ctypes.get_errno(), "Landlock")
    return result


def version() -> int:
    """The system's version of Landlock; 0 if it has none, or has it turned off."""
    with suppress(OSError):
        return _system_call(_CREATE_RULESET, None, 0, _ASK_VERSION) if sys.platform == "linux" else 0
    return 0


def confine(writable: list[str], links_in: str) -> None:
    """Let this thread write only beneath `writable` and to devices, and make links beneath `links_in`."""
    available = version()
    known = [denied for since, denied in _DENIED.items() if since <= available]
    on_files, on_network, scopes = map(sum, zip(*known, strict=True))
    attributes = struct.pack("QQQ", on_files, on_network, scopes)
    ruleset = _system_call(_CREATE_RULESET, attributes, len(attributes), 0)
    try:
        for folder in (*writable, "/dev/shm"):  # the second holds the locks of multiprocessing
            _allow(ruleset, folder, on_files)
        _allow(ruleset, "/dev", _WRITE_FILE)
        _allow(ruleset, links_in, _MAKE_LINK)
        _libc().prctl(_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        _system_call(_RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _allow(ruleset: int, folder: str, access: int) -> None:
    with suppress(FileNotFoundError):
        descriptor = os.open(folder, os.O_PATH)
        try:
            _system_call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", access, descriptor), 0)
        finally:
            os.close(descriptor)
