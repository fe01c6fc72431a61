"""The capstone's export gives the learner's own files, and never touches other work."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from deferlab import DeferlabError, simulate
from deferlab.cli.world_file import read_world
from deferlab.course.export import export
from deferlab.course.source import lesson_named

FILES = {"dags": "nightly_sales.py", "plugins": "store_uploads.py", "tests": "test_store_uploads.py"}


def write(key):
    [cell] = [section.body for section in lesson_named("09").edition("ja") if section.key == key]
    magic, _, code = cell.partition("\n")
    Path(magic.split()[1]).write_text(code + "\n", encoding="utf-8")


def append(file, text):
    with open(file, "a", encoding="utf-8") as opened:
        opened.write(text)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*.py")}


def own_files():
    return {f"{place}/{name}": Path(name).read_bytes() for place, name in FILES.items()}


@pytest.fixture(autouse=True)
def solved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for key in ("solution: deferring_sensor", "solution: rescue", "code: unit-test"):
        write(key)


def test_the_learners_files_are_copied_and_earlier_work_is_kept(capsys):
    append("store_uploads.py", "# 私の解答\n")
    export("project", **FILES)
    export("project", **FILES)
    assert contents("project") == own_files()
    assert not Path("project-2").exists()

    append("project/dags/nightly_sales.py", "# edited after the export\n")
    edited = contents("project")
    Path("project-2").write_text("a file, not a folder")
    export("project", **FILES)
    assert (contents("project"), contents("project-3")) == (edited, own_files())
    assert "project holds other work" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["deferring_sensor", "rescue"])
def test_an_unsolved_exercise_exports_nothing(name, capsys):
    write(f"exercise: {name}")
    export("project", **FILES)
    assert f'lesson.check("{name}")' in capsys.readouterr().out
    assert not Path("project").exists()


def test_a_file_that_needs_deferlab_is_refused():
    append("test_store_uploads.py", "def helper():\n    import deferlab.sdk\n")
    with pytest.raises(DeferlabError, match="imports deferlab"):
        export("project", **FILES)
    assert not Path("project").exists()


def test_the_lessons_command_shows_the_project_loading_the_stores():
    write("code: world")
    export("sales_project", **FILES, world="sales_world.py")
    for file in Path().glob("*.py"):
        file.unlink()  # the project must not lean on the notebook's folder
    [deploy] = [section.body for section in lesson_named("09").sections if section.key == "deploy"]
    [command] = [line for line in deploy.splitlines() if line.startswith("deferlab run")]
    arguments = [sys.executable, "-m", *command.split(), "--json"]
    done = subprocess.run(arguments, cwd="sales_project", capture_output=True, check=True, timeout=120)
    [run] = json.loads(done.stdout)["runs"]
    states = {name: run["tasks"][name]["state"] for name in ("load_busan", "load_lima", "report")}
    assert states == {"load_busan": "success", "load_lima": "skipped", "report": "success"}

    world = read_world(Path("sales_project/sales_world.py"))
    assert simulate("sales_project/dags", world=world, pools={"sales": 2})["load_busan"].return_value == 200
