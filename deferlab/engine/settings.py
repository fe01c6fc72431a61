"""How the simulated deployment is configured, and how long its components take.

In a real Airflow each hand-over between components takes a varying time, often seconds. Here each takes a
short, fixed time, so that a simulation always gives the same result.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from deferlab.machine.limits import Limits
from deferlab.machine.owner import Note
from deferlab.messages import Message
from deferlab.sdk.config import DEFAULT_CONFIG, Config
from deferlab.sdk.releases import DEFAULT_RELEASE, Release

START = datetime(2026, 1, 1, tzinfo=UTC)  # where the virtual clock begins, unless `start=` says otherwise

# Latencies, in seconds. The scheduler also loops only on whole seconds.
SCHEDULED_TO_QUEUED = 0.1
QUEUED_TO_RUNNING = 0.1
POKE_COST = 0.001  # if pokes took no time, a sensor with poke_interval=0 would never time out
TRIGGERER_LOOP = 1.0  # from deferring to the trigger's start, and from its event to the database
HEARTBEAT = 1.0  # how soon a worker learns that its task's state was set from outside

# `Limits.task_steps` stops a task that never ends. A sleep counts as one step, and a new process as these.
STEPS_PER_LAUNCH = 20

OVERTIME_CLEANUP = 5  # seconds from SIGTERM to SIGKILL, once callbacks have run past task_success_overtime


class Pool(NamedTuple):
    """A number of slots that tasks of any DAG share. A task joins it with ``pool="name"``.

    :param slots: how many there are; -1 for no limit.
    :param include_deferred: whether a deferred task keeps its slots. Use this if the pool protects a remote
        service, whose job goes on while the task is deferred.

    Example::

        from datetime import timedelta
        from deferlab import DAG, Pool, WaitSensor, simulate

        with DAG("example") as dag:
            for name in "ab":
                WaitSensor(task_id=name, time_to_wait=timedelta(hours=1), deferrable=True, pool="jobs")
        run = simulate(dag, pools={"jobs": Pool(1, include_deferred=True)})
        [round(task.ended_at / 3600) for task in run]  # [1, 2]
    """

    slots: int
    include_deferred: bool = False


class Unloaded(NamedTuple):
    """A file that was left out. `is_import_error` says whether Airflow would fail to import it too."""

    file: str
    line: int | None
    message: Message | str
    is_import_error: bool

    def described(self) -> Message:
        """A line for the reader."""
        if self.is_import_error:
            return Message(
                "Left out, as Airflow would not import it: {file}. {message}",
                file=self.file,
                message=self.message,
            )
        return Message(
            "Left out, though it may work in Airflow: {file}. {message}", file=self.file, message=self.message
        )

    def to_dict(self) -> dict[str, Any]:
        """Its entry in the JSON of the commands."""
        return self._asdict() | {"message": str(self.message)}


@dataclass(frozen=True)
class Settings:
    """The options of one simulation, after they have been checked. `simulate` describes them."""

    release: Release = DEFAULT_RELEASE
    config: Config = DEFAULT_CONFIG  # what airflow.cfg would say
    config_notes: tuple[Note, ...] = ()  # which settings were read, and from where
    pools: Mapping[str, Pool] = field(default_factory=lambda: {"default_pool": Pool(128)})
    parallelism: int = 32
    triggerers: int = 1
    triggerer_capacity: int = 1000
    start: datetime = START
    until: float | None = None
    backlog: bool | None = None
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)  # some are secrets
    connections: Mapping[str, str] = field(default_factory=dict, repr=False)  # each as a URI or JSON
    conf: Mapping[str, Any] = field(default_factory=dict)
    checks_params: bool = True  # False: run even if a param is missing or does not fit its schema
    seed: int = 0
    allow_io: bool = False
    assume: bool = False
    unloaded: tuple[Unloaded, ...] = ()  # the files that were given, and left out
    limits: Limits = field(default_factory=Limits)
