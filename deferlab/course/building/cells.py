"""The cells of a lesson's notebook, before it is run."""

from collections.abc import Iterator

from deferlab.course.hidden_code import exercises_of
from deferlab.course.lesson import Lesson
from deferlab.course.sections import Section, SourceError
from deferlab.course.source import LessonSource
from deferlab.course.stamp import FORMAT, Json, Stamp, digest
from deferlab.locales import _, edition_for, speaking


def assemble(source: LessonSource, language: str) -> Json:
    """The notebook before it is run.

    :raises SourceError: if an exercise lacks a part, or the index lacks the lesson.
    """
    _require_whole_exercises(source)
    with speaking(edition_for(language) or "en"):
        cells = [cell for section in source.edition(language) for cell in _cells(section, source, language)]
        if source.is_lesson:
            after_title = int(bool(cells) and cells[0]["cell_type"] == "markdown")
            cells[after_title:after_title] = [*_about(source), _setup(source, language)]
        if source != source.course.index:
            links = _navigation(source)
            cells = [_markdown("navigation-top", links), *cells, _markdown("navigation-bottom", links)]
    ids = [cell["id"] for cell in cells]
    if twice := {one for one in ids if ids.count(one) > 1}:  # nbformat would give one of them a random id
        raise SourceError(
            f"{source.name}: two cells would have the id {min(twice)}; rename the prose section"
        )
    metadata = {
        "deferlab": Stamp(FORMAT, source.number, language, digest(cells), source.course.name)._asdict(),
        "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"},
        "language_info": {"name": "python"},
    }
    return {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


def _require_whole_exercises(source: LessonSource) -> None:
    names = set(exercises_of(source))
    if unsolved := names - set(source.names_of("solution")):
        raise SourceError(f"{source.name}: give a <!-- solution: {min(unsolved)} -->")
    if stray := {*source.names_of("solution"), *source.names_of("hint")} - names:
        raise SourceError(f"{source.name}: {min(stray)} has a hint or a solution, but is no exercise")


def _cells(section: Section, source: LessonSource, language: str) -> Iterator[Json]:
    name = section.name
    if section.kind == "prose":
        yield _markdown(name, section.body)
    elif section.kind == "code":
        yield _code(f"code-{name}", section.body)
    elif section.kind == "predict":
        yield _code(f"predict-{name}", f'lesson.predict("{name}")')
    elif section.kind == "exercise":
        yield _code(f"exercise-{name}", section.body)
        yield _code(f"check-{name}", f'lesson.check("{name}")')
    elif section.kind in ("download", "progress"):
        # It needs no other cell, since it is the one that a learner comes back to after a restart.
        call = f"{_new_lesson(source, language)}.{section.kind}()"
        yield _code(f"{section.kind}-{name}", f"from {Lesson.__module__} import Lesson\n\n{call}")


def _new_lesson(source: LessonSource, language: str) -> str:
    course = "" if source.course.is_built_in else ', course=".."'
    return f'Lesson("{source.number}", language="{language}"{course})'


def _setup(source: LessonSource, language: str) -> Json:
    lines = [
        "# " + _("Run this cell first: click it, then press Shift+Enter."),
        "%load_ext deferlab",
        f"from {Lesson.__module__} import Lesson",
        "",
        f"lesson = {_new_lesson(source, language)}",
    ]
    return _code("setup", "\n".join(lines))


def _about(source: LessonSource) -> Iterator[Json]:
    """The cell that states its time and its prerequisites."""
    parts = [_("About {minutes} minutes", minutes=source.minutes)] if source.minutes else []
    if source.prerequisites:
        needed = map(source.course.lesson_named, source.prerequisites)
        links = ", ".join(f"[{_label(lesson)}]({lesson.name}.ipynb)" for lesson in needed)
        parts.append(_("Builds on: {lessons}", lessons=links))
    elif source.prerequisites is not None:
        parts.append(_("Needs no earlier lesson"))
    if parts:
        yield _markdown("about-this-lesson", "> " + " · ".join(parts))


def _label(source: LessonSource) -> str:
    # Numbers and not titles, so that no notebook depends on another lesson's text.
    if source.is_primer:
        return _("Primer {number}", number=source.number.upper())
    return _("Lesson {number}", number=source.number)


def _navigation(source: LessonSource) -> str:
    index = "[{}](index.ipynb)".format(_("Course index"))
    outline = source.course.outline()
    if source.is_lesson and source.name not in outline:
        raise SourceError(f"The index must link to {source.name}.ipynb")
    listed = (LessonSource(source.folder.with_name(name)) for name in outline)
    order = [lesson for lesson in listed if not lesson.is_primer]
    if source not in order:
        return index
    place = order.index(source)
    return " · ".join(
        [
            *(f"[← {_label(lesson)}]({lesson.name}.ipynb)" for lesson in order[:place][-1:]),
            index,
            *(f"[{_label(lesson)} →]({lesson.name}.ipynb)" for lesson in order[place + 1 :][:1]),
        ]
    )


def _markdown(cell_id: str, text: str) -> Json:
    return {"cell_type": "markdown", "id": cell_id, "metadata": {}, "source": text}


def _code(cell_id: str, code: str) -> Json:
    return {
        "cell_type": "code",
        "execution_count": None,
        "id": cell_id,
        "metadata": {},
        "outputs": [],
        "source": code,
    }
