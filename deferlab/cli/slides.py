"""``deferlab slides``."""

from pathlib import Path
from typing import Annotated

import typer

from deferlab.cli.options import CourseFolder


def slides(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The folder to write them to.")],
    lang: Annotated[
        list[str] | None, typer.Option(help="May be repeated. Default: all of the course's languages.")
    ] = None,
    course_folder: CourseFolder = None,
) -> None:
    """Make an instructor's slides from each lesson, as OUT/LANG/NN-name.slides.html."""
    from deferlab.course.slides.deck import deck
    from deferlab.course.source import Course
    from deferlab.course.writing import write_whole

    course = Course.at(course_folder)
    for language in [course.edition_for(code) for code in lang or course.languages]:
        course.notebooks(language)  # says so if they are not built
        (out / language).mkdir(parents=True, exist_ok=True)
        for source in course.lessons():
            path = out / language / f"{source.name}.slides.html"
            write_whole(path, deck(source, language).encode())
            print(path)
