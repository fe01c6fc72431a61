"""I/O done in C changes nothing real. Every attempt is aimed at a file or a server of the test's own."""

import ctypes
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from unittest import mock

import duckdb
import psycopg2
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from psycopg2 import connect as connect_to_postgres

from deferlab import DAG, PythonOperator, simulate
from deferlab.machine import landlock

needs_landlock = pytest.mark.skipif(
    landlock.version() < 4, reason="this system has no Landlock with TCP rules"
)
LIBC = ctypes.CDLL(None, use_errno=True)


@pytest.fixture(params=[pytest.param(True, marks=needs_landlock), False], ids=["confined", "unconfined"])
def confined(request, monkeypatch):
    if not request.param:
        monkeypatch.setattr(landlock, "version", lambda: 0)
    return request.param


@pytest.fixture
def data(own):
    pq.write_table(pa.table({"x": range(1000)}), own.home / "p.parquet")
    with closing(sqlite3.connect(own.home / "s.db")) as lite, duckdb.connect(own.home / "d.duckdb") as duck:
        lite.executescript("create table t(x); insert into t values (1)")
        duck.execute("create table t as select 1 as x")
    before = {path: path.read_bytes() for path in own.home.iterdir()}
    yield own.home
    assert {path: path.read_bytes() for path in own.home.iterdir()} == before


def run_tasks(*works):
    with DAG("d") as dag:
        for number, work in enumerate(works):
            task = PythonOperator(task_id=f"t{number}", python_callable=work)
            if number:
                dag.tasks[-2] >> task
    return simulate(dag).tasks


def swallowing(work):
    def run():
        with suppress(BaseException):
            work()

    return run


def through_native_file(table, path):
    with pa.OSFile(str(path), "wb") as file:  # as pandas does
        assert isinstance(file, pa.OSFile)
        pq.write_table(table, file)


def through_writer(table, path):
    with pq.ParquetWriter(path, table.schema) as writer:
        writer.write_table(table)


@pytest.mark.parametrize("write", [pq.write_table, through_native_file, through_writer])
def test_a_parquet_file_is_written_to_the_simulated_disk(data, confined, write):
    def count():
        return pq.read_table(data / "p.parquet").num_rows

    _, last = run_tasks(lambda: write(pa.table({"x": [1]}), data / "p.parquet"), count)
    assert last.return_value == 1


def test_a_task_that_reads_in_c_what_was_only_simulated_is_marked(data, own, confined):
    def copy_to(path):
        pq.write_table(pa.table({"x": [1]}), path)
        return pyarrow.dataset.dataset(path).count_rows()

    (stale,) = run_tasks(lambda: copy_to(data / "p.parquet"))
    (true,) = run_tasks(lambda: copy_to(own.temp / "new.parquet"))
    assert (stale.assumed, true.assumed, true.return_value) == (True, False, 1)


REFUSED = {
    "attach": lambda data: sqlite3.connect(":memory:").executescript(
        f"attach '{data}/s.db' as w; delete from w.t"
    ),
    "vacuum": lambda data: sqlite3.connect(":memory:").execute(f"vacuum into '{data}/new.db'"),
    "dataset": lambda data: pyarrow.dataset.write_dataset(pa.table({"x": [1]}), data / "set", format="ipc"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_write_that_cannot_be_simulated_fails_the_task_even_if_it_is_caught(name, data, confined):
    (task,) = run_tasks(swallowing(lambda: REFUSED[name](data)))
    assert (task.error, "--allow-io" in task.failure.message) == ("IOBlocked", True)


def test_duckdb_works_on_a_copy_where_it_can_be_confined(data, confined):
    def query(sql):
        with duckdb.connect(data / "d.duckdb") as connection:
            return connection.execute(sql).fetchone()[0]

    first, last = run_tasks(lambda: query("delete from t"), lambda: query("select count(*) from t"))
    assert (last.return_value, last.assumed) == (0, False) if confined else first.error == "IOBlocked"


def test_duckdbs_sql_cannot_write_a_file(data, confined):
    (task,) = run_tasks(lambda: duckdb.sql(f"copy (select 1) to '{data}/p.parquet'"))
    assert task.state == "failed"
    assert task.assumed if confined else task.error == "IOBlocked"


@needs_landlock
def test_each_task_has_its_own_default_connection_to_duckdb():
    def create():
        numbers = pa.table({"x": [1, 2]})  # noqa: F841 (the query finds it by its name)
        duckdb.sql("create table made as select * from numbers")

    first, second = run_tasks(create, lambda: duckdb.sql("select * from made").fetchall())
    assert (first.state, second.error) == ("success", "CatalogException")
    assert duckdb.sql("show tables").fetchall() == []


@pytest.mark.parametrize("library", ["sqlite", "duckdb"])
def test_a_database_opened_before_the_simulation_is_refused_even_inside_a_client(library, data, confined):
    class Client:
        __module__ = "json"  # a library's class

    client = Client()
    client.pool = [
        sqlite3.connect(data / "s.db", check_same_thread=False, isolation_level=None)
        if library == "sqlite"
        else duckdb.connect(data / "d.duckdb")
    ]
    with closing(client.pool[0]):
        (task,) = run_tasks(lambda: client.pool[0].execute("delete from t") and None)
        assert (task.error, client.pool[0].execute("select x from t").fetchall()) == ("IOBlocked", [(1,)])


def test_a_database_in_memory_that_two_executions_share_is_marked():
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as shared:
        tasks = run_tasks(
            lambda: shared.execute("create table t(x)") and None, lambda: [*shared.execute("select * from t")]
        )
    assert [(task.state, task.assumed) for task in tasks] == [("success", True)] * 2


@pytest.mark.parametrize("by_name", [False, True])
def test_postgres_is_not_reached(own, confined, by_name):
    def work():
        (connect_to_postgres if by_name else psycopg2.connect)(
            host="127.0.0.1", port=own.address[1], connect_timeout=2
        )

    (task,) = run_tasks(swallowing(work))
    assert task.error == "IOBlocked"
    with pytest.raises(BlockingIOError):
        own.server.accept()


@pytest.mark.parametrize("kind", [psycopg2.extensions.connection, psycopg2.extensions.cursor])
def test_a_postgres_connection_or_cursor_from_before_the_simulation_is_refused(kind):
    held = kind.__new__(kind)  # it stands for an open one, and needs no server
    (task,) = run_tasks(lambda: bool(held))
    assert task.error == "IOBlocked"


def test_a_users_own_mocks_stay_in_place(monkeypatch):
    monkeypatch.setattr(os, "listdir", lambda path: ["made-up.csv"])
    with mock.patch("psycopg2.connect", return_value="connection"):
        (task,) = run_tasks(lambda: [psycopg2.connect(), os.listdir("/nowhere")])
    assert task.return_value == ["connection", ["made-up.csv"]]


def connect_in_c(kind, port):
    with socket.socket(socket.AF_INET, kind) as client:
        address = (
            int(socket.AF_INET).to_bytes(2, "little") + port.to_bytes(2) + bytes([127, 0, 0, 1]) + bytes(8)
        )
        return LIBC.connect(client.fileno(), address, len(address))


@needs_landlock
def test_the_system_stops_a_library_that_deferlab_does_not_know(own):
    (own.temp / "old").write_text("old")

    def work():
        paths = [os.fsencode(path) for path in (own.file, own.temp / "old")]
        return [
            *(LIBC.unlink(path) for path in paths),
            *(LIBC.open(path, os.O_WRONLY | os.O_TRUNC) for path in paths),
            LIBC.mkdir(os.fsencode(own.home / "new"), 0o777),
            connect_in_c(socket.SOCK_STREAM, own.address[1]),
            connect_in_c(socket.SOCK_DGRAM, own.address[1]) if landlock.version() >= 10 else -1,
        ]

    assert run_tasks(work)[0].return_value == [-1] * 7
    assert (own.file.read_text(), (own.temp / "old").read_text()) == ("precious", "old")
    assert LIBC.unlink(os.fsencode(own.file)) == 0  # the caller's own thread is free


@needs_landlock
def test_a_library_that_a_task_was_first_to_use_still_writes_afterwards(tmp_path):
    script = f"""
from deferlab import DAG, PythonOperator, simulate
from deferlab import Limits
import tempfile

def write(folder=None):
    import pyarrow as pa, pyarrow.dataset
    pyarrow.dataset.write_dataset(pa.table({{"x": [1]}}), folder or tempfile.mkdtemp(), format="ipc")

with DAG("d") as dag:
    PythonOperator(task_id="t", python_callable=write)
patient = Limits(stall_seconds=100, idle_seconds=100)  # importing takes long on a busy machine
assert [simulate(dag, limits=patient).state for _ in range(2)] == ["success"] * 2
write("{tmp_path}/real")
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert len(os.listdir(tmp_path / "real")) == 1
