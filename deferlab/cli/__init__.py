"""The ``deferlab`` command. Each subcommand is a module here, and imports its machinery only when run."""

import io
import sys
from typing import Annotated

import typer

from deferlab.cli import build, check, compare, grade, lab, run, site, slides
from deferlab.machine.garbage import collect_rarely_until_exit
from deferlab.messages import DeferlabError

app = typer.Typer(
    help="Learn how Apache Airflow waits.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command(context_settings={"allow_extra_args": True})(lab.lab)
for command in (run.run, compare.compare, check.check, grade.grade, build.build, slides.slides, site.site):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"deferlab {version('deferlab')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool,
        typer.Option("--version", "-V", callback=_print_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command line. A mistake in its use is printed as one line, with exit status 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a terminal that cannot show Japanese
    collect_rarely_until_exit()
    try:
        app()
    except (DeferlabError, OSError) as error:
        print(f"deferlab: {error}", file=sys.stderr)
        sys.exit(2)
