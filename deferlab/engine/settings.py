"""How the simulated deployment is configured, and how long its components take.

In a real Airflow each hand-over between components takes a varying time, often seconds. Here each takes a
short, fixed time, so that a simulation always gives the same result.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from deferlab.machine.limits import Limits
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

# Airflow's defaults. The times are in seconds.
TRIGGER_TIMEOUT_SWEEP = 15  # how often the scheduler looks for deferrals that have timed out
MAX_TIS_PER_QUERY = 16  # how many scheduled tasks the scheduler fetches at a time
TRIGGERS_CLAIMED_PER_LOOP = 50  # by each triggerer
TRIGGERER_SILENCE = 30  # with no heartbeat for this long, a triggerer loses its triggers to others
BLOCKED_LOOP_WARNING = 0.2  # a trigger that blocks for longer gets a warning in the log
ON_KILL_TIMEOUT = 30  # the time that a trigger's `on_kill` may take
KILLED_TASK_CLEANUP = 60  # from SIGTERM to SIGKILL
TASK_OVERTIME = 20  # the time that callbacks may take after a try, in Airflow 3
OVERTIME_CLEANUP = 5  # from SIGTERM to SIGKILL, once that has passed
WORKER_SILENCE = 300  # with no heartbeat for this long, a running task's try fails
QUEUED_TIMEOUT = 600  # a task that is `queued` for this long counts as stuck
MAX_MAP_LENGTH = 1024  # how many items of a result a task may expand over
MAX_DOWNSTREAM_KEYS = 1000  # how many partitioned runs one asset event may count towards
REQUEUE_ATTEMPTS = 2  # how often a stuck task is scheduled again before it fails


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


@dataclass(frozen=True)
class Settings:
    """The options of one simulation, after they have been checked. `simulate` describes them."""

    release: Release = DEFAULT_RELEASE
    pools: Mapping[str, Pool] = field(default_factory=lambda: {"default_pool": Pool(128)})
    parallelism: int = 32
    triggerers: int = 1
    triggerer_capacity: int = 1000
    start: datetime = START
    until: float | None = None
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)  # some are secrets
    connections: Mapping[str, str] = field(default_factory=dict, repr=False)  # each as a URI or JSON
    conf: Mapping[str, Any] = field(default_factory=dict)
    checks_params: bool = True  # False: run even if a param is missing or does not fit its schema
    seed: int = 0
    allow_io: bool = False
    limits: Limits = field(default_factory=Limits)
