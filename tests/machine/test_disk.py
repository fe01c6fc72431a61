import builtins
import glob
import os
import shutil
import tempfile
from os import listdir
from pathlib import Path

import pytest

from deferlab import DAG, START, FileSensor, PythonOperator, World, simulate


@pytest.fixture
def seen(tmp_path):
    """What a function returns once two files have arrived beside a real one."""
    (tmp_path / "real.csv").write_text("real")
    world = World().file_arrives(tmp_path / "a.csv", 0, text="é\n").file_arrives(tmp_path / "sub/b.csv", 0)

    def run(function):
        with DAG("d") as dag:
            PythonOperator(task_id="look", python_callable=function, op_args=[tmp_path])
        task = simulate(dag, world=world)["look"]
        return task.failure[:2] if task.failure else task.return_value

    return run


def names(paths):
    return sorted(Path(path).name for path in paths)


@pytest.mark.parametrize(
    ("look", "expected"),
    [
        (lambda top: [os.path.isfile(top / "a.csv"), os.path.isdir(top / "sub")], [True, True]),
        (lambda top: [(top / "no").exists(), os.access(top / "a.csv", os.R_OK)], [False, True]),
        (
            lambda top: [os.path.getsize(top / "a.csv"), os.path.getmtime(top / "a.csv")],
            [3, START.timestamp()],
        ),
        (lambda top: (top / "a.csv").read_text(encoding="utf-8"), "é\n"),
        (lambda top: listdir(top), ["a.csv", "real.csv", "sub"]),
        (lambda top: names(top.iterdir()), ["a.csv", "real.csv", "sub"]),
        (lambda top: names(top.rglob("*.csv")), ["a.csv", "b.csv", "real.csv"]),
        (lambda top: names(glob.iglob(f"{top}/**/?.csv", recursive=True)), ["a.csv", "b.csv"]),
        (lambda top: [files for _, _, files in os.walk(top)], [["a.csv", "real.csv"], ["b.csv"]]),
        (lambda top: [entry.path == str(top / "sub/b.csv") for entry in os.scandir(top / "sub")], [True]),
        (lambda top: (top / "a.csv").unlink() or listdir(top), ["real.csv", "sub"]),
        (
            lambda top: shutil.move(top / "a.csv", top / "z.csv") and listdir(top),
            ["real.csv", "sub", "z.csv"],
        ),
        (
            lambda top: shutil.copy(top / "real.csv", top / "sub") and listdir(top / "sub"),
            ["b.csv", "real.csv"],
        ),
        (lambda top: shutil.move(top / "real.csv", top / "sub") and listdir(top), ["a.csv", "sub"]),
        (lambda top: shutil.rmtree(top / "sub") or listdir(top), ["a.csv", "real.csv"]),
    ],
)
def test_task_code_sees_simulated_files_among_the_real_ones(look, expected, seen, tmp_path):
    assert seen(look) == expected
    assert listdir(tmp_path) == ["real.csv"]


def test_an_error_names_the_path_that_was_asked_for(seen, tmp_path):
    name, message = seen(lambda top: (top / "sub" / "none").read_text())
    assert (name, message.endswith(f"'{tmp_path / 'sub' / 'none'}'")) == ("FileNotFoundError", True)


def test_nothing_is_left_patched_or_lying_about(seen, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("temporary")))
    before = dict(vars(os)), builtins.open
    assert seen(lambda top: 1 / 0)[0] == "ZeroDivisionError"
    assert (dict(vars(os)), builtins.open) == before
    assert listdir(tempfile.tempdir) == []


@pytest.mark.parametrize("options", [{}, {"mode": "reschedule"}, {"deferrable": True}])
@pytest.mark.parametrize("pattern", ["/data/in/a.csv", "/data/*/*.csv", "/data", "/data/**/a.csv"])
def test_a_file_sensor_notices_an_arrival(pattern, options):
    class Own(FileSensor):
        def pre_execute(self, context):
            pass

    with DAG("d") as dag:
        Own(task_id="wait", filepath=pattern, recursive=True, **options)
    task = simulate(dag, world=World().file_arrives("/data/in/a.csv", "10m"))["wait"]
    assert (task.state, task.ended_at // 60, task.notes[0].code) == ("success", 10, "fs-connection")
