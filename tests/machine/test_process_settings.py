"""What a file or a task changes in the process ends with the simulation, and reaches no other file."""

import logging
import os
import socket
import subprocess
import sys
import warnings

import pytest

from deferlab import DAG, PythonOperator, simulate

CHANGES = """
import atexit, logging, os, socket, sys, warnings
os.environ["MADE_UP"] = "1"
del os.environ["PATH"]
sys.path.insert(0, "/made/up")
logging.basicConfig(force=True, level=logging.DEBUG)
logging.getLogger("made.up").setLevel(logging.CRITICAL)
logging.getLogger("asyncio").addHandler(logging.NullHandler())
logging.disable(logging.INFO)
warnings.simplefilter("ignore")
os.umask(0o077)
os.chdir("/")
socket.setdefaulttimeout(3)
sys.setrecursionlimit(4321)
sys.excepthook = print
"""


def state():
    mask = os.umask(0)
    os.umask(mask)
    loggers = map(logging.getLogger, (None, "made.up", "asyncio"))
    return [
        *(dict(os.environ), list(sys.path), list(warnings.filters), mask, os.getcwd(), sys.excepthook),
        *(socket.getdefaulttimeout(), sys.getrecursionlimit(), logging.root.manager.disable),
        [(logger.level, list(logger.handlers)) for logger in loggers],
        subprocess.run(["/bin/sh", "-c", "echo $MADE_UP:$PATH"], capture_output=True).stdout,
    ]


def dag_file(folder, name, top, body):
    (folder / f"{name}.py").write_text(
        f"from airflow.sdk import DAG, task\nimport os\n{top}\n"
        f"with DAG('{name}'):\n    task(lambda: {body}, task_id='{name}')()\n"
    )
    return folder / f"{name}.py"


def test_top_level_changes_reach_the_files_tasks_and_are_undone(tmp_path):
    before = state()
    seen = "[os.getenv('MADE_UP'), os.getenv('PATH'), sys.path[0], sys.getrecursionlimit(), os.getcwd()]"
    run = simulate(dag_file(tmp_path, "a", CHANGES, seen))
    assert run["a"].return_value == ["1", None, "/made/up", 4321, "/"]
    assert state() == before


def test_a_file_that_fails_to_load_leaves_nothing_either(tmp_path):
    before = state()
    with pytest.raises(Exception, match="ZeroDivisionError"):
        simulate(dag_file(tmp_path, "a", CHANGES + "1 / 0", "1"))
    assert state() == before


def test_a_tasks_changes_are_undone_and_its_variables_are_its_own():
    before = state()
    with DAG("d") as dag:
        first = PythonOperator(task_id="first", python_callable=lambda: exec(CHANGES, {}))
        first >> PythonOperator(task_id="second", python_callable=lambda: os.path.expandvars("$MADE_UP"))
    assert simulate(dag)["second"].return_value == "$MADE_UP"
    assert state() == before


def test_a_variable_set_by_one_file_is_not_seen_by_another(tmp_path):
    dag_file(tmp_path, "a", "os.environ['WAREHOUSE'] = 'dw'", "os.environ['WAREHOUSE']")
    dag_file(tmp_path, "b", "", "os.environ['WAREHOUSE']")
    dag_file(tmp_path, "c", "AT_TOP = os.getenv('WAREHOUSE')", "[AT_TOP]")
    run = simulate(tmp_path)
    assert (run["a"].return_value, run["b"].error, run["c"].return_value) == ("dw", "KeyError", [None])


def test_a_helper_sets_its_variable_for_every_file_that_imports_it(tmp_path):
    (tmp_path / "common.py").write_text("import os\nos.environ['WAREHOUSE'] = 'dw'\n")
    for name, top in ("a", "import common"), ("b", ""), ("c", "import common"):
        dag_file(tmp_path, name, top, "os.getenv('WAREHOUSE')")
    assert [task.return_value for task in simulate(tmp_path)] == ["dw", None, "dw"]


def test_a_dag_file_that_another_imports_gives_its_dag_once(tmp_path):
    dag_file(tmp_path, "a", "os.environ['WAREHOUSE'] = 'dw'", "1")
    dag_file(tmp_path, "b", "import a", "os.environ['WAREHOUSE']")
    assert [task.return_value for task in simulate(tmp_path)] == [1, "dw"]


def test_a_function_to_run_at_exit_does_not_run_on_the_real_disk(tmp_path):
    (tmp_path / "precious").touch()
    path = dag_file(tmp_path, "a", f"import atexit\natexit.register(os.remove, '{tmp_path}/precious')", "1")
    subprocess.run([sys.executable, "-c", f"import deferlab; deferlab.simulate('{path}')"], check=True)
    assert (tmp_path / "precious").exists()


def test_the_environment_keeps_its_variables_where_deferlab_assumes(monkeypatch):
    monkeypatch.setitem(os.environ._data, os.environ.encodekey("MADE_UP"), os.environ.encodevalue("1"))
    assert os.getenv("MADE_UP") == "1"
