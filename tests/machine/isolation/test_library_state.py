"""State that a library keeps for the user's code, and waits that Python does in C."""

import functools
import queue
import select
import socket
import threading
import time

import cachetools
import pytest

from deferlab import DAG, PythonOperator, PythonSensor, simulate


def in_closure(function):
    """A decorator as a library would have it: its code is no file of the user's."""
    source = "def decorate(f):\n c = {}\n return wraps(f)(lambda: c.setdefault(0, f()))"
    exec(compile(source, "/site-packages/memo.py", "exec"), library := {"wraps": functools.wraps})
    return library["decorate"](function)


@pytest.mark.parametrize(
    ("decorator", "is_copied"),
    [(cachetools.cached({}), True), (in_closure, True), (cachetools.cached(cachetools.LRUCache(1)), False)],
)
def test_a_cache_does_not_outlive_a_reschedule_unmarked(decorator, is_copied):
    @decorator
    def first():
        return time.time()

    with DAG("d") as dag:
        poke = lambda: time.time() - first() > 200  # noqa: E731
        PythonSensor(task_id="wait", python_callable=poke, mode="reschedule", timeout=900)
    task = simulate(dag)["wait"]
    assert (task.state, task.assumed) == (("failed", False) if is_copied else ("success", True))


def test_what_a_late_import_registers_ends_with_its_process(tmp_path):
    (tmp_path / "registry.py").write_text("PLUGINS = []\n")
    (tmp_path / "plugin.py").write_text("import registry\nregistry.PLUGINS.append('csv')\n")
    (tmp_path / "d.py").write_text("""
import registry
from airflow.sdk import DAG, task
with DAG("d"):
    @task
    def first():
        import plugin
    @task
    def second():
        return registry.PLUGINS
    first() >> second()
""")
    assert simulate(tmp_path / "d.py")["second"].return_value == []


LOCK = threading.Lock()


def on_new_lock():
    lock = threading.Lock()
    return lock.acquire() and lock.acquire(timeout=100)


def on_simple_queue():
    with pytest.raises(queue.Empty):
        queue.SimpleQueue().get(timeout=100)


def on_socket():
    one, other = socket.socketpair()
    with one, other:
        select.select([one], [], [], 100)


@pytest.mark.parametrize(
    "wait", [on_new_lock, lambda: LOCK.acquire() and LOCK.acquire(timeout=100), on_simple_queue, on_socket]
)
def test_it_waits_in_virtual_time(wait):
    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=wait)
    task = simulate(dag)["t"]
    assert (task.state, round(task.ended_at), LOCK.locked()) == ("success", 100, False)
