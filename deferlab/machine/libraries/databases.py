"""SQLite and DuckDB work on a copy of their file, and connections that are already open are found."""

import gc
import io
import logging
import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from importlib import import_module
from importlib.util import find_spec
from types import FrameType, FunctionType, ModuleType
from typing import Any
from urllib.parse import quote, unquote

from deferlab.machine.disk import really
from deferlab.machine.isolation.memory import Memory
from deferlab.machine.isolation.plaindata import Shared
from deferlab.machine.patches.files import current_disk, place_to_open
from deferlab.machine.patches.guard import Guard, IOBlocked, block, current_guard
from deferlab.messages import Message

_SQLITE_DENY = 1
_SQLITE_ATTACH = 24  # VACUUM INTO asks for it too
_MOST_OBJECTS_SEARCHED = 5000
# The classes of drivers through which a request can be sent. A cursor does not always show its connection.
_NETWORK_HANDLE = re.compile(
    r"_?(psycopg2?|MySQLdb|mariadb|mysql|pyodbc|pymssql|cx_Oracle|oracledb|ibm_db|grpc|pycurl|cimpl)\b.*"
    r"(connection|cursor|channel|callable|curl|producer|consumer)",
    re.IGNORECASE,
)


def _simulated_database(path: str, log_suffix: str, *, read_only: bool) -> str:
    """The real path to open. A write-ahead log goes with its database, and even reading one writes."""
    disk = current_disk()
    if disk is None:
        return path
    if read_only and not _has_log(path):
        return place_to_open(disk, path, os.O_RDONLY)
    hid_changes = disk.hides_changes_from_c
    if os.path.exists(path + log_suffix):
        place_to_open(disk, path + log_suffix, os.O_RDWR)
    place = place_to_open(disk, path, os.O_RDWR | os.O_CREAT)
    disk.hides_changes_from_c = hid_changes  # every connection to it comes here, and so finds the copy
    return place


def _has_log(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        header = file.read(19)
        return (header.startswith(b"SQLite") and header[18:] == b"\2") or os.path.exists(path + ".wal")
    return False


def _stays_in_memory(name: str) -> bool:
    return name.removeprefix("file:").startswith(":memory:") or "mode=memory" in name or not name


def connect_to_sqlite(
    guard: Guard, name: str, real: Callable[..., Any], args: list[Any], options: dict[str, Any]
) -> Any:
    """Stands for ``sqlite3.connect``."""
    database = os.fsdecode(args.pop(0) if args else options.pop("database"))
    if len(args) < 4:  # a file is parsed on one real thread, and its tasks run on another
        options["check_same_thread"] = False
    if not _stays_in_memory(database):
        is_uri = database.startswith("file:") and options.get("uri")
        path, _, query = database.removeprefix("file:").partition("?") if is_uri else (database, "", "")
        path = unquote(path.removeprefix("//localhost").removeprefix("//")) if is_uri else path
        try:
            place = _simulated_database(path, "-wal", read_only="mode=ro" in query)
        except FileNotFoundError:
            place = os.path.join(guard.writable[0], "no", "folder")  # SQLite then gives its own error
        database = f"file:{quote(place)}?{query}" if is_uri else place
    connection = real(database, *args, **options)
    connection.set_authorizer(_authorize)
    return connection


def _authorize(action: int, file: str | None, *details: object) -> int:
    guard = current_guard()
    if action != _SQLITE_ATTACH or guard is None:
        return 0
    if file is not None and (_stays_in_memory(file) or "mode=ro" in file or guard.allows(file)):
        return 0
    with suppress(IOBlocked):  # SQLite would drop it, but the task remembers it
        block(Message("delete or overwrite {target}", target=f"{file or '?'} (ATTACH)"))
    return _SQLITE_DENY


def connect_to_duckdb(
    guard: Guard, name: str, real: Callable[..., Any], args: list[Any], options: dict[str, Any]
) -> Any:
    """Stands for ``duckdb.connect``. Its SQL can write anywhere, so only a confined thread may use it."""
    if not guard.is_confined:
        block(Message("call {name}, whose writes this system cannot confine", name=name))
    database = os.fspath(args.pop(0) if args else options.pop("database", ""))
    if database.startswith(("md:", "motherduck:")) or "://" in database:
        block(Message("open a network connection to {target}", target=database))
    if database and not database.startswith(":"):
        read_only = bool(args[0] if args else options.get("read_only"))
        database = _simulated_database(database, ".wal", read_only=read_only)
    return real(database or ":memory:", *args, **options)


class _DuckDB:
    """Its default connection, as an attribute."""

    connection = property(
        lambda _: sys.modules["duckdb"].default_connection(),
        lambda _, connection: sys.modules["duckdb"].set_default_connection(connection),
    )


_DUCKDB = _DuckDB()


def isolate_duckdb(memory: Memory) -> object | None:
    """Give a process that has not started its own default connection, as a new process has.

    If the present one holds tables, which the task may need, it is returned instead, and stays shared.
    """
    guard = current_guard()
    if (guard and not guard.is_confined) or not ("duckdb" in sys.modules or find_spec("duckdb")):
        return None
    duckdb = import_module("duckdb")
    is_recent = hasattr(duckdb, "set_default_connection")  # from 1.2 on
    shared: object = _DUCKDB.connection if is_recent else duckdb.default_connection
    with suppress(duckdb.Error):  # it is in the middle of a query
        if is_recent and not duckdb.sql("select 1 from information_schema.tables").fetchall():
            own = duckdb.connect(config={"threads": 1})
            memory.add((id(_DUCKDB), "connection"), (_DUCKDB, "connection"), own)
            return None
    return shared


def _full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def _kind_of(value: object) -> str | None:
    return _kind_of_class(type(value))  # type: ignore[arg-type]


@lru_cache(maxsize=1024)
def _kind_of_class(kind: type) -> str | None:
    for base in kind.__mro__:
        if _full_name(base) == "sqlite3.Connection":
            return "sqlite"
        if base.__name__ == "DuckDBPyConnection":
            return "duckdb"
        if _NETWORK_HANDLE.fullmatch(_full_name(base)):
            return "network"
    return None


def is_embedded_database(value: object) -> bool:
    """Whether it is a connection to SQLite or DuckDB."""
    return _kind_of(value) in ("sqlite", "duckdb")


def open_handles(values: Iterable[object]) -> list[Any]:
    """The open files among these objects, and the database connections among them or inside them."""
    values = list(values)
    return [
        *(value for value in values if isinstance(value, io.IOBase)),
        *(value for value in _objects_within(values) if _kind_of(value)),
    ]


def _objects_within(values: list[object]) -> Iterator[object]:
    """Breadth first, and not into code, from which everything can be reached."""
    todo = deque(values)
    seen: set[int] = set()
    while todo and len(seen) < _MOST_OBJECTS_SEARCHED:
        value = todo.popleft()
        code = (type, ModuleType, FunctionType, FrameType, logging.Logger, Shared, str, int, float)
        if id(value) not in seen and not issubclass(type(value), code):
            seen.add(id(value))
            yield value
            todo += gc.get_referents(value)


def check_handle(handle: Any, where: object) -> None:
    """Refuse a file or connection, opened before the simulation, through which real data could change."""
    if (guard := current_guard()) and (target := _real_target(guard, handle)):
        block(
            Message(
                "use a connection or file that was opened before the simulation ({target})", target=target
            ),
            where,
        )


def _real_target(guard: Guard, handle: Any) -> str | None:
    kind = _kind_of(handle)
    if kind == "network":
        return None if getattr(handle, "closed", False) else _full_name(type(handle))
    files: list[str] = []
    with suppress(Exception):  # it is closed, or belongs to another thread: the task cannot use it either
        if kind == "sqlite":
            files = [file for _, _, file in handle.execute("pragma database_list") if file]
            handle.set_authorizer(_authorize)
        elif kind == "duckdb":
            if not guard.is_confined:
                return "duckdb"
            cursor = handle.cursor()
            files = [row[0] for row in cursor.execute(_DUCKDB_FILES).fetchall()]
            _without_threads(guard, cursor)
        elif handle.writable() and really(os.path.isfile, handle.name):
            # A file of the simulated disk has the name of a real one, but is another file.
            is_real = os.path.samestat(os.fstat(handle.fileno()), really(os.stat, handle.name))
            files = [handle.name] if is_real and isinstance(handle.name, str) else []
    return next((os.path.basename(file) for file in files if not guard.allows(file)), None)


_DUCKDB_FILES = "select path from duckdb_databases() where path is not null and not readonly"


def _without_threads(guard: Guard, cursor: Any) -> None:
    """Threads that were started earlier are not confined, so all work is kept on the calling one."""
    [(threads,)] = cursor.execute("select current_setting('threads')").fetchall()
    if threads > 1:
        cursor.execute("set threads = 1")
        guard.cleanup.callback(partial(cursor.execute, f"set threads = {threads}"))
