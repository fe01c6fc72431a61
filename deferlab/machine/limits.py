"""What a simulation may use before it is stopped, and who is charged for it."""

from contextvars import ContextVar
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, NamedTuple

from deferlab.machine.usercode import Failure, Location
from deferlab.messages import DeferlabError, Message

if TYPE_CHECKING:
    from deferlab.machine.notes import Note


@dataclass(frozen=True)
class Limits:
    """Pass ``limits=Limits(...)`` to `simulate` to raise any of these."""

    stall_seconds: float = 8  # real seconds of code that never waits
    real_seconds: float = 120  # real seconds for the whole simulation
    task_steps: int = 650_000  # waits of one task and its triggers: over a week at one a second
    task_output: int = 5_000_000  # characters that one task prints or logs
    events: int = 3_000_000  # everything recorded
    task_instances: int = 200_000
    days: float = 30  # virtual days, unless `until` is given

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not isinstance(value, int | float) or not value > 0:
                raise DeferlabError(
                    Message("{name} must be a positive number, not {value!r}.", name=field.name, value=value)
                )

    @classmethod
    def from_text(cls, given: dict[str, str]) -> "Limits":
        known = [field.name for field in fields(cls)]
        for name, text in given.items():
            if name not in known or not text.isdecimal():
                raise DeferlabError(
                    Message("Give a whole number for one of the limits {known}.", known=", ".join(known))
                )
        return cls(**{name: int(text) for name, text in given.items()})


class Owner:
    """Whoever the running code works for: it gets the output and is charged for the steps."""

    steps = 0
    isolated = False  # whether what its code changes is to end with its process
    unfinished_line = ""
    location: Location | None = None  # the line to blame when none of the user's is on the stack

    def add_note(self, note: "Note") -> None:
        raise NotImplementedError

    def log(self, level: str, text: str) -> None:
        raise NotImplementedError

    def finish_line(self) -> None:
        if self.unfinished_line:
            line, self.unfinished_line = self.unfinished_line, ""
            self.log("STDOUT", line)

    def report(self, headline: str, error: BaseException) -> Failure:
        """Record an exception, and log it with the user's lines of its traceback."""
        raise NotImplementedError

    def refuse(self, error: BaseException) -> None:
        """Remember a forbidden act, so that catching the exception cannot hide it."""
        raise NotImplementedError


# A context variable follows both greenlets and asyncio tasks.
OWNER: ContextVar[Owner | None] = ContextVar("owner", default=None)


class Overrun(NamedTuple):
    """The limit that stopped a simulation."""

    limit: str
    owner: Owner | None = None
    location: Location | None = None
