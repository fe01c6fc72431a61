"""What running code tells the reader of the result: notes and refusals."""

import sys
from typing import NoReturn

from deferlab.machine.owner import OWNER, Note
from deferlab.machine.usercode import Location, innermost
from deferlab.messages import Message, Unsupported


class Unscripted(BaseException):
    """Code reached something that the simulation does not have. It passes through ``except Exception``."""

    @property
    def what(self) -> object:
        """What it reached, in a few words."""
        raise NotImplementedError


def add(note: Note) -> None:
    """Attach a note to the running task, if there is one."""
    if owner := OWNER.get():
        owner.add_note(note)


def note(kind: str, code: str, message: Message) -> None:
    """Attach a note, at the user's present line, to the running task."""
    if (owner := OWNER.get()) and not owner.has_note(code):
        owner.add_note(Note(kind, code, message, here()))


def looked_for(name: str, found: bool) -> bool:
    """Tell the running task, if there is one, whether a file or an object was there. It returns `found`."""
    if owner := OWNER.get():
        owner.looked_for(name, found)
    return found


def here() -> Location | None:
    """The user's innermost line on the stack."""
    return innermost(sys._getframe(1))


def refuse(feature: str) -> NoReturn:
    """Raise `Unsupported` for a feature that is not simulated. The task fails even if it catches that."""
    owner = OWNER.get()
    error = Unsupported.at(here() or (owner and owner.location) or "?", feature)
    if owner:
        owner.refuse(error)
    raise error
