"""Bring a learner's downloaded work back, and lose neither that nor what they have done here since."""

import io
import zipfile
from collections.abc import Collection
from hashlib import sha256
from pathlib import Path
from unicodedata import normalize

from deferlab.course.download import MOST_MEGABYTES
from deferlab.course.progress import PROGRESS_FILE
from deferlab.course.stamp import read_notebook
from deferlab.locales import _

_MOST_FILES = 2000


def restore(content: bytes, edition: Path, languages: Collection[str]) -> list[str]:
    """Unpack a zip file beside the folder of the open `edition`. Gives the lines to tell the learner."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            if len(members) > _MOST_FILES or sum(one.file_size for one in members) > MOST_MEGABYTES * 10**6:
                limits = {"size": MOST_MEGABYTES, "count": _MOST_FILES}
                return [_("It holds more than {size} MB or {count} files. Nothing was changed.", **limits)]
            places = {member: _place_of(member.filename, edition, languages) for member in members}
            files = {place: archive.read(member) for member, place in places.items() if place}
    except Exception:  # each compression method has errors of its own
        files = {}
    if not any(path.suffix == ".ipynb" for path in files):
        return [_("This is not a zip file of notebooks. Nothing was changed.")]
    lines = [line for path, data in sorted(files.items()) if (line := _put(path, data, edition.parent))]
    return lines or [_("Everything in it is here already.")]


def _place_of(member: str, edition: Path, languages: Collection[str]) -> Path | None:
    """The zip may have been unpacked and packed again, with a folder more or less."""
    parts = [part for part in normalize("NFC", member).replace("\\", "/").split("/") if part]
    if any(part.startswith((".", "__MACOSX", "__pycache__")) for part in parts):
        return None
    first = next((index for index, part in enumerate(parts[:-1]) if part in languages), None)
    return edition.joinpath(*parts) if first is None else edition.parent.joinpath(*parts[first:])


def _put(path: Path, data: bytes, root: Path) -> str | None:
    name = path.relative_to(root).as_posix()
    if path.is_dir() or any(folder.is_file() for folder in path.parents):
        return _("{name} was left out: another file or folder has its name.", name=name)
    present = path.read_bytes() if path.exists() else None
    if present and path.name == PROGRESS_FILE:
        lines = dict.fromkeys([*present.splitlines(), *data.splitlines()])
        path.write_bytes(b"\n".join(lines))
        return _("{name} is back.", name=name) if lines.keys() - present.splitlines() else None
    theirs = read_notebook(data)
    ours = read_notebook(present) if present else None
    if present == data or (theirs and ours and (theirs.digest == ours.digest or theirs.is_unedited)):
        return None
    if present is None or (theirs and ours and ours.is_unedited):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return None if theirs and theirs.is_unedited else _("{name} is back.", name=name)
    beside = path.with_stem(f"{path.stem}_zip_{sha256(data).hexdigest()[:6]}")
    if not beside.exists():
        beside.write_bytes(data)
    return _("{name} here is different, and is kept. The zip's is {beside}.", name=name, beside=beside.name)
