"""Tell whether a library's object, which no process gets a copy of, has changed."""

import hashlib
import io
import pickle
from types import SimpleNamespace
from typing import Any

from deferlab.machine.isolation.plaindata import ATOMS, CONSTANTS, Shared, can_be_rebuilt


class _Reader(pickle.Pickler):
    """Writes an object that pickle cannot as its id, or a file as its position."""

    def persistent_id(self, value: Any) -> Any:
        if type(value) in ATOMS:
            return None
        if isinstance(value, (*CONSTANTS, Shared)):
            return str(value) if type(value).__module__ == "datetime" else id(value)
        if can_be_rebuilt(value):
            return None
        if isinstance(value, io.IOBase) and not value.closed and value.readable() and value.seekable():
            return value.tell()
        return id(value)


def fingerprint(value: object) -> bytes | None:
    """A hash of the object's state; None if that cannot be read."""
    digest = hashlib.blake2b()
    try:
        _Reader(SimpleNamespace(write=digest.update), pickle.HIGHEST_PROTOCOL).dump(value)
    except Exception:
        return None
    return digest.digest()
