"""The learner's own copy of the course."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from deferlab.course.source import BUILT_IN, Course
from deferlab.course.stamp import read_notebook
from deferlab.course.writing import write_whole
from deferlab.locales import _
from deferlab.messages import DeferlabError, Message

_COPY_MARK = "HANDED-OUT.txt"  # tells a copy of a course's source from its author's original


def hand_out(folder: Path, language: str, course: Course = BUILT_IN) -> list[str]:
    """`copy_edition`, and have Jupyter trust the copies."""
    news = copy_edition(folder, language, course)
    _trust(course.notebooks(language))
    return news


def copy_edition(folder: Path, language: str, course: Course) -> list[str]:
    """Copy the notebooks to `folder`/`language`, never overwriting a learner's edits.

    Returns a message for each lesson that has changed since it was last copied, or cannot be read.

    :raises DeferlabError: if the folder holds another course, or the course's original.
    """
    originals = course.notebooks(language)
    _refuse_other_work(folder, course)
    (folder / language).mkdir(parents=True, exist_ok=True)
    if not course.is_built_in:
        _renew_source(folder, course)
    return [line for original in originals for line in _place(original, folder / language / original.name)]


def _refuse_other_work(folder: Path, course: Course) -> None:
    indexes = (read_notebook(path.read_bytes()) for path in folder.glob("*/index.ipynb") if path.is_file())
    is_anothers = any(index and index.stamp and index.stamp.course != course.name for index in indexes)
    source = folder / "source"
    has_files = any(source.glob("*/*")) or any(source.glob("*.toml"))  # a copy gets its mark before these
    has_original = has_files and not (source / _COPY_MARK).exists()
    if is_anothers or (has_original and not course.is_built_in):
        raise DeferlabError(
            Message("{path} holds another course, or a course's source. Choose another folder.", path=folder)
        )


def _renew_source(folder: Path, course: Course) -> None:
    source = folder / "source"
    source.mkdir(exist_ok=True)
    write_whole(
        source / _COPY_MARK, b"The notebooks read this folder. deferlab lab replaces what is in it.\n"
    )
    course.copy_source(folder)
    wanted = {folder / path.relative_to(course.folder) for path in course.source_files()}
    for withdrawn in set(source.glob("*/*.md")) - wanted:  # or a renamed lesson would be there twice
        withdrawn.unlink(missing_ok=True)


def _place(original: Path, copy: Path) -> Iterator[str]:
    content = original.read_bytes()
    if not copy.exists():
        write_whole(copy, content)
        return
    ours = read_notebook(content)
    try:
        theirs = read_notebook(copy.read_bytes())
    except OSError:
        theirs = None
    assert ours
    if theirs and ours.digest in (theirs.digest, theirs.stamp and theirs.stamp.digest):
        return
    if theirs and theirs.is_unedited:
        write_whole(copy, content)
        yield _("{name} has changed. You had not edited it, so it was updated.", name=copy.name)
        return
    beside = copy.with_suffix(f".new-{ours.digest[:6]}.ipynb")
    if not beside.exists():
        write_whole(beside, content)
    names = {"name": copy.name, "beside": beside.name}
    if theirs:
        yield _("{name} has changed. Your copy is kept as it is; the new lesson is {beside}.", **names)
    else:
        yield _(
            "{name} cannot be read as a notebook. It is kept as it is; a fresh copy is {beside}.", **names
        )


def _trust(originals: list[Path]) -> None:
    """A signature is of the content, so this trusts exact copies and nothing else in the folder."""
    import nbformat
    from nbformat.sign import NotebookNotary

    notary = NotebookNotary()  # type: ignore[no-untyped-call]
    with closing(notary.store):
        for path in originals:
            notary.sign(nbformat.read(path, as_version=4))  # type: ignore[no-untyped-call]
