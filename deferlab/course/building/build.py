"""Turn a lesson's source into an executed notebook that is the same on every machine."""

import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

from deferlab.course.building.cells import assemble
from deferlab.course.sections import SourceError
from deferlab.course.source import Course, LessonSource
from deferlab.course.stamp import WIDGET_VIEW, Json, read_notebook
from deferlab.course.writing import write_whole

_CELL_SECONDS = 120
_MOST_AT_ONCE = 4


def build_course(course: Course, names: Iterable[str] = (), languages: Iterable[str] = ()) -> Iterator[Path]:
    """Build these lessons in these languages, or else all in all, and give each notebook's path.

    :raises SourceError: at the first mistake. Every source is read before any notebook is run.
    """
    sources = [course.lesson_named(name) for name in names] or course.sources()
    languages = list(languages) or course.languages
    numbers = [lesson.number for lesson in course.lessons()]
    if not numbers or len(set(numbers)) < len(numbers):
        raise SourceError(f"{course.folder}: each lesson needs a folder such as source/01-name, and a number")
    if unknown := set(languages) - set(course.languages):
        raise SourceError(f"{course.index.folder / min(unknown)}.md is missing")
    editions = [(source, language) for source in sources for language in languages]
    drafts = [(source, language, _draft(source, language)) for source, language in editions]
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_AT_ONCE))
    try:
        yield from pool.map(lambda draft: _write(*draft), drafts)
    finally:
        pool.shutdown(cancel_futures=True)


def _draft(source: LessonSource, language: str) -> Json:
    source.stamp(language)
    if problems := source.translation_problems(language):
        raise SourceError("\n\n".join(problems))
    path = source.notebook_path(language)
    old = read_notebook(path.read_bytes()) if path.exists() else None
    if old and not old.is_unedited:
        raise SourceError(f"{path} was edited, and building would lose that. Move it away, or delete it.")
    return assemble(source, language)


def _write(source: LessonSource, language: str, draft: Json) -> Path:
    notebook = nbformat.from_dict(draft)  # type: ignore[no-untyped-call]
    path = source.notebook_path(language)
    if any(cell.cell_type == "code" for cell in notebook.cells):
        try:
            _execute(notebook, source.course, language)
        except (CellExecutionError, CellTimeoutError, DeadKernelError, SourceError) as error:
            told = re.sub(r"\x1b\[[\d;]*m", "", str(error))  # IPython's colours
            raise SourceError(f"{language}/{path.name}: {told}") from None
    path.parent.mkdir(exist_ok=True)
    write_whole(path, f"{nbformat.writes(notebook)}\n".encode())  # type: ignore[no-untyped-call]
    return path


def _execute(notebook: Any, course: Course, language: str) -> None:
    metadata = dict(notebook.metadata)
    with TemporaryDirectory() as scratch:  # some lessons write files
        course.copy_source(Path(scratch))
        Path(scratch, language).mkdir()
        NotebookClient(
            notebook,
            timeout=_CELL_SECONDS,
            record_timing=False,
            store_widget_state=False,
            resources={"metadata": {"path": str(Path(scratch, language))}},
        ).execute()
    notebook.metadata = metadata
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = _static_outputs(cell.outputs)


def _static_outputs(outputs: list[Any]) -> list[Any]:
    """Drop what needs a live kernel, and join printed text, which arrives in arbitrary pieces."""
    kept: list[Any] = []
    for output in outputs:
        if output.output_type == "error":  # from display(), which does not fail its cell
            raise SourceError("\n".join(output.traceback))
        output.get("data", {}).pop(WIDGET_VIEW, None)
        if kept and output.output_type == "stream" and kept[-1].get("name") == output.name:
            kept[-1].text += output.text
        else:
            kept.append(output)
    return kept
