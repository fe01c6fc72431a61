"""Find the notebooks in a folder of handed-in work, and whose they are."""

import re
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from io import FileIO
from pathlib import Path, PurePath, PurePosixPath
from typing import IO
from unicodedata import normalize

from deferlab.course.source import lessons
from deferlab.course.stamp import FORMAT, Notebook, read_notebook
from deferlab.locales import LANGUAGES
from deferlab.messages import Message

MOST_MEGABYTES = 50
_ARCHIVE_PREFIX = "deferlab-"

_Files = dict[PurePath, Callable[[], IO[bytes]]]


@dataclass(frozen=True)
class Submission:
    """One notebook, or else the `problem` that kept a file from being one."""

    learner: str
    file: str
    problem: Message | None = None
    notebook: Notebook | None = None
    lesson: str = ""
    modules: dict[str, bytes] = field(default_factory=dict)  # the Python files beside it
    is_loose: bool = False  # so those files may be anyone's


def submissions(folder: Path) -> list[Submission]:
    """Each folder, zip file or loose notebook directly in `folder` is one learner's."""
    paths = [path for path in sorted(folder.rglob("*")) if _is_visible(path.relative_to(folder))]
    on_disk: _Files = {path.relative_to(folder): partial(FileIO, path) for path in paths if path.is_file()}
    work = [path for path in on_disk if path.suffix.lower() in (".ipynb", ".zip")]
    # Beside other learners, a folder called "ko" is a person's. With none, it is an edition of the course.
    editions = LANGUAGES if all(path.parts[0] in LANGUAGES for path in work) else ()
    found: list[Submission] = []
    for path in work:
        learner = _learner(path, folder, editions)
        if path.suffix.lower() == ".zip":
            found += _archive(learner, folder / path)
        else:
            found += [replace(one, is_loose=not path.parts[1:]) for one in _notebook(learner, path, on_disk)]
    present = {submission.learner for submission in found}
    for path in paths:
        if path.parent == folder and (path.is_dir() or path.suffix.lower() == ".zip"):
            inside = PurePath(path.name, "file") if path.is_dir() else PurePath(path.name)
            learner = _learner(inside, folder, editions)
            if learner not in present and path.name not in editions:
                found.append(
                    Submission(learner, _readable(path.name), Message("There is no lesson notebook in it."))
                )
    return found


def _is_visible(path: PurePath) -> bool:
    return not any(part.startswith(".") or part in ("__MACOSX", "__pycache__") for part in path.parts)


def _learner(path: PurePath, folder: Path, editions: Collection[str]) -> str:
    if folders := [part for part in path.parts[:-1] if part not in editions]:
        return _readable(folders[0].removeprefix(_ARCHIVE_PREFIX) or folders[0])  # an unpacked download
    name = path.stem.removeprefix(_ARCHIVE_PREFIX)
    for source in lessons():
        name = re.sub(rf"[ _-]*{re.escape(source.name)}(\.new-\w+)?[ _-]*", " ", name).strip()
    return _readable(name or folder.resolve().name)


def _readable(name: str) -> str:
    """A Mac stores kana and Hangul in pieces, and a name that is not valid text cannot be written out."""
    return normalize("NFC", name.encode(errors="backslashreplace").decode())


def _archive(learner: str, path: Path) -> list[Submission]:
    """Members are read and never extracted, so their names cannot lead anywhere."""
    try:
        with zipfile.ZipFile(path) as archive:
            files: _Files = {PurePosixPath(name): partial(archive.open, name) for name in archive.namelist()}
            names = [name for name in files if name.suffix.lower() == ".ipynb" and _is_visible(name)]
            return [submission for name in names for submission in _notebook(learner, name, files)]
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return [Submission(learner, _readable(path.name), Message("It cannot be opened."))]


def _notebook(learner: str, path: PurePath, files: _Files) -> Iterator[Submission]:
    submission = partial(Submission, learner, _readable(path.name))
    content = _content(files[path])
    notebook = read_notebook(content)
    if len(content) > MOST_MEGABYTES * 10**6:
        yield submission(Message("It is larger than {size} MB.", size=MOST_MEGABYTES))
    elif notebook is None:
        yield submission(Message("It cannot be opened."))
    elif notebook.stamp and notebook.stamp.format > FORMAT:
        yield submission(Message("It needs a newer release of deferlab."))
    elif (lesson := _lesson_of(notebook)) in {source.number for source in lessons()}:
        beside = [other for other in files if other.suffix == ".py" and other.parent == path.parent]
        yield submission(None, notebook, lesson, {other.name: _content(files[other]) for other in beside})
    elif lesson != "index":
        yield submission(Message("It is not a lesson of this course."))


def _content(open_file: Callable[[], IO[bytes]]) -> bytes:
    with suppress(Exception), open_file() as file:  # each compression method has errors of its own
        return file.read(MOST_MEGABYTES * 10**6 + 1)
    return b""


def _lesson_of(notebook: Notebook) -> str:
    """Some editors drop a notebook's metadata, but its first cell names the lesson too."""
    if notebook.stamp:
        return notebook.stamp.lesson
    named = re.search(r"""\bLesson\(["'](\d\d)""", "\n".join(notebook.code))
    return named[1] if named else ""
