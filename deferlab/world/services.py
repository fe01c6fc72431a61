"""The services outside Airflow, as they stand during one simulation."""

import math
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple, TypeVar

from deferlab import events
from deferlab.engine.deployment import Deployment
from deferlab.engine.execution.task_log import running_ti
from deferlab.engine.schedules.lookahead import external_sensors
from deferlab.events import JobChange
from deferlab.machine import notes
from deferlab.machine.owner import OWNER
from deferlab.messages import DeferlabError, Message
from deferlab.sdk.operator import BaseOperator
from deferlab.world.buckets import Buckets

DEFAULT_LATENCY = 0.05  # seconds for one call
HTTP = "http"  # as the name of a service, every host

_Entry = TypeVar("_Entry")


class JobScript(NamedTuple):
    """How one submission of a job goes. The defaults are for a job that no world describes."""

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
    buckets: Buckets = field(default_factory=Buckets)
    durations: dict[str, float] = field(default_factory=dict)


def invalid(name: str, value: object, reason: object) -> DeferlabError:
    """The error for an argument with which nothing can be scripted."""
    return DeferlabError(
        Message("{name}={value!r} is not valid: {reason}.", name=name, value=value, reason=reason)
    )


def _latest_match(table: dict[str, _Entry], *names: str) -> _Entry | None:
    """The latest entry whose pattern matches one of the names."""
    return next(
        (table[key] for key in reversed(table) if any(fnmatchcase(name, key) for name in names)), None
    )


def names_of(task: BaseOperator) -> tuple[str, ...]:
    """The names by which a task can be given a duration."""
    return task.task_id, f"{task.dag_id}.{task.task_id}", task.task_type


class Services:
    """The files and jobs of every service. These methods take no time: the clients add the latency."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._clock = deployment.clock
        self.script = Script()
        self.put_objects = Buckets()  # those that tasks have put in a store
        self._statuses: dict[str, str] = {}
        self._submissions: dict[str, int] = {}
        self._written: set[tuple[str, str]] = set()

    @property
    def script_time(self) -> float:
        """The present time in the script. A run that began before the start meets the world as it is at 0."""
        return max(self._clock.now, 0)

    def latency(self, *names: str) -> float | None:
        """How long a call takes now; None while the service is down. The first of its names counts most."""
        windows = (window for name in names for window in reversed(self.script.windows.get(name, ())))
        now = self.script_time
        return next((each.latency for each in windows if each.start <= now < each.end), DEFAULT_LATENCY)

    def exists(self, service: str, path: str) -> bool:
        """Whether the path has arrived on that service by now, or a task has put it there."""
        key = (service, path)
        found = key in self._written or self.script.arrivals.get(key, math.inf) <= self.script_time
        return notes.looked_for(events.arrival_name(service, path), found)

    def put(self, service: str, path: str) -> None:
        """Make the path exist on that service from now on."""
        self._written.add((service, path))
        notes.looked_for(events.arrival_name(service, path), True)
        self.put_objects.add(service, str(path), self._clock.now, size=0)

    def submit(self, service: str, name: str) -> str:
        """Start a job that ends as the script says, and give its id, such as "train-1"."""
        count = self._submissions.get(name, 0) + 1
        self._submissions[name] = count
        scripts = _latest_match(self.script.jobs, name, service)
        seconds, outcome = scripts[min(count, len(scripts)) - 1] if scripts else self._assumed_job(name)
        job_id = f"{name}-{count}"
        self._set(job_id, "running")
        self._deployment.scripted_times.append(self._clock.now + seconds)
        self._clock.call_later(seconds, lambda: self.end(job_id, outcome))
        return job_id

    def _assumed_job(self, name: str) -> JobScript:
        """With `assume`, a job is short if another DAG waits for its own: a guess must not time that out."""
        ti = getattr(OWNER.get(), "ti", None)
        if self._deployment.settings.assume and ti and ti.run.dag.origin and ti.run.dag_id in self._watched:
            message = Message(
                "No world describes the job {name}. A sensor waits for its DAG, so it is assumed to succeed"
                " in a minute.",
                name=name,
            )
            notes.note("assumed", "job", message)
            return JobScript(60)
        message = Message(
            "No world describes the job {name}. It is assumed to succeed in 2 hours.", name=name
        )
        notes.note("assumed", "job", message)
        return JobScript()

    @cached_property
    def _watched(self) -> set[str]:
        dags = self._deployment.dags.values()
        return {str(sensor.external_dag_id) for dag in dags for sensor in external_sensors(dag)}

    def status(self, job_id: str) -> str:
        """The job's status now.

        :raises LookupError: if no job has that id.
        """
        if job_id not in self._statuses:
            raise LookupError(Message("The service knows no job {job_id!r}.", job_id=job_id))
        return self._statuses[job_id]

    def end(self, job_id: str, outcome: str) -> None:
        """Give a running job its last status. One that has ended keeps its own."""
        if self.status(job_id) == "running":
            self._set(job_id, outcome)

    def _set(self, job_id: str, status: str) -> None:
        self._statuses[job_id] = status
        self._deployment.record(events.JOB, "world", JobChange(job_id, status))

    def duration_of(self, task: BaseOperator, default: float) -> float:
        """How long the user said that a task takes, when deferlab cannot run it."""
        given = _latest_match(self.script.durations, *names_of(task)) if self.script.durations else None
        return default if given is None else float(given)

    def has_waited(self, task: BaseOperator, default: float) -> bool:
        """Whether the duration given for a sensor that deferlab cannot run has passed since its run began."""
        began: float = running_ti().run.started_at or 0
        return self._clock.now >= began + self.duration_of(task, default)
