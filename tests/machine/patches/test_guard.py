"""Every attempt here is aimed at a file or a loopback server of the test's own."""

import _thread
import asyncio
import io
import multiprocessing
import os
import posix
import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener

import pytest

from deferlab import (
    DAG,
    BaseOperator,
    BaseTrigger,
    DeferlabError,
    PythonOperator,
    TaskSuccessEvent,
    load,
    simulate,
)

NOTHING = [sys.executable, "-c", ""]


def run_task(function, **options):
    with DAG("d") as dag:
        PythonOperator(task_id="task", python_callable=function, retries=2)
    return simulate(dag, **options)["task"]


def in_thread(function, *args):
    thread = threading.Thread(target=lambda: swallowing(function, *args))
    thread.start()
    thread.join()


def swallowing(function, *args):
    with suppress(BaseException):
        function(*args)


ATTEMPTS = {
    "connect": lambda own: socket.create_connection(own.address),
    "urllib": lambda own: build_opener(ProxyHandler({})).open(
        f"http://127.0.0.1:{own.address[1]}", timeout=1
    ),
    "asyncio": lambda own: asyncio.run(asyncio.open_connection(*own.address)),
    "to_thread": lambda own: asyncio.run(asyncio.to_thread(socket.create_connection, own.address)),
    "thread": lambda own: in_thread(socket.create_connection, own.address),
    "thread in a thread": lambda own: in_thread(in_thread, socket.create_connection, own.address),
    "raw thread": lambda own: _thread.start_new_thread(int, ()),
    "pool": lambda own: ThreadPoolExecutor().submit(socket.create_connection, own.address).exception(),
    "subprocess": lambda own: subprocess.run(NOTHING),
    "async subprocess": lambda own: asyncio.run(asyncio.create_subprocess_exec(*NOTHING)),
    "system": lambda own: os.system("true"),
    "multiprocessing": lambda own: multiprocessing.Process(target=int).start(),
    "spawn": lambda own: multiprocessing.get_context("spawn").Process(target=int).start(),
    # These go round the simulated disk.
    "raw file": lambda own: io.FileIO(own.file, "w"),
    "raw remove": lambda own: posix.remove(own.file),
    "raw rename": lambda own: posix.rename(own.file, own.temp / "moved"),
    "raw database": lambda own: sqlite3.Connection(own.file),
}


@pytest.mark.parametrize("name", ATTEMPTS)
def test_real_io_fails_the_task_even_if_it_is_caught(name, own):
    task = run_task(lambda: swallowing(ATTEMPTS[name], own))
    assert (task.state, task.error, task.try_number) == ("failed", "IOBlocked", 1)
    assert "--allow-io" in task.failure.message
    assert "test_guard.py:" in task.failure.message
    assert own.file.read_text() == "precious"
    with pytest.raises(BlockingIOError):
        own.server.accept()


def test_it_is_blocked_while_parsing(own):
    path = own.temp / "dag.py"
    path.write_text(
        f"import posix\ntry:\n    posix.remove({str(own.file)!r})\nexcept BaseException:\n    pass"
    )
    with pytest.raises(DeferlabError, match=r"dag\.py:3: .*--allow-io"):
        load(path)
    assert own.file.exists()


class Deleting(BaseTrigger):
    def __init__(self, path):
        self.path = path

    def serialize(self):
        return f"{__name__}.Deleting", {"path": self.path}

    async def run(self):
        swallowing(posix.remove, self.path)
        yield TaskSuccessEvent()


def test_a_trigger_cannot_hide_it(own):
    class Defers(BaseOperator):
        def execute(self, context):
            self.defer(trigger=Deleting(str(own.file)), method_name="execute")

    with DAG("d") as dag:
        Defers(task_id="task")
    task = simulate(dag)["task"]
    assert (task.state, own.file.exists()) == ("failed", True)
    assert "--allow-io" in str(task.notes)


def test_allow_io_lets_it_all_through(own):
    async def greet():
        _, writer = await asyncio.open_connection(*own.address)
        writer.write(b"async")
        await writer.drain()
        writer.close()

    def work():
        with socket.create_connection(own.address) as connection:
            connection.sendall(b"plain")
        asyncio.run(greet())
        own.file.unlink()
        return subprocess.run(NOTHING).returncode

    task = run_task(work, allow_io=True)
    assert (task.state, task.return_value, own.file.exists()) == ("success", 0, False)
    for expected in (b"plain", b"async"):
        with own.server.accept()[0] as connection:
            assert connection.recv(5) == expected


def test_code_outside_a_simulation_is_not_guarded(own):
    assert run_task(own.file.unlink).state == "success"
    own.file.unlink()
    assert not own.file.exists()


def test_a_connection_opened_before_the_simulation_cannot_be_used(own):
    with socket.create_connection(own.address) as client, own.server.accept()[0] as served:
        task = run_task(lambda: swallowing(client.sendall, b"DELETE"))
        client.sendall(b"later")
        assert (task.error, served.recv(100)) == ("IOBlocked", b"later")


def test_a_file_opened_before_the_simulation_cannot_be_written(own):
    with own.file.open("a") as file:
        task = run_task(lambda: file.write("more"))
    assert (task.error, own.file.read_text()) == ("IOBlocked", "precious")


def test_a_pool_started_before_the_simulation_is_guarded_only_meanwhile(own):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        assert run_task(lambda: pool.submit(own.file.unlink).result()).state == "success"
        assert (
            run_task(lambda: pool.submit(socket.create_connection, own.address).result()).error == "IOBlocked"
        )
        assert pool.submit(own.file.read_text).result() == "precious"
        pool.submit(own.file.unlink).result()
    assert not own.file.exists()
