"""Read a folder of handed-in work as one tree, in which an archive is a folder like any other."""

import io
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO
from unicodedata import normalize

from deferlab.course.source import BUILT_IN, Course
from deferlab.course.stamp import FORMAT, Notebook, read_notebook
from deferlab.locales import language
from deferlab.messages import Message

MOST_MEGABYTES = 50
_MOST_ARCHIVE_MEGABYTES = 200  # of an archive inside another, which is held in memory
_MOST_NESTING = 4

ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
OTHER_ARCHIVE = re.compile(r"(\.tar)?\.(7z|rar|zipx|lzh|alz|egg|cab|dmg|gz|bz2|xz|zst)$", re.IGNORECASE)
_MAY_BE_NOTEBOOK = re.compile(r"\.(json|txt)$|^[^.]*$", re.IGNORECASE)  # as browsers and Drive rename it
_LITTER = re.compile(r"\..*|__MACOSX|__pycache__|site-packages|Thumbs\.db|desktop\.ini|.*:Zone\.Identifier")
_IN_ICLOUD = re.compile(r"\.(.+)\.icloud")  # what a Mac leaves of a file that is not downloaded
_WINDOWS_CODE_PAGES = {"ja": "cp932", "ko": "cp949"}

_Opener = Callable[[], IO[bytes]]


@dataclass
class Entry:
    """A folder, an archive or a file."""

    name: str
    children: "list[Entry] | None" = None  # None for a file
    problem: Message | None = None
    notebook: Notebook | None = None
    lesson: str = ""  # its number, if this is a lesson's notebook that can be graded
    content: bytes = field(default=b"", repr=False)  # of a Python file
    course: Course = field(default=BUILT_IN, repr=False)  # that it is graded against

    def walk(self) -> "Iterator[Entry]":
        """This entry, and all that is in it."""
        yield self
        for child in self.children or ():
            yield from child.walk()

    @property
    def lessons(self) -> set[str]:
        """The numbers of the lessons in it."""
        return {entry.lesson for entry in self.walk() if entry.lesson}


def read_tree(path: Path, course: Course = BUILT_IN) -> Entry:
    """Archives are read and never extracted, so their members' names cannot lead anywhere."""
    root = _read(path)
    numbers = {source.number: source.is_lesson for source in course.sources()}
    for entry in root.walk():
        _identify(entry, course, numbers)
    return root


def _read(path: Path) -> Entry:
    name = _readable(path.name)
    with suppress(OSError):
        if absent := _IN_ICLOUD.fullmatch(name):
            name = absent[1]
        elif path.is_file():
            return _file(name, partial(io.FileIO, path), 0)
        elif path.resolve() not in map(Path.resolve, path.parents):  # a link may lead back up
            inside = [p for p in sorted(path.iterdir()) if _is_wanted(p.name) or _IN_ICLOUD.fullmatch(p.name)]
            return Entry(name, [_read(child) for child in inside])
    return _unopened(name)


def _unopened(name: str) -> Entry:
    return Entry(name, problem=Message("It cannot be opened."))


def _is_wanted(name: str) -> bool:
    return not _LITTER.fullmatch(name)


def _readable(name: str) -> str:
    """A Mac stores kana and Hangul in pieces, and a name that is not valid text cannot be written out."""
    return normalize("NFC", name.encode(errors="backslashreplace").decode())


class _TooLarge(Exception):
    pass


def _content(open_file: _Opener, megabytes: int) -> bytes:
    with open_file() as file:
        content = file.read(megabytes * 10**6 + 1)
    if len(content) > megabytes * 10**6:
        raise _TooLarge(Message("It is larger than {size} MB.", size=megabytes))
    return content


def _file(name: str, open_file: _Opener, nesting: int) -> Entry:
    try:
        if ARCHIVE.search(name) and nesting < _MOST_NESTING:
            file = io.BytesIO(_content(open_file, _MOST_ARCHIVE_MEGABYTES)) if nesting else open_file()
            with file:
                return _archive(name, file, nesting + 1)
        if ARCHIVE.search(name) or OTHER_ARCHIVE.search(name):
            return Entry(name, problem=Message("deferlab cannot unpack it. Unpack it, and grade again."))
        if name.endswith(".py"):
            return Entry(name, content=_content(open_file, MOST_MEGABYTES))
        if ".ipynb" in name.lower() or _MAY_BE_NOTEBOOK.search(name):
            return _notebook(name, read_notebook(_content(open_file, MOST_MEGABYTES)))
    except _TooLarge as error:
        return Entry(name, problem=error.args[0])
    except Exception:  # each compression method has errors of its own
        return _unopened(name)
    return Entry(name)


def _archive(name: str, file: IO[bytes], nesting: int) -> Entry:
    top: list[Entry] = []
    folders: dict[tuple[str, ...], list[Entry]] = {(): top}

    def folder(parts: tuple[str, ...]) -> list[Entry]:
        if parts not in folders:
            folders[parts] = []
            folder(parts[:-1]).append(Entry(parts[-1], folders[parts]))
        return folders[parts]

    for member, open_member in _zip_members(file) if name.lower().endswith(".zip") else _tar_members(file):
        path = _readable(member).replace("\\", "/")  # PowerShell writes backslashes
        parts = tuple(part for part in path.split("/") if part.strip("."))
        if not parts or not all(map(_is_wanted, parts)):
            continue
        if path.endswith("/"):
            folder(parts)
        else:
            folder(parts[:-1]).append(_file(parts[-1], open_member, nesting))
    return Entry(name, top)


def _zip_members(file: IO[bytes]) -> Iterator[tuple[str, _Opener]]:
    with _open_zip(file) as archive:
        for member in archive.infolist():
            yield member.filename, partial(archive.open, member)


def _open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    """Neither says how its names are encoded: a Mac writes UTF-8, and Windows its language's code page."""
    for encoding in ("utf-8", _WINDOWS_CODE_PAGES.get(language(), "cp850")):
        with suppress(UnicodeDecodeError):
            return zipfile.ZipFile(file, metadata_encoding=encoding)
    return zipfile.ZipFile(file)


def _tar_members(file: IO[bytes]) -> Iterator[tuple[str, _Opener]]:
    with tarfile.open(fileobj=file, encoding="utf-8") as archive:

        def open_member(member: tarfile.TarInfo) -> IO[bytes]:
            return archive.extractfile(member) or io.BytesIO()

        for member in archive:
            yield member.name + "/" * member.isdir(), partial(open_member, member)


def _notebook(name: str, notebook: Notebook | None) -> Entry:
    if notebook is None:
        return _unopened(name) if ".ipynb" in name.lower() else Entry(name)
    if notebook.stamp and notebook.stamp.format > FORMAT:
        return Entry(name, problem=Message("It needs a newer release of deferlab."))
    return Entry(name, notebook=notebook)


def _identify(entry: Entry, course: Course, numbers: Mapping[str, bool]) -> None:
    """Say which lesson a notebook is. `numbers` tells of each of the course's whether it is a lesson."""
    entry.course = course
    if entry.notebook:
        number = _number_of(entry.notebook, course)
        if number not in numbers:
            entry.notebook = None
            entry.problem = Message("It is not a lesson of this course.")
        elif numbers[number]:
            entry.lesson = number


def _number_of(notebook: Notebook, course: Course) -> str:
    """Some editors drop a notebook's metadata, but its first cell names the lesson too."""
    if notebook.stamp:
        return notebook.stamp.lesson if notebook.stamp.course == course.name else ""
    named = re.search(r"""\bLesson\(["'](\w+)(.*)""", "\n".join(notebook.code))
    return named[1] if named and ("course=" not in named[2]) == course.is_built_in else ""
