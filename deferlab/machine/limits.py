"""What a simulation may use before it is stopped."""

from dataclasses import dataclass, fields
from typing import NamedTuple

from deferlab.machine.owner import Owner
from deferlab.machine.usercode import Location
from deferlab.messages import DeferlabError, Message


@dataclass(frozen=True)
class Limits:
    """The bounds that stop a simulation which would otherwise never end.

    :param stall_seconds: real seconds of code that never waits.
    :param real_seconds: real seconds for the whole simulation.
    :param task_steps: waits of one task and its triggers. The default is over a week at one a second.
    :param task_output: characters that one task prints or logs.
    :param events: everything recorded.
    :param task_instances: over all runs.
    :param days: virtual days, unless `until` is given.

    Example::

        simulate(dag, limits=Limits(days=90))
    """

    stall_seconds: float = 8
    real_seconds: float = 120
    task_steps: int = 650_000
    task_output: int = 5_000_000
    events: int = 3_000_000
    task_instances: int = 200_000
    days: float = 30

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not isinstance(value, int | float) or not value > 0:
                raise DeferlabError(
                    Message("{name} must be a positive number, not {value!r}.", name=field.name, value=value)
                )

    @classmethod
    def from_text(cls, given: dict[str, str]) -> "Limits":
        """From the names and values of ``--limit``."""
        known = [field.name for field in fields(cls)]
        for name, text in given.items():
            if name not in known or not text.isdecimal():
                raise DeferlabError(
                    Message("Give a whole number for one of the limits {known}.", known=", ".join(known))
                )
        return cls(**{name: int(text) for name, text in given.items()})


class Overrun(NamedTuple):
    """The limit that stopped a simulation."""

    limit: str
    owner: Owner | None = None
    location: Location | None = None
