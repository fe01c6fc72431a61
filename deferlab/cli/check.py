"""``deferlab check``."""

import json
from typing import TYPE_CHECKING

import typer

from deferlab.cli.options import Files, Json, simulating

if TYPE_CHECKING:
    from deferlab.options import Options
    from deferlab.world.world import World


@simulating
def check(files: Files, world: "World", options: "Options", as_json: Json = False) -> None:
    """Find waiting mistakes in some DAG files. Their Python code does run: this is no sandbox."""
    from deferlab.analysis.checker.check import check

    findings = check(files, world=world, **options)
    print(json.dumps(findings.to_dict()) if as_json else findings)
    raise typer.Exit(1 if findings.errors else 0)
