"""Turn a lesson's source into an executed notebook that is the same on every machine."""

from collections.abc import Iterator
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from nbclient import NotebookClient

from deferlab.course.lesson import Lesson
from deferlab.course.source import INDEX, LessonSource, Section, SourceError, outline
from deferlab.course.stamp import FORMAT, WIDGET_VIEW, Json, Stamp, digest
from deferlab.locales import _, speaking

_CELL_SECONDS = 120


def build(source: LessonSource, language: str) -> None:
    """Write one lesson's executed notebook in one language.

    :raises SourceError: if its translation is missing or out of date.
    """
    source.stamp(language)
    if problems := source.translation_problems(language):
        raise SourceError("\n\n".join(problems))
    notebook = nbformat.from_dict(assemble(source, language))  # type: ignore[no-untyped-call]
    if source != INDEX:
        _execute(notebook)
    path = source.notebook_path(language)
    path.parent.mkdir(exist_ok=True)
    nbformat.validate(notebook)
    path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")  # type: ignore[no-untyped-call]


def assemble(source: LessonSource, language: str) -> Json:
    """The notebook before it is run."""
    with speaking(language):
        cells = [cell for section in source.edition(language) for cell in _cells(section)]
        if source != INDEX:
            links = _navigation(source)
            first_code = next(index for index, cell in enumerate(cells) if cell["cell_type"] == "code")
            cells.insert(min(first_code, 1), _setup(source, language))
            cells = [_markdown("navigation-top", links), *cells, _markdown("navigation-bottom", links)]
    metadata = {
        "deferlab": Stamp(FORMAT, source.number, language, digest(cells))._asdict(),
        "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"},
        "language_info": {"name": "python"},
    }
    return {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


def _cells(section: Section) -> Iterator[Json]:
    name = section.name
    if section.kind == "prose":
        yield _markdown(name, section.body)
    elif section.kind == "code":
        yield _code(f"code-{name}", section.body, hidden=section.detail == "hidden")
    elif section.kind == "exercise":
        yield _code(f"exercise-{name}", section.body)
        yield _code(f"check-{name}", f'lesson.check("{name}")')
        advice = _("Stuck? Remove the # from a line below and run this cell. Each run gives one more hint.")
        yield _code(f"help-{name}", f'# {advice}\n# lesson.hint("{name}")\n# lesson.solution("{name}")')


def _setup(source: LessonSource, language: str) -> Json:
    lines = [
        "# " + _("Run this cell first: click it, then press Shift+Enter."),
        "%load_ext deferlab",
        f"from {Lesson.__module__} import Lesson",
        "",
        f'lesson = Lesson("{source.number}", language="{language}")',
    ]
    return _code("setup", "\n".join(lines))


def _navigation(source: LessonSource) -> str:
    # Numbers and not titles, so that no notebook depends on another lesson's text.
    names = outline()
    if source.name not in names:
        raise SourceError(f"The index must link to {source.name}.ipynb")
    place = names.index(source.name)

    def label(name: str) -> str:
        return _("Lesson {number}", number=name[:2])

    return " · ".join(
        [
            *(f"[← {label(name)}]({name}.ipynb)" for name in names[:place][-1:]),
            "[{}](index.ipynb)".format(_("Course index")),
            *(f"[{label(name)} →]({name}.ipynb)" for name in names[place + 1 :][:1]),
        ]
    )


def _markdown(cell_id: str, text: str) -> Json:
    return {"cell_type": "markdown", "id": cell_id, "metadata": {}, "source": text}


def _code(cell_id: str, code: str, *, hidden: bool = False) -> Json:
    return {
        "cell_type": "code",
        "execution_count": None,
        "id": cell_id,
        "metadata": {"jupyter": {"source_hidden": True}} if hidden else {},
        "outputs": [],
        "source": code,
    }


def _execute(notebook: Any) -> None:
    metadata = dict(notebook.metadata)
    with TemporaryDirectory() as folder:  # some lessons write files
        NotebookClient(
            notebook,
            timeout=_CELL_SECONDS,
            record_timing=False,
            store_widget_state=False,
            resources={"metadata": {"path": folder}},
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
