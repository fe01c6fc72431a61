"""Simulated code sees its own changes just as on a real disk, and no file that existed changes."""

import bz2
import gzip
import os
import random
import shutil
import sqlite3
import tarfile
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from deferlab import DAG, START, BashOperator, PythonOperator, PythonSensor, load, simulate
from deferlab.machine import disk, landlock
from deferlab.simulation import prepare, simulate_quietly


@pytest.fixture(autouse=True, params=["confined", "unconfined"])
def either_way(request, monkeypatch):
    if request.param == "unconfined":
        monkeypatch.setattr(landlock, "version", lambda: 0)


def dag_of(*works):
    with DAG("d") as dag:
        tasks = [PythonOperator(task_id=f"t{n}", python_callable=work) for n, work in enumerate(works)]
    for before, after in zip(tasks, tasks[1:], strict=False):  # noqa: RUF007
        before >> after
    return dag


def result_of(*works):
    last = simulate(dag_of(*works)).tasks[-1]
    assert last.state == "success", last.failure.message
    return last.return_value


def fill(top):
    (top / "out" / "deep").mkdir(parents=True)
    for name in "a", "b", "out/a", "out/deep/b":
        (top / name).write_text(name)
    (top / "link").symlink_to("a")
    (top / "way").symlink_to("out")
    return top


def contents(top):
    found = {}
    for folder, folders, files in os.walk(top):
        for path in (Path(folder, name) for name in (*folders, *files)):
            what = f"-> {os.readlink(path)}" if path.is_symlink() else path.is_dir() or path.read_text()
            found[str(path.relative_to(top))] = what
    return sorted(map(list, found.items()))


def write(path, mode):
    with open(path, mode) as file:
        return file.write(mode)


NAMES = [
    "a",
    "b",
    "c",
    "out",
    "out/a",
    "out/c",
    "out/deep",
    "out/deep/b",
    "new",
    "new/a",
    "link",
    "way",
    "way/a",
]
ACTS = [
    *(lambda one, other, mode=mode: write(one, mode) for mode in ("w", "a", "x", "r+")),
    lambda one, other: one.read_text(),
    lambda one, other: sorted(os.listdir(one)),
    lambda one, other: [one.exists(), one.is_dir(), one.is_symlink()],
    lambda one, other: os.remove(one),
    lambda one, other: os.rmdir(one),
    lambda one, other: os.mkdir(one),
    lambda one, other: os.makedirs(one, exist_ok=True),
    lambda one, other: shutil.rmtree(one),
    lambda one, other: os.replace(one, other),
    lambda one, other: os.replace(one, other),
    lambda one, other: bool(shutil.copy2(one, other)),
    lambda one, other: os.truncate(one, 1),
    lambda one, other: one.touch(),
    lambda one, other: one.symlink_to(other.name),
]


def play(top, seed):
    chance = random.Random(seed)
    seen = []
    for _ in range(25):
        act = chance.choice(ACTS)
        one, other = chance.choices(NAMES, k=2)
        try:
            seen.append([ACTS.index(act), one, other, act(top / one, top / other)])
        except OSError:
            seen.append([ACTS.index(act), one, other, "error"])
    return [*seen, *contents(top)]


@pytest.mark.parametrize("where", ["home", "temp"])
def test_random_calls_give_what_a_real_disk_gives(own, where):
    for seed in (*range(40), 55, 1003):
        real = fill(own.home / f"real{seed}")
        top = fill(getattr(own, where) / f"simulated{seed}")
        before = contents(top)
        assert result_of(lambda: play(top, seed)) == play(real, seed), seed  # noqa: B023
        after = contents(top)
        assert [entry for entry in after if where == "home" or entry in before] == before, seed


def pack(top):
    with tarfile.open(top / "a", "w") as tar, zipfile.ZipFile(top / "b", "w") as archive:
        tar.add(top / "out", "out")
        archive.writestr("x", "zipped")
    for module in gzip, bz2:
        with module.open(top / "out" / "a", "wt") as file:
            file.write("packed")


def unpack(top):
    with tarfile.open(top / "a") as tar, bz2.open(top / "out" / "a", "rt") as file:
        return [sorted(tar.getnames()), zipfile.ZipFile(top / "b").read("x").decode(), file.read()]


def test_a_later_task_reads_archives_written_over_real_files(own):
    top = fill(own.home / "top")
    before = contents(top)
    names = ["out", "out/a", "out/deep", "out/deep/b"]
    assert result_of(lambda: pack(top), lambda: unpack(top)) == [names, "zipped", "packed"]
    assert contents(top) == before


def test_permissions_and_dates_change_only_in_the_simulation(own):
    def relabel():
        own.file.chmod(0o600)
        os.utime(own.file, (5, 5))
        return [own.file.stat().st_mode & 0o777, own.file.stat().st_mtime]

    own.file.chmod(0o644)
    before = own.file.stat()
    assert result_of(relabel) == [0o600, 5]
    assert (own.file.stat().st_mode, own.file.stat().st_mtime) == (before.st_mode, before.st_mtime)


def test_a_written_file_keeps_its_name_and_has_the_virtual_date(own):
    def report():
        with open(own.home / "report", "x") as file:
            return [file.name, round(os.path.getmtime(file.name) - START.timestamp())]

    assert [result_of(report), result_of(report)] == [[str(own.home / "report"), 0]] * 2
    assert os.listdir(own.home) == ["precious"]


def test_a_working_folder_may_be_a_simulated_one(own):
    def work():
        os.mkdir(own.home / "work")
        os.chdir(own.home / "work")
        Path("x").write_text("1")
        return [os.getcwd(), os.listdir(own.home / "work"), Path("../precious").read_text()]

    assert result_of(work) == [str(own.home / "work"), ["x"], "precious"]


def test_only_new_temporary_files_stay_and_only_after_simulate(own):
    def work():
        (own.temp / "old").write_text("changed")
        (own.temp / "draft").write_text("new")
        (own.temp / "draft").rename(own.temp / "new")
        (own.temp / "made" / "deep").mkdir(parents=True)
        with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile("w") as file:
            Path(folder, "x").touch()
            print("text", file=file, flush=True)
            with tempfile.TemporaryFile() as unnamed, open(os.devnull, "w"):
                return [Path(file.name).read_text(), unnamed.write(b"abc"), len(os.listdir(own.temp))]

    (own.temp / "old").write_text("old")
    assert simulate_quietly(*prepare([dag_of(work)], {}))["t0"].return_value == ["text\n", 3, 5]
    assert contents(own.temp) == [["old", "old"]]
    result_of(work)
    assert contents(own.temp) == [["made", True], ["made/deep", True], ["new", "new"], ["old", "old"]]


def test_a_file_that_each_poke_makes_is_never_real(own):
    with DAG("d") as dag:
        poke = lambda: (own.home / f"{len(os.listdir(own.home))}").touch()  # noqa: E731
        PythonSensor(task_id="wait", python_callable=poke, timeout=600)
    assert (simulate(dag)["wait"].error, os.listdir(own.home)) == ("AirflowSensorTimeout", ["precious"])


def test_python_and_the_shell_share_one_disk(own):
    with DAG("d") as dag:
        write = PythonOperator(task_id="write", python_callable=lambda: (own.home / "x").write_text("1"))
        write >> BashOperator(task_id="move", bash_command=f"test -f {own.home}/x && rm {own.file}")
        dag.leaves[0] >> PythonOperator(task_id="look", python_callable=lambda: os.listdir(own.home))
    assert (simulate(dag)["look"].return_value, os.listdir(own.home)) == (["x"], ["precious"])


def test_what_a_file_writes_as_it_is_parsed_is_there_for_every_simulation(own):
    (own.home / "d.py").write_text(f"""
import os
from airflow.sdk import DAG, task
os.makedirs("{own.home}/out")
os.remove("{own.file}")
with DAG("d"):
    @task
    def t():
        open("{own.home}/out/x", "x").close()
        return os.listdir("{own.home}")
    t()
""")
    dags = load(own.home / "d.py")
    assert [simulate(dags)["t"].return_value for _ in range(2)] == [["d.py", "out"]] * 2
    assert sorted(os.listdir(own.home)) == ["d.py", "precious"]


def test_a_file_too_large_to_copy_is_refused_but_can_be_moved(own, monkeypatch):
    monkeypatch.setattr(disk, "LARGEST_COPY", 3)
    assert "too large" in simulate(dag_of(lambda: own.file.open("a")))["t0"].failure.message
    assert result_of(lambda: own.file.rename(own.home / "moved").read_text()) == "precious"


def test_a_link_left_by_a_killed_simulation_is_no_file(own):
    path = own.temp / "x"
    path.symlink_to(f"{own.temp}/deferlab-1-gone{path}")
    assert result_of(lambda: path.write_text("1") and path.read_text()) == "1"


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_sqlite_works_on_a_copy(own, journal):
    path = own.home / "my data.db"
    with closing(sqlite3.connect(path)) as real:
        real.executescript(f"pragma journal_mode={journal}; create table t(x); insert into t values (1), (2)")

        def count():
            uri = f"{path.as_uri()}?mode=ro"
            return sqlite3.connect(uri, uri=True).execute("select count(*) from t").fetchone()[0]

        def delete():
            with closing(sqlite3.connect(path)) as connection, connection:
                connection.execute("delete from t where x = 1")

        files = sorted(os.listdir(own.home))
        assert [result_of(count), result_of(delete, count), count()] == [2, 1, 2]
        assert sorted(os.listdir(own.home)) == files
