"""Stop guarded code at the calls by which known libraries connect or write in C.

Where Linux confines the thread, this still gives the clearer message, and one that ``except`` cannot hide.
Elsewhere it is the only protection, and reaches no further than this table.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial, reduce, wraps
from types import ModuleType
from typing import Any

from deferlab.machine.isolation.plaindata import replaced_for_users
from deferlab.machine.libraries import databases
from deferlab.machine.libraries.thread_pools import STARTERS
from deferlab.machine.patches.files import current_disk, place_to_open
from deferlab.machine.patches.guard import Guard, block, current_guard
from deferlab.machine.patches.tools import after_import, is_mocked, swapped
from deferlab.messages import Message

# Gets the guard, the entry point's name, the real function, and the call's arguments.
Handler = Callable[[Guard, str, Callable[..., Any], list[Any], dict[str, Any]], Any]


def _connects(
    guard: Guard, name: str, real: Callable[..., Any], args: list[Any], options: dict[str, Any]
) -> Any:
    block(Message("open a network connection with {name}", name=name))


def _unless_confined(
    guard: Guard, name: str, real: Callable[..., Any], args: list[Any], options: dict[str, Any]
) -> Any:
    if not guard.is_confined:
        block(Message("call {name}, whose writes this system cannot confine", name=name))
    return real(*args, **options)


def _with_path(
    position: int, keyword: str, use: Callable[[Guard, str, str], AbstractContextManager[Any]]
) -> Handler:
    """For a call that takes a path in that argument. `use` gives what to pass in its place."""

    def handle(
        guard: Guard, name: str, real: Callable[..., Any], args: list[Any], options: dict[str, Any]
    ) -> Any:
        is_positional = len(args) > position
        path = args[position] if is_positional else options.get(keyword)
        if not isinstance(path, str | os.PathLike):
            return real(*args, **options)
        mode = (
            args[position + 1] if len(args) > position + 1 else options.get("mode", options.get("flag", "r"))
        )
        if "://" in str(path) or (
            options.get("filesystem") is not None and not _is_local(options["filesystem"])
        ):
            block(Message("open a network connection to {target}", target=path))
        if options.get("partition_by"):
            _if_in_scratch(guard, os.fspath(path), mode)
            return real(*args, **options)
        with use(guard, os.fspath(path), mode) as substitute:
            if is_positional:
                return real(*args[:position], substitute, *args[position + 1 :], **options)
            return real(*args, **options | {keyword: substitute})

    return handle


def _is_local(filesystem: object) -> bool:
    return type(filesystem).__name__ == "LocalFileSystem"


def _as_file(guard: Guard, path: str, mode: object) -> AbstractContextManager[Any]:
    return open(path, "wb")


def _on_simulated_disk(guard: Guard, path: str, mode: str) -> AbstractContextManager[str]:
    flags = os.O_RDONLY if mode in ("r", "rb") else os.O_RDWR | os.O_CREAT
    disk = current_disk()
    return nullcontext(place_to_open(disk, path, flags)) if disk else _if_in_scratch(guard, path, mode)


def _if_in_scratch(guard: Guard, path: str, mode: object) -> AbstractContextManager[str]:
    if not guard.allows(path):
        block(Message("delete or overwrite {target}", target=path))
    return nullcontext(path)


# The call writes one file, and an open file does as well as its path.
_writes_file = partial(_with_path, use=_as_file)
# It opens one file on the calling thread: in the mode of the next argument, or else for writing.
_opens = partial(_with_path, use=_on_simulated_disk)
_creates = partial(_with_path, use=lambda guard, path, mode: _on_simulated_disk(guard, path, "w"))
_reads = partial(_with_path, use=lambda guard, path, mode: _on_simulated_disk(guard, path, "r"))
# It writes several files, or on threads of its own. That can be allowed only within a new temporary folder.
_writes_anywhere = partial(_with_path, use=_if_in_scratch)


def _each(names: str, handler: Handler) -> dict[str, Handler]:
    return dict.fromkeys(names.split(), handler)


_DRIVERS = "psycopg2 MySQLdb mariadb mysql.connector pyodbc pymssql cx_Oracle oracledb ibm_db"
_ENTRY_POINTS: dict[str, dict[str, Handler]] = {
    **{driver: {"connect": _connects} for driver in _DRIVERS.split()},
    **{f"adbc_driver_{kind}": {"connect": _connects} for kind in ("postgresql", "snowflake", "sqlite")},
    "psycopg": _each("connect Connection.connect AsyncConnection.connect", _connects),
    "grpc": _each("insecure_channel secure_channel", _connects),
    "grpc.aio": _each("insecure_channel secure_channel", _connects),
    "confluent_kafka": _each("Producer Consumer", _connects),
    "pycurl": {"Curl": _connects},
    "sqlite3": {"connect": databases.connect_to_sqlite},
    "sqlite3.dbapi2": {"connect": databases.connect_to_sqlite},
    "duckdb": {"connect": databases.connect_to_duckdb},
    "dbm.gnu": {"open": _opens(0, "filename")},
    "dbm.ndbm": {"open": _opens(0, "filename")},
    "pyarrow": {
        "OSFile": _opens(0, "path"),
        "output_stream": _creates(0, "source"),
        "create_memory_map": _creates(0, "path"),
        "memory_map": _opens(0, "path"),
    },
    "pyarrow.ipc": _each("new_file new_stream", _creates(0, "sink")),
    "pyarrow.csv": {"write_csv": _writes_file(1, "output_file"), "read_csv": _reads(0, "input_file")},
    "pyarrow.feather": {
        "write_feather": _writes_file(1, "dest"),
        **_each("read_feather read_table", _reads(0, "source")),
    },
    "pyarrow.orc": {"write_table": _writes_file(1, "where")},
    "pyarrow.dataset": {"write_dataset": _writes_anywhere(1, "base_dir")},
    "pyarrow.parquet": {
        "write_to_dataset": _writes_anywhere(1, "root_path"),
        "write_table": _writes_file(1, "where"),
        "read_table": _reads(0, "source"),
        "ParquetFile.__init__": _reads(1, "source"),
        "ParquetWriter.__init__": _creates(1, "where"),
    },
    "polars": {
        **{
            f"{how}_{kind}": _reads(0, "source")
            for how in ("read", "scan")
            for kind in ("csv", "ipc", "ndjson", "parquet")
        },
        **{
            f"DataFrame.write_{kind}": _writes_file(1, "file")
            for kind in ("avro", "csv", "ipc", "ipc_stream", "json", "ndjson", "parquet")
        },
        **{
            f"LazyFrame.sink_{kind}": _writes_anywhere(1, "path")
            for kind in ("csv", "ipc", "ndjson", "parquet")
        },
    },
    "deltalake": {"write_deltalake": _writes_anywhere(0, "table_or_uri")},
    "h5py": {"File.__init__": _opens(1, "name")},
    "tables": {"open_file": _opens(0, "filename")},
    "torch": {"save": _writes_file(1, "f")},
    "cv2": {"imwrite": _creates(0, "filename")},
}
# These can write anywhere. They are patched only where nothing else stops them, because a query of DuckDB's
# looks for data frames among the variables of its direct caller.
_WHERE_UNCONFINED: dict[str, dict[str, Handler]] = {
    "duckdb": _each("sql query execute executemany from_query from_df write_csv read_csv", _unless_confined),
    "pyarrow.fs": _each("S3FileSystem GcsFileSystem HadoopFileSystem AzureFileSystem", _connects),
}


def _guarded(name: str, real: Any, handler: Handler) -> Any:
    def call(function: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        guard = current_guard()
        return handler(guard, name, function, list(args), options) if guard else function(*args, **options)

    if isinstance(real, type):  # it must stay a class, for isinstance and for subclasses

        class Metaclass(type(real)):  # type: ignore[misc]
            def __call__(cls, *args: Any, **options: Any) -> Any:
                return call(real if cls is subclass else super().__call__, args, options)

            def __instancecheck__(cls, value: object) -> bool:
                return isinstance(value, real) if cls is subclass else bool(super().__instancecheck__(value))

        subclass = Metaclass(real.__name__, (real,), {"__module__": real.__module__})
        return subclass
    return wraps(real)(lambda *args, **options: call(real, args, options))


def _patch(guard: Guard, stack: ExitStack, entries: dict[str, Handler], module: ModuleType) -> None:
    if guard.is_confined and module.__name__ in STARTERS:
        STARTERS[module.__name__](guard, module)
    for name, handler in entries.items():
        *path, attribute = name.split(".")
        holder = reduce(lambda holder, step: getattr(holder, step, None), path, module)  # type: ignore[arg-type, return-value]
        real = getattr(holder, attribute, None)  # releases of a library differ
        if real and not is_mocked(real):
            guarded = _guarded(f"{module.__name__}.{name}", real, handler)
            stack.enter_context(swapped(holder, attribute, guarded))
            stack.enter_context(replaced_for_users(real, guarded))


@contextmanager
def libraries_guarded(guard: Guard) -> Iterator[None]:
    """Patch the libraries that are loaded, and those that get imported inside the block."""
    with ExitStack() as stack:
        unconfined = {} if guard.is_confined else _WHERE_UNCONFINED
        patches = {
            name: partial(_patch, guard, stack, _ENTRY_POINTS.get(name, {}) | unconfined.get(name, {}))
            for name in (*_ENTRY_POINTS, *unconfined)
        }
        loaded = patches.keys() & sys.modules.keys()
        stack.enter_context(after_import(patches))
        for name in loaded:
            patches[name](sys.modules[name])
        yield
