"""For whom running code works: who gets its output, and is charged for its waits."""

from contextvars import ContextVar
from functools import cached_property
from typing import NamedTuple

from deferlab.machine.usercode import Location
from deferlab.messages import Message

LABEL_BYTES = 512


class Note(NamedTuple):
    """Something that a reader of the result must know.

    `kind` is "leniency" (Airflow is stricter), "assumed" (not really simulated), "warning", "stopped",
    or "settings" (which of the deployment's were read).
    """

    kind: str
    code: str
    message: Message
    location: Location | None = None
    task: int | None = None  # an index into Run.tasks


class Owner:
    """Whoever the running code works for, such as a task or a parser. This base drops everything."""

    name = "-"  # for messages
    steps = 0  # its waits so far, for the limit `task_steps`
    isolated = False  # whether what its code changes is to end with its process
    has_guessed = False  # whether its code has gone on with a guess at an unknown value
    unfinished_line = ""  # printed, with no line break yet
    location: Location | None = None  # the line to blame when none of the user's is on the stack

    @cached_property
    def label(self) -> bytes:
        """Its name and its location on two lines, at a fixed length, for `Heartbeat`."""
        text = f"{self.name}\n{self.location or '?'}"
        return text.encode(errors="replace")[:LABEL_BYTES].ljust(LABEL_BYTES, b"\0")

    def has_note(self, code: str) -> bool:
        """Whether another note with that code would be dropped."""
        return False

    def add_note(self, note: Note) -> None:
        """Keep a note for the reader of the result."""

    def looked_for(self, name: str, found: bool | None) -> None:
        """Its code asked for a file or an object. `found` is None for a listing, which may lack anything."""

    def log(self, level: str, text: str) -> None:
        """Take one line of output. A printed line has the level "STDOUT" or "STDERR"."""

    def finish_line(self) -> None:
        """Log what was printed without a final line break."""
        if self.unfinished_line:
            line = self.unfinished_line
            self.unfinished_line = ""
            self.log("STDOUT", line)

    def refuse(self, error: BaseException) -> None:
        """Remember a forbidden act, so that catching the exception cannot hide it."""


# A context variable follows both parked stacks and asyncio tasks.
OWNER: ContextVar[Owner | None] = ContextVar("owner", default=None)
