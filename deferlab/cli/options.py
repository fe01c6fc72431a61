"""The flags that `run`, `compare` and `check` share."""

import inspect
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option

from deferlab.cli.project_file import ProjectFile
from deferlab.locales import set_language
from deferlab.machine.limits import Limits
from deferlab.machine.patches.tools import hidden_module
from deferlab.messages import DeferlabError, Message
from deferlab.sdk.releases import DEFAULT_RELEASE, RELEASES

if TYPE_CHECKING:
    from deferlab.engine.settings import Unloaded
    from deferlab.options import Options
    from deferlab.world.world import World

_RELEASE_NAMES = "|".join(release.name for release in RELEASES)

Files = Annotated[list[Path], Argument(help="DAG files, or folders of them.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print JSON and nothing else.")]
CourseFolder = Annotated[
    Path | None, Option("--course", metavar="DIR", help="A course of your own, made by deferlab build.")
]
Language = Annotated[str | None, Option(help="ja, es, ko or en. Default: DEFERLAB_LANG, or en.")]


def _pairs_flag(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=f"{help} May be repeated.")


def _read_flags(
    airflow: Annotated[
        str | None,
        Option(
            metavar=_RELEASE_NAMES,
            help=f"The release to behave as. Default: the project's own, or {DEFAULT_RELEASE.name}.",
        ),
    ] = None,
    pool: Annotated[list[str] | None, _pairs_flag("NAME=SLOTS[+deferred]", "A pool.")] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="An airflow.cfg. Default: the project's.")
    ] = None,
    parallelism: Annotated[
        int | None, Option(help="Worker slots in all. Default: the settings', or 32.")
    ] = None,
    triggerers: Annotated[int, Option(help="How many triggerers run; 0 for none.")] = 1,
    until: Annotated[
        str | None, Option(metavar="DURATION", help="Simulate this long, with every scheduled run: 90m, 2d.")
    ] = None,
    start: Annotated[
        str | None,
        Option(metavar="INSTANT", help="When the clock starts, in ISO 8601: 2026-03-08T22:00+09:00."),
    ] = None,
    backlog: Annotated[
        bool | None, Option("--backlog/--no-backlog", help="Unpause the DAGs at the start, so they catch up.")
    ] = None,
    var: Annotated[list[str] | None, _pairs_flag("KEY=VALUE", "An Airflow Variable.")] = None,
    conn: Annotated[
        list[str] | None, _pairs_flag("ID=URI", "An Airflow Connection, as a URI or JSON.")
    ] = None,
    conf: Annotated[str, Option(metavar="JSON", help="The runs' conf, which also sets their params.")] = "{}",
    world_file: Annotated[
        Path | None, Option("--world", metavar="FILE.py", help="A file that sets `world` to a World.")
    ] = None,
    arrive: Annotated[
        list[str] | None,
        _pairs_flag("PATH=DURATION", "When a file arrives; also sftp:PATH, s3://... and gs://..."),
    ] = None,
    asset_event: Annotated[
        list[str] | None, _pairs_flag("ASSET=DURATION", "When an asset, by name or URI, gets an event.")
    ] = None,
    takes: Annotated[
        list[str] | None,
        _pairs_flag("TASK=DURATION", "How long a task takes, in place of its code; or a remote job."),
    ] = None,
    assume: Annotated[
        bool, Option(help="Let a task that reaches something unscripted go on as a stand-in, and not fail.")
    ] = True,
    allow_io: Annotated[
        bool, Option("--allow-io", help="Let the code open connections, start processes and change files.")
    ] = False,
    limit: Annotated[list[str] | None, _pairs_flag("NAME=N", "Raise a limit on the simulation.")] = None,
    lang: Language = None,
) -> "tuple[World, Options]":
    from deferlab.cli.world_file import read_world
    from deferlab.world.world import World

    world = read_world(world_file) if world_file else World()
    for path, at in _pairs("--arrive", arrive, str.rpartition):
        world.file_arrives(path.removeprefix("sftp:"), at, on="sftp" if path.startswith("sftp:") else None)
    for asset, at in _pairs("--asset-event", asset_event, str.rpartition):
        world.asset_event(asset, at)
    for task, duration in _pairs("--takes", takes):
        world.takes(task, duration).job(task, takes=duration)
    release: Options = {} if airflow is None else {"airflow": airflow}
    options: Options = {
        **release,
        "assume": assume,
        "pools": pool or [],
        "config": config,
        "triggerers": triggerers,
        "until": until,
        "start": start,
        "backlog": backlog,
        "variables": dict(_pairs("--var", var)),
        "connections": _connections(conn),
        "conf": conf,
        "allow_io": allow_io,
        "limits": _limits(limit),
    }
    if parallelism is not None:
        options["parallelism"] = parallelism
    return world, options


def _pairs(
    flag: str, given: list[str] | None, split: Callable[[str, str], tuple[str, str, str]] = str.partition
) -> list[tuple[str, str]]:
    for text in given or ():
        if "=" not in text[1:]:
            raise DeferlabError(Message("{flag} takes NAME=VALUE, not {text!r}.", flag=flag, text=text))
    return [split(text, "=")[::2] for text in given or ()]


def _limits(given: list[str] | None) -> Limits:
    return Limits.from_text(dict(_pairs("--limit", given)))


def _connections(given: list[str] | None) -> dict[str, str]:
    if not all(re.match(r"[^=:{]+=", text) for text in given or ()):  # it may hold a password: never show it
        raise DeferlabError(Message("--conn takes ID=URI, as in --conn api=https://example.com."))
    return dict(_pairs("--conn", given))


@contextmanager
def _private_stdout() -> Iterator[None]:
    """Send descriptor 1 to stderr, so that what a task's child process prints stays out of the JSON."""
    real = sys.stdout
    if real is not sys.__stdout__ or real is None:  # the JSON goes elsewhere already
        yield
        return
    with open(os.dup(1), "w", encoding="utf-8") as private, redirect_stdout(private):
        os.dup2(2, 1)
        try:
            yield
        finally:
            real.flush()
            os.dup2(private.fileno(), 1)


def _list_unloaded(files: "Sequence[Unloaded]", *, as_json: bool) -> None:
    """When no file could be used, say what is wrong with each."""
    if files and as_json:
        print(json.dumps({"unloaded": [each.to_dict() for each in files]}))
    for each in files[1:]:  # the error names the first
        print(each.described(), file=sys.stderr)


def exit_status(succeeded: bool, unloaded: "Sequence[Unloaded]") -> Exit:
    """0, or 1 if the command's own result is bad or Airflow would fail to import a file."""
    return Exit(0 if succeeded and not any(each.is_import_error for each in unloaded) else 1)


def simulating(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared flags, in place of its parameters `world` and `options`."""
    flags = inspect.signature(_read_flags).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.name not in ("world", "options")]
    context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=Context)
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (context, *own, *flags.values())]

    @wraps(command)
    def with_flags(context: Context, **values: Any) -> None:
        values = ProjectFile.above(values["files"] or []).beneath_flags(context, values)
        shared = {name: values.pop(name) for name in flags}
        if shared["lang"]:
            set_language(shared["lang"])
        as_json = values["as_json"] or values.get("output_format") == "json"

        def work() -> None:
            with _private_stdout() if as_json or values.get("output_format") == "github" else nullcontext():
                world, options = _read_flags(**shared)
                try:
                    command(**values, world=world, options=options)
                except DeferlabError as error:
                    _list_unloaded(getattr(error, "unloaded", ()), as_json=as_json)
                    raise

        # time-machine imports pytest if it can, which would take a third of a small run's time.
        with hidden_module("pytest"):
            from deferlab.cli.supervised import supervised

        # The child imports the engine: it would have to copy each page that it shared with its parent.
        supervised(work, _limits(shared["limit"]), as_json=as_json)

    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_flags
