"""``python -m deferlab.course``: build the notebooks from their source."""

import sys
from typing import Annotated

import typer
from nbclient.exceptions import CellExecutionError

from deferlab.course.building.build import build
from deferlab.course.source import INDEX, SourceError, lesson_named, lessons
from deferlab.locales import LANGUAGES
from deferlab.messages import DeferlabError


def main(
    names: Annotated[list[str] | None, typer.Argument(help="Such as 03, or index. Default: all.")] = None,
    lang: Annotated[list[str] | None, typer.Option(help="May be repeated. Default: all.")] = None,
) -> None:
    """Build and execute notebooks/LANG/NN-name.ipynb."""
    try:
        for source in [lesson_named(name) for name in names] if names else [INDEX, *lessons()]:
            for language in lang or LANGUAGES:
                build(source, language)
                print(f"{language}/{source.name}.ipynb", flush=True)
    except (SourceError, DeferlabError, CellExecutionError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    typer.run(main)
