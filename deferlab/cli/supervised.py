"""Do a command's work in a child process, so that code which is stuck in C can still be ended."""

import json
import sys
from collections.abc import Callable

import typer

from deferlab.machine import supervision
from deferlab.machine.limits import Limits, stop_message


def supervised(work: Callable[[], None], limits: Limits, *, as_json: bool) -> None:
    """Only the child calls `work`. The parent exits with its status, or says why it was killed."""
    # A caller that has replaced standard output, such as a test, would not get a child's output.
    ending = supervision.supervise(limits) if sys.stdout is sys.__stdout__ else None
    if ending is None:
        try:
            work()
        except typer.Exit as stop:
            supervision.exit_soon(stop.exit_code)
            raise
        return
    if isinstance(ending, int):
        raise typer.Exit(ending)
    message = str(stop_message(limits, ending.limit, ending.owner, ending.location))
    print(message, file=sys.stderr)
    if as_json:
        note = {"kind": "stopped", "code": ending.limit, "message": message, "task": ending.owner}
        print(json.dumps({"runs": [], "notes": [note | {"location": ending.location}]}))
    raise typer.Exit(1)
