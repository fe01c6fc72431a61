"""``deferlab check``."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deferlab.cli.options import Json, exit_status, simulating
from deferlab.cli.project_file import ProjectFile
from deferlab.messages import DeferlabError, Message

if TYPE_CHECKING:
    from deferlab.options import Options
    from deferlab.world.world import World

_FORMATS = ("text", "json", "github")


@simulating
def check(
    world: "World",
    options: "Options",
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Python files, or folders of them. Default: the project's DAGs."),
    ] = None,
    as_json: Json = False,
    output_format: Annotated[
        str,
        typer.Option(
            "--format", "--output-format", metavar="|".join(_FORMATS), help="github prints annotations."
        ),
    ] = "text",
    strict: Annotated[bool, typer.Option(help="Let warnings fail the check too.")] = False,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Leave out these rules: a,b. May be repeated.")
    ] = None,
    changed: Annotated[
        bool, typer.Option("--changed", help="The files are those of a commit: check what they affect.")
    ] = False,
) -> None:
    """Find waiting mistakes in some DAG files. Their Python code does run: this is no sandbox."""
    from deferlab.analysis.checker.changes import affected_by
    from deferlab.analysis.checker.check import RULE_NAMES, check_ignoring
    from deferlab.analysis.checker.findings import Findings
    from deferlab.analysis.checker.ignoring import Ignored
    from deferlab.views.reports.annotations import as_annotations

    if output_format not in _FORMATS:
        message = Message(
            "{name}={value!r} is not valid: {reason}.",
            name="format",
            value=output_format,
            reason=", ".join(_FORMATS),
        )
        raise DeferlabError(message)
    project = ProjectFile.above(files or [])
    per_file = project.table.get("per-file-ignores", {})
    ignored = Ignored(RULE_NAMES, ignore or (), per_file, project.folder)
    paths = [project.folder / path for path in project.table.get("paths", ())]
    if changed:
        files = affected_by(files or [], paths, project.folder)
    elif not files:
        files = paths or [project.folder / "dags"]
    nothing = Findings.of([Message("These files affect no DAG, sensor or trigger.")])
    findings = check_ignoring(ignored, files, world, options) if files else nothing
    if as_json or output_format == "json":
        print(json.dumps(findings.to_dict()))
    else:
        print(as_annotations(findings) if output_format == "github" else findings)
    raise exit_status(not (findings.errors or (strict and findings)), findings.unloaded)
