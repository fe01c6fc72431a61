"""The services outside Airflow, as they stand during one simulation."""

import math
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from deferlab import events
from deferlab.engine.deployment import Deployment
from deferlab.engine.execution.task_log import running_ti
from deferlab.events import JobChange
from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk.operator import BaseOperator

DEFAULT_LATENCY = 0.05


class JobScript(NamedTuple):
    seconds: float = 7200
    outcome: str = "success"


class ServiceWindow(NamedTuple):
    """A stretch of time in which a service is slow, or down if `latency` is None."""

    start: float
    end: float
    latency: float | None


@dataclass
class Script:
    """What a `World` says about services. Names may hold ``*``."""

    jobs: dict[str, list[JobScript]] = field(default_factory=dict)
    windows: dict[str, list[ServiceWindow]] = field(default_factory=dict)
    arrivals: dict[tuple[str, str], float] = field(default_factory=dict)
    durations: dict[str, float] = field(default_factory=dict)


def _named(table: dict[str, Any], *names: str) -> Any:
    """The latest entry whose pattern matches one of the names."""
    return next(
        (table[key] for key in reversed(table) if any(fnmatchcase(name, key) for name in names)), None
    )


class Services:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment, self._clock = deployment, deployment.clock
        self.script = Script()
        self._statuses: dict[str, str] = {}
        self._submissions: dict[str, int] = {}
        self._written: set[tuple[str, str]] = set()

    def latency(self, service: str) -> float | None:
        """How long a call takes now; None while the service is down."""
        windows = self.script.windows.get(service, ())
        now = self._clock.now
        return next(
            (window.latency for window in reversed(windows) if window.start <= now < window.end),
            DEFAULT_LATENCY,
        )

    def exists(self, service: str, path: str) -> bool:
        return (service, path) in self._written or self.script.arrivals.get(
            (service, path), math.inf
        ) <= self._clock.now

    def put(self, service: str, path: str) -> None:
        self._written.add((service, path))

    def submit(self, service: str, name: str) -> str:
        count = self._submissions[name] = self._submissions.get(name, 0) + 1
        scripts = _named(self.script.jobs, name, service)
        if not scripts:
            message = Message(
                "No world describes the job {name}. It is assumed to succeed in 2 hours.", name=name
            )
            notes.note("assumed", "job", message)
        seconds, outcome = scripts[min(count, len(scripts)) - 1] if scripts else JobScript()
        job_id = f"{name}-{count}"
        self._set(job_id, "running")
        self._clock.call_later(seconds, lambda: self.end(job_id, outcome))
        return job_id

    def status(self, job_id: str) -> str:
        if job_id not in self._statuses:
            raise LookupError(Message("The service knows no job {job_id!r}.", job_id=job_id))
        return self._statuses[job_id]

    def end(self, job_id: str, outcome: str) -> None:
        if self.status(job_id) == "running":
            self._set(job_id, outcome)

    def _set(self, job_id: str, status: str) -> None:
        self._statuses[job_id] = status
        self._deployment.record(events.JOB, "world", JobChange(job_id, status))

    def duration_of(self, task: BaseOperator, default: float) -> float:
        """How long the user said that a task takes, when deferlab cannot run it."""
        given = _named(self.script.durations, task.task_id, f"{task.dag_id}.{task.task_id}", task.task_type)
        return default if given is None else float(given)

    def has_waited(self, task: BaseOperator, default: float) -> bool:
        """For a sensor that deferlab cannot run: its condition holds that long after its run began."""
        began: float = running_ti().run.started_at or 0
        return self._clock.now >= began + self.duration_of(task, default)
