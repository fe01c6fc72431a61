"""``deferlab run``."""

import json
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deferlab.cli.options import Files, Json, exit_status, simulating
from deferlab.messages import DeferlabError, Message

if TYPE_CHECKING:
    from deferlab.options import Options
    from deferlab.world.world import World


@simulating
def run(
    files: Files,
    world: "World",
    options: "Options",
    as_json: Json = False,
    html: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Also write a page that replays the run.")
    ] = None,
    log: Annotated[str | None, typer.Option(metavar="TASK", help="Also print this task's log.")] = None,
    show: Annotated[
        str | None, typer.Option(metavar="DAG", help="Draw only this DAG's runs. All are still simulated.")
    ] = None,
) -> None:
    """Simulate the DAGs in some files. Their Python code does run: this is no sandbox."""
    from deferlab.simulation import simulate

    if html and html.suffix.lower() not in (".html", ".htm") and html.is_file():
        raise DeferlabError(Message("--html would overwrite {path}, which is not an HTML file.", path=html))
    result = simulate(files, world=world, **options)
    if log and not any(log in (task.task_id, task.name) for task in result.tasks):
        raise DeferlabError(result.no_such_task(log))
    if show and show not in (ids := [dag.dag_id for dag in result.dags]):
        near = ", ".join(get_close_matches(show, ids, cutoff=0))
        raise DeferlabError(
            Message("There is no DAG {name!r}. The nearest are: {near}.", name=show, near=near)
        )
    if html:
        html.write_text(result.to_html(), encoding="utf-8")
    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        from deferlab.views.reports.terminal import print_run

        print_run(result, log_of=log, only=show)
    raise exit_status(result.state == "success", result.unloaded)
