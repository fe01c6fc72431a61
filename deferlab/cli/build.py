"""``deferlab build``."""

from pathlib import Path
from typing import Annotated

import typer


def build(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The course's folder, which holds source/.")],
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[LESSON]...", help="Such as 03, or index. Default: all.")
    ] = None,
    lang: Annotated[
        list[str] | None, typer.Option(help="May be repeated. Default: all of the course's languages.")
    ] = None,
    test: Annotated[
        bool, typer.Option("--test", help="Build nothing: try each solution, sample answer and fact.")
    ] = False,
) -> None:
    """Build and run the notebooks of a course of your own, as DIR/LANG/NN-name.ipynb."""
    from deferlab.course.building.build import build_course
    from deferlab.course.building.pacing import estimated_minutes, stretches
    from deferlab.course.building.rehearsal import rehearse
    from deferlab.course.source import Course

    course = Course.at(folder)
    if not test:
        for path in build_course(course, names or (), lang or ()):
            print(path.relative_to(course.folder).as_posix(), flush=True)
        return
    has_failed = False
    for source in [course.lesson_named(name) for name in names] if names else course.lessons():
        pace = f"about {estimated_minutes(source)} minutes"
        print(f"{source.name}: {pace}; at most {max(stretches(source).values())} words unchecked", flush=True)
        if problems := rehearse(source):
            print(problems)
            has_failed = True
    raise typer.Exit(has_failed)
