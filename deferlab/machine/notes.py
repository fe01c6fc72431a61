"""What running code tells the reader of the result: events, notes and refusals."""

import sys
from typing import NamedTuple, NoReturn

from deferlab.machine.limits import OWNER
from deferlab.machine.usercode import Location, innermost
from deferlab.messages import Message, Unsupported


class Note(NamedTuple):
    """Something that a reader of the result must know.

    `kind` is "leniency" (Airflow is stricter), "assumed" (not really simulated), "warning" or "stopped".
    """

    kind: str
    code: str
    message: Message
    location: Location | None = None
    task: int | None = None  # an index into Run.tasks


def add(note: Note) -> None:
    """Attach a note to the running task, if there is one."""
    if owner := OWNER.get():
        owner.add_note(note)


def note(kind: str, code: str, message: Message) -> None:
    """Attach a note to the running task."""
    add(Note(kind, code, message, here()))


def here() -> Location | None:
    return innermost(sys._getframe(1))


def refuse(feature: str) -> NoReturn:
    owner = OWNER.get()
    error = Unsupported.at(here() or (owner and owner.location) or "?", feature)
    if owner:
        owner.refuse(error)
    raise error
