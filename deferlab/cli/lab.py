"""``deferlab lab``."""

from pathlib import Path
from typing import Annotated

import typer

from deferlab.locales import _, language, set_language
from deferlab.messages import DeferlabError, Message

_DEFAULT_FOLDER = "deferlab-course"


def lab(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DIR] [-- JUPYTER_ARGS]",
            help=f"The folder for your copy (default: {_DEFAULT_FOLDER}), and flags for JupyterLab.",
            show_default=False,
        ),
    ] = None,
    lang: Annotated[
        str | None, typer.Option(help="ja, es, ko or en. Default: DEFERLAB_LANG, or your system's language.")
    ] = None,
) -> None:
    """Open the course in JupyterLab. Your edits are never overwritten."""
    from deferlab.course.server import serve, users_language
    from deferlab.course.workspace import hand_out

    set_language(lang or users_language())
    flags = list(arguments or ())
    name = flags.pop(0) if flags and not flags[0].startswith("-") else _DEFAULT_FOLDER
    if flags and not flags[0].startswith("-"):
        raise DeferlabError(Message("Give one folder. If its name has spaces, put it in quotes."))
    folder = Path(name).expanduser().absolute()
    for line in hand_out(folder, language()):
        print(line)
    print(_("Your copy of the course is in {folder}. To stop JupyterLab, press Ctrl+C twice.", folder=folder))
    serve(folder, language(), flags)
