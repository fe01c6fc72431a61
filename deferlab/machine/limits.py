"""What a simulation may use before it is stopped."""

from dataclasses import dataclass, fields
from typing import NamedTuple

from deferlab.machine.owner import Owner
from deferlab.machine.usercode import Location
from deferlab.messages import DeferlabError, Message


@dataclass(frozen=True)
class Limits:
    """The bounds that stop a simulation which would otherwise never end.

    Of the real time in which a library is being imported, only a tenth counts.

    :param stall_seconds: real seconds of code that never waits.
    :param idle_seconds: real seconds in which no task ends. It does not apply while the simulation is on
        course to reach `until`, a timeout or what its world has scripted, within `real_seconds`.
    :param memory_mb: megabytes that the simulation adds to the process.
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
    idle_seconds: float = 9
    memory_mb: float = 1400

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
    abandoned: bool = False  # the code is blocked in C, and its thread was left running


_REASONS = {
    "stall_seconds": Message("its code ran for that many real seconds without waiting"),
    "real_seconds": Message("the simulation took that many real seconds"),
    "task_steps": Message("it waited, poked, rescheduled or deferred too many times"),
    "task_output": Message("it printed or logged that many characters"),
    "events": Message("the simulation recorded that many events"),
    "task_instances": Message("the runs hold that many task instances"),
    "days": Message("it was still unfinished after that many virtual days"),
    "idle_seconds": Message(
        "no task ended for that many real seconds, apart from DAGs that trigger themselves"
    ),
    "memory_mb": Message("it took that many megabytes of memory"),
}


def stop_message(limits: Limits, limit: str, task: str, where: object) -> Message | None:
    """Say which limit stopped a simulation, and where. None for a stop that is no limit, such as Ctrl-C."""
    if limit not in _REASONS:
        return None
    return Message(
        "Stopped at task {task} ({where}) by the limit {limit}={value}: {reason}."
        " To raise it, pass --limit {limit}=N, or limits=Limits({limit}=N) in Python.",
        task=task,
        where=where or "?",
        limit=limit,
        value=getattr(limits, limit),
        reason=_REASONS[limit],
    )
