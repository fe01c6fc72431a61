"""The learner's copy, and starting JupyterLab on it."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import nbformat
import pytest
from nbformat.sign import NotebookNotary

from deferlab.course.server import users_language
from deferlab.course.source import Course
from deferlab.course.stamp import WIDGET_VIEW, digest
from deferlab.course.workspace import hand_out


@pytest.fixture
def release(tmp_path):
    """Hand out a course whose one lesson has this text."""

    def start(text):
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(text, id="only")])
        notebook.metadata.deferlab = {"format": 1, "lesson": "00", "digest": digest(notebook.cells)}
        (tmp_path / "course/en").mkdir(parents=True, exist_ok=True)
        nbformat.write(notebook, tmp_path / "course/en/00-a.ipynb")
        (tmp_path / "course/source").mkdir(exist_ok=True)
        (tmp_path / "course/source/course.toml").write_text('name = "small"')
        return hand_out(tmp_path / "mine", "en", Course(tmp_path / "course"))

    return start


@pytest.fixture
def copy(tmp_path, release):
    assert release("old = 1") == []
    return tmp_path / "mine/en/00-a.ipynb"


def is_trusted(path):
    notary = NotebookNotary()
    with closing(notary.store):
        return notary.check_signature(nbformat.read(path, as_version=4))


def test_an_edit_is_kept_in_silence_and_is_not_signed(copy, release):
    assert is_trusted(copy)
    copy.write_text(edited := copy.read_text().replace("old = 1", "mine = 1"))
    assert release("old = 1") == []
    assert copy.read_text() == edited and not is_trusted(copy)


def test_a_copy_that_was_only_run_is_updated(copy, release):
    copy.write_text(copy.read_text().replace('"execution_count": null', '"execution_count": 1'))
    [news] = release("new = 1")
    assert "00-a.ipynb has changed" in news and "new = 1" in copy.read_text()
    assert release("new = 1") == []


@pytest.mark.parametrize("edit", [("old = 1", "mine = 1"), ("{", "broken"), ('"format": 1', '"format": 99')])
def test_a_changed_lesson_goes_beside_an_edited_copy(copy, release, edit):
    copy.write_text(edited := copy.read_text().replace(*edit))
    [news] = release("new = 1")
    [beside] = copy.parent.glob("*.new-*")
    assert beside.name in news and "new = 1" in beside.read_text() and is_trusted(beside)
    beside.write_text("edited too")
    assert release("new = 1") == [news]
    assert (copy.read_text(), beside.read_text()) == (edited, "edited too")


@pytest.mark.parametrize("content", [b"", b'{"cells": [', b"<<<<<<< HEAD", b"\xff\x00", None])
def test_an_unreadable_copy_is_called_so_and_kept(copy, release, content):
    copy.unlink()
    copy.mkdir() if content is None else copy.write_bytes(content)
    [news] = release("old = 1")
    [beside] = copy.parent.glob("*.new-*")
    assert news.startswith("00-a.ipynb cannot be read") and beside.name in news
    assert "old = 1" in beside.read_text() and (content is None or copy.read_bytes() == content)


def test_a_second_command_may_hand_out_in_the_middle_of_the_first(tmp_path, release, monkeypatch):
    replace = Path.replace

    def after_the_other_command(partial, target):
        monkeypatch.setattr(Path, "replace", replace)
        assert release("old = 1") == []
        return replace(partial, target)

    monkeypatch.setattr(Path, "replace", after_the_other_command)
    assert release("old = 1") == []
    [copy] = (tmp_path / "mine/en").iterdir()
    assert copy.read_bytes() == (tmp_path / "course/en/00-a.ipynb").read_bytes()


def test_a_deleted_lesson_comes_back(copy, release):
    copy.unlink()
    assert release("old = 1") == [] and copy.exists()


@pytest.mark.parametrize(
    ("variables", "language"),
    [
        ({"LANG": "ja_JP.eucJP"}, "ja"),
        ({"LANG": "ja_JP.UTF-8", "LC_ALL": "es_MX"}, "es"),
        ({"LANG": "ja_JP.UTF-8", "DEFERLAB_LANG": "ko"}, "ko"),
        ({"LANG": "fr_FR.UTF-8"}, "en"),
        ({"LANG": "C"}, "en"),
        ({"LANG": "es_ES", "DEFERLAB_LANG": "ja-JP"}, "ja"),
        ({"LANG": "es_ES", "DEFERLAB_LANG": "fr"}, "es"),
    ],
)
def test_the_language_follows_the_locale(monkeypatch, variables, language):
    monkeypatch.setattr(os, "environ", variables)
    assert users_language() == language


def test_lab_starts_in_an_awkward_place_with_jupyters_own_safeguards(tmp_path):
    folder = tmp_path / "研修 資料"
    home = tmp_path / "home"
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    flags = ["--no-browser", "--allow-root", "--port=0"]
    with (tmp_path / "log").open("wb") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", "deferlab", "lab", folder, "--lang", "ja-JP", "--", *flags],
            env={"HOME": str(home), "PATH": "", "JUPYTER_RUNTIME_DIR": str(tmp_path), **ascii_only},
            stdout=log,
            stderr=log,
        )
    try:
        deadline = time.monotonic() + 60
        while not list(tmp_path.glob("jpserver-*-open.html")):
            assert server.poll() is None and time.monotonic() < deadline, (tmp_path / "log").read_bytes()
            time.sleep(0.1)
        details = json.loads(next(tmp_path.glob("jpserver-*.json")).read_bytes())
        assert (details["hostname"], details["root_dir"]) == ("localhost", str(folder))

        def get(path, token=details["token"], **request):
            url = f"{details['url']}{path}?token={token}"
            return build_opener(ProxyHandler({})).open(Request(url, **request))

        with pytest.raises(HTTPError, match="403"):
            get("api/contents", token="")
        assert b"ja/index.ipynb" in next(tmp_path.glob("jpserver-*-open.html")).read_bytes()
        model = json.load(get("api/contents/ja/00-start.ipynb"))
        cells = model["content"]["cells"]
        assert {cell["metadata"]["trusted"] for cell in cells if cell["cell_type"] == "code"} == {True}
        [button] = next(cell for cell in cells if cell["id"] == "download-work")["outputs"]
        button["data"][WIDGET_VIEW] = {"model_id": "gone-with-its-kernel"}
        get("api/contents/ja/saved.ipynb", data=json.dumps(model).encode(), method="PUT")
        assert (folder / "ja/saved.ipynb").read_bytes() == (folder / "ja/00-start.ipynb").read_bytes()
        setting = json.load(get("lab/api/settings/@jupyterlab/translation-extension:plugin"))
        assert setting["schema"]["properties"]["locale"]["default"] == "ja_JP"
        assert not list(home.rglob("*.jupyterlab-settings"))
    finally:
        server.terminate()
        server.wait()
