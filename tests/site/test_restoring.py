"""Bringing a download back."""

import io
import json
import zipfile

import pytest

from deferlab.course.stamp import FORMAT, digest
from deferlab.site.restoring import restore


def notebook(code):
    handed_out = [{"cell_type": "code", "source": "start"}]
    stamp = {"format": FORMAT, "digest": digest(handed_out)}
    return json.dumps({"cells": [{"cell_type": "code", "source": code}], "metadata": {"deferlab": stamp}})


def bring_back(root, files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return restore(content.getvalue(), root / "en", ["en", "ja"])


def texts(root):
    return {path.relative_to(root).as_posix(): path.read_text() for path in root.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("here", "there", "kept"),
    [
        ("start", "theirs", ["theirs"]),
        ("mine", "start", ["mine"]),
        ("mine", "mine", ["mine"]),
        ("mine", "theirs", ["mine", "theirs"]),
    ],
)
def test_no_edit_is_lost_on_either_side(tmp_path, here, there, kept):
    (tmp_path / "en").mkdir()
    (tmp_path / "en/a.ipynb").write_text(notebook(here))
    for _ in range(2):
        bring_back(tmp_path, {"en/a.ipynb": notebook(there)})
    assert [text for _, text in sorted(texts(tmp_path).items())] == list(map(notebook, kept))


def test_progress_is_joined(tmp_path):
    (tmp_path / "en").mkdir()
    (tmp_path / "en/progress.txt").write_text("\n00 a\n01 b")
    bring_back(tmp_path, {"en/a.ipynb": notebook("x"), "en/progress.txt": "\r\n00 a\r\n02 c"})
    assert texts(tmp_path)["en/progress.txt"] == "\n00 a\n01 b\n02 c"


def test_a_zip_that_was_packed_again_stays_inside_the_course(tmp_path):
    names = ["deferlab-ana/ja/a.ipynb", "loose.py", "__MACOSX/ja/._a.ipynb", "../up.py", "ja/../../up.py"]
    bring_back(tmp_path / "home", dict.fromkeys(names, notebook("x")))
    assert sorted(texts(tmp_path)) == ["home/en/loose.py", "home/ja/a.ipynb"]


def test_what_is_no_download_changes_nothing(tmp_path):
    assert "not a zip" in restore(b"PK nonsense", tmp_path / "en", ["en"])[0]
    assert "not a zip" in bring_back(tmp_path, {"photo.jpg": "x"})[0]
    assert "more than" in bring_back(tmp_path, {f"en/{number}.ipynb": "" for number in range(2001)})[0]
    assert texts(tmp_path) == {}
