"""``deferlab grade``."""

from pathlib import Path
from typing import Annotated

import typer

from deferlab.cli.options import CourseFolder, Language
from deferlab.course.grader import SPREADSHEET
from deferlab.locales import _, set_language
from deferlab.messages import DeferlabError, Message


def grade(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR",
            help="A folder or archive that holds a folder, an archive or a notebook for each learner.",
        ),
    ],
    csv: Annotated[
        Path | None, typer.Option(metavar="OUT", help=f"Where to write the CSV. Default: DIR/{SPREADSHEET}.")
    ] = None,
    timeout: Annotated[str, typer.Option(metavar="DURATION", help="The time limit of each notebook.")] = "2m",
    lang: Language = None,
    course: CourseFolder = None,
) -> None:
    """Show which learner passed which exercise. Their Python code does run: this is no sandbox."""
    from rich.console import Console

    from deferlab.course.grader import grading

    if lang:
        set_language(lang)
    if csv and (csv.suffix.lower() != ".csv" or not csv.parent.is_dir()):
        raise DeferlabError(Message("--csv takes a name that ends in .csv, in a folder that exists."))
    with Console(stderr=True).status("") as status:
        book = grading.grade(
            folder, timeout=timeout, course=course, progress=lambda done, of: status.update(f"{done}/{of}")
        )
    book.show(Console())
    csv = csv or (
        folder / SPREADSHEET if folder.is_dir() else folder.with_name(f"{folder.stem}-{SPREADSHEET}")
    )
    book.write_csv(csv)
    print(_("The spreadsheet is {path}.", path=csv))
