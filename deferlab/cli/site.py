"""``deferlab site``."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from deferlab.cli.options import CourseFolder
from deferlab.locales import _


def site(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new folder, or that of an earlier build.")],
    course: CourseFolder = None,
) -> None:
    """Write the course as static files, which run in a browser tab with no server-side Python."""
    from rich.console import Console

    from deferlab.course.source import Course
    from deferlab.site.building.site import write_site

    with Console(stderr=True).status(_("Building. The first build downloads Python, and takes a minute.")):
        write_site(out.expanduser(), Course.at(course))
    command = f"python -m http.server --bind 127.0.0.1 --directory {shlex.quote(str(out))}"
    print(_("The site is in {folder}. To try it, run: {command}", folder=out, command=command))
