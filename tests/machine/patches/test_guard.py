"""Every attempt here is aimed at a file or a loopback server of the test's own."""

import _thread
import asyncio
import multiprocessing
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import pytest

from deferlab import (
    DAG,
    BaseOperator,
    BaseTrigger,
    BashOperator,
    DeferlabError,
    PythonOperator,
    TaskSuccessEvent,
    load,
    simulate,
)

NOTHING = [sys.executable, "-c", ""]


@pytest.fixture
def own(tmp_path, monkeypatch):
    """pytest's folder lies in the temporary one, so that is moved to leave `file` outside it."""
    for name in ("temporary", "home"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    file = tmp_path / "home" / "precious"
    file.write_text("precious")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(0)
        yield SimpleNamespace(
            file=file,
            home=file.parent,
            temp=tmp_path / "temporary",
            server=server,
            address=server.getsockname(),
        )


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


def through_link(own):
    (own.temp / "link").symlink_to(own.file)
    (own.temp / "link").write_text("")


def over_it(own):
    (own.temp / "new").touch()
    os.replace(own.temp / "new", own.file)


ATTEMPTS = {
    "connect": lambda own: socket.create_connection(own.address),
    "urllib": lambda own: build_opener(ProxyHandler({})).open(
        f"http://127.0.0.1:{own.address[1]}", timeout=1
    ),
    "asyncio": lambda own: asyncio.run(asyncio.open_connection(*own.address)),
    "to_thread": lambda own: asyncio.run(asyncio.to_thread(lambda: own.file.unlink())),
    "thread": lambda own: in_thread(socket.create_connection, own.address),
    "thread in a thread": lambda own: in_thread(in_thread, own.file.unlink),
    "raw thread": lambda own: _thread.start_new_thread(int, ()),
    "pool": lambda own: ThreadPoolExecutor().submit(lambda: own.file.unlink()).exception(),
    "subprocess": lambda own: subprocess.run(NOTHING),
    "async subprocess": lambda own: asyncio.run(asyncio.create_subprocess_exec(*NOTHING)),
    "system": lambda own: os.system("true"),
    "multiprocessing": lambda own: multiprocessing.Process(target=int).start(),
    "spawn": lambda own: multiprocessing.get_context("spawn").Process(target=int).start(),
    "write": lambda own: own.file.write_text(""),
    "update": lambda own: own.file.open("r+"),
    "truncate": lambda own: os.truncate(own.file, 0),
    "touch": lambda own: own.file.touch(),
    "unlink": lambda own: own.file.unlink(),
    "by descriptor": lambda own: os.remove("precious", dir_fd=os.open(own.home, os.O_RDONLY)),
    "move": lambda own: shutil.move(own.file, own.temp),
    "replace": over_it,
    "copy": lambda own: shutil.copy(__file__, own.file),
    "rmtree": lambda own: shutil.rmtree(own.home, ignore_errors=True),
    "dots": lambda own: shutil.rmtree(own.temp / ".." / "home"),
    "link": through_link,
    "sqlite": lambda own: sqlite3.connect(f"file:{own.file}?mode=rw", uri=True),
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


def test_a_file_that_the_pretend_shell_hid_is_still_protected(own):
    with DAG("d") as dag:
        hide = BashOperator(task_id="hide", bash_command=f"rm {own.file}")
        hide >> PythonOperator(task_id="cut", python_callable=lambda: os.truncate(own.file, 0))
        hide >> PythonOperator(task_id="write", python_callable=lambda: own.file.write_text("simulated"))
    assert [task.state for task in simulate(dag)] == ["success", "failed", "success"]
    assert own.file.read_text() == "precious"


def test_it_is_blocked_while_parsing(own):
    path = own.temp / "dag.py"
    path.write_text(f"import os\ntry:\n    os.remove({str(own.file)!r})\nexcept BaseException:\n    pass")
    with pytest.raises(DeferlabError, match=r"dag\.py:3: .*--allow-io"):
        load(path)
    assert own.file.exists()


class Deleting(BaseTrigger):
    def __init__(self, path):
        self.path = path

    def serialize(self):
        return f"{__name__}.Deleting", {"path": self.path}

    async def run(self):
        swallowing(os.remove, self.path)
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


def test_reading_and_the_simulations_own_files_are_allowed_time_after_time(own):
    def work():
        (own.temp / "scratch").write_text(own.file.read_text())
        with tempfile.TemporaryDirectory() as folder, open(os.devnull, "w"):
            shutil.copytree(own.home, f"{folder}/copy")
        (own.home / "made").mkdir()
        (own.home / "made" / "file").touch()
        shutil.rmtree(own.home / "made")
        (own.home / "report").write_text("new")
        sqlite3.connect(":memory:").close()

    assert [run_task(work).state for _ in range(2)] == ["success"] * 2
    (own.home / "report").write_text("edited by hand")
    os.utime(own.home / "report", (0, 0))
    assert run_task(work).error == "IOBlocked"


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
    assert run_task(own.file.unlink).state == "failed"
    own.file.unlink()
    assert not own.file.exists()


def test_permissions_change_only_on_the_simulations_own_files(own):
    mode = own.file.stat().st_mode
    assert run_task(lambda: own.file.chmod(0o400)).error == "IOBlocked"
    assert own.file.stat().st_mode == mode
    assert run_task(lambda: str(shutil.copy(own.file, own.home / "copy"))).state == "success"


def test_a_temporary_file_with_no_name_is_allowed(own):
    def work():
        with tempfile.TemporaryFile() as file:
            return file.write(b"abc")

    assert run_task(work).return_value == 3
