"""``deferlab lab``."""

from pathlib import Path
from typing import Annotated

import typer

from deferlab.cli.options import CourseFolder
from deferlab.locales import _, edition_for, set_language
from deferlab.messages import DeferlabError, Message


def lab(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DIR] [-- JUPYTER_ARGS]",
            help="The folder for your copy (default: deferlab-course), and flags for JupyterLab.",
            show_default=False,
        ),
    ] = None,
    lang: Annotated[
        str | None, typer.Option(help="ja, es, ko or en. Default: DEFERLAB_LANG, or your system's language.")
    ] = None,
    course: CourseFolder = None,
) -> None:
    """Open the course in JupyterLab. Your edits are never overwritten."""
    from deferlab.course.server import serve, users_language
    from deferlab.course.source import Course
    from deferlab.course.workspace import hand_out

    set_language(edition_for(lang or "") or users_language())  # for the errors below
    chosen = Course.at(course)
    wanted = lang or users_language()
    edition = chosen.edition_for(wanted) if lang or wanted in chosen.languages else chosen.language
    set_language(edition_for(edition) or "en")
    flags = list(arguments or ())
    name = flags.pop(0) if flags and not flags[0].startswith("-") else f"{chosen.name}-course"
    if flags and not flags[0].startswith("-"):
        raise DeferlabError(Message("Give one folder. If its name has spaces, put it in quotes."))
    folder = Path(name).expanduser().absolute()
    for line in hand_out(folder, edition, chosen):
        print(line)
    print(_("Your copy of the course is in {folder}. To stop JupyterLab, press Ctrl+C twice.", folder=folder))
    serve(folder, edition, flags)
