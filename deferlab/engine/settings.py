"""How the simulated deployment is configured, and how long its components take."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from deferlab.machine.limits import Limits
from deferlab.sdk.releases import DEFAULT_RELEASE, Release

START = datetime(2026, 1, 1, tzinfo=UTC)

# In seconds. The scheduler also loops only on whole seconds.
SCHEDULED_TO_QUEUED = 0.1
QUEUED_TO_RUNNING = 0.1
POKE_COST = 0.001  # with free pokes, `elapsed > timeout` could stay false for ever
TRIGGERER_LOOP = 1.0  # from deferring to the trigger's start, and from its event to the database
HEARTBEAT = 1.0  # how soon a worker learns that its task was taken away

STEPS_PER_LAUNCH = 20  # a launch, in the `steps` by which deferlab stops a task that never ends

# Airflow's defaults.
TRIGGER_TIMEOUT_SWEEP = 15
TRIGGERS_CLAIMED_PER_LOOP = 50
TRIGGERER_SILENCE = 30
BLOCKED_LOOP_WARNING = 0.2
ON_KILL_TIMEOUT = 30
KILLED_TASK_CLEANUP = 60
WORKER_SILENCE = 300
QUEUED_TIMEOUT = 600
REQUEUE_ATTEMPTS = 2


class Pool(NamedTuple):
    slots: int  # -1: unlimited
    include_deferred: bool = False


@dataclass(frozen=True)
class Settings:
    release: Release = DEFAULT_RELEASE
    pools: Mapping[str, Pool] = field(default_factory=lambda: {"default_pool": Pool(128)})
    parallelism: int = 32
    triggerers: int = 1
    triggerer_capacity: int = 1000
    start: datetime = START
    until: float | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    conf: Mapping[str, Any] = field(default_factory=dict)
    checks_params: bool = True
    seed: int = 0
    allow_io: bool = False
    limits: Limits = field(default_factory=Limits)
