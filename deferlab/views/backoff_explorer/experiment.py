"""What the backoff explorer runs: real sensors, on the real engine, that wait for one arrival."""

import math
import time
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from typing import Any, NamedTuple

from deferlab.analysis import facts
from deferlab.analysis.variants import with_changes
from deferlab.engine.settings import Pool, Settings
from deferlab.events import Kind
from deferlab.looks import DiskWatch
from deferlab.messages import Message
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk import backoff, runtime
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.simulation import simulate_quietly
from deferlab.views.base.scenario import Setup

MOST_POKES = {"poke": 11_000, "reschedule": 2500}  # past these, the picture says that it stops early
MOST_CROWD_POKES = {"poke": 6000, "reschedule": 2500}
MOST_WAITS = 24


class Wait(NamedTuple):
    """One wait between pokes. `is_capped` if `max_wait` or `timeout` cut it short."""

    seconds: float
    base: int | None  # the jitter band runs from here to twice this; None without backoff
    is_capped: bool


WAIT = Kind[Wait]("wait")


class Load(NamedTuple):
    """The time of every poke of several sensors. `until` is where their simulation was cut, if it was."""

    sensors: int
    pokes: list[float]
    until: float | None


class _AwaitsArrival(BaseSensorOperator):
    def __init__(self, *, ready_at: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.ready_at = ready_at

    def poke(self, context: Context) -> bool:
        return time.time() >= self.ready_at


class _HoldsBack(BaseOperator):
    """Ends just before the scheduler's loop at `until`, in which the sensors behind it are to start."""

    def __init__(self, *, until: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.until = until

    def execute(self, context: Context) -> None:
        time.sleep(max(0, self.until - 0.5 - time.time()))


class _ReportsWaits(BaseSensorOperator):
    """Goes in front of a sensor's class, and records each wait as a `WAIT` event."""

    def _get_next_poke_interval(
        self, started_at: datetime | float, run_duration: Callable[[], float], poke_count: int
    ) -> float:
        wait = super()._get_next_poke_interval(started_at, run_duration, poke_count)
        base = None
        uncapped_wait = wait
        if self.exponential_backoff:  # find the jitter band from the wait without max_wait and timeout
            uncapped = copy(self)
            uncapped.max_wait = None
            uncapped.timeout = math.inf
            uncapped_wait = BaseSensorOperator._get_next_poke_interval(
                uncapped, started_at, run_duration, poke_count
            )
            bases = (backoff.poke_base(self.poke_interval, number) for number in count(poke_count))
            base = next(base for base in bases if uncapped_wait < 2 * base)
        runtime.record(WAIT, Wait(wait, base, wait < uncapped_wait))
        return wait


class _ReportingSensor(_ReportsWaits, _AwaitsArrival):
    pass


def with_waits_recorded(setup: Setup, sensor: BaseSensorOperator) -> Run:
    """Simulate the user's DAGs as they are, recording this sensor's waits and the files that it asks for."""

    def change(task: BaseOperator) -> dict[str, Any]:
        if (task.dag_id, task.task_id) == (sensor.dag_id, sensor.task_id):
            kind = type(task)
            task.__class__ = type(kind.__name__, (_ReportsWaits, kind), {"__module__": kind.__module__})
        return {}

    return setup._replace(dags=with_changes(setup.dags, change)).simulate([DiskWatch(repeats=False)])


@dataclass(frozen=True)
class Experiment:
    """A sensor and an arrival. The ids and settings matter: jitter is a hash of the ids and start time."""

    dag_id: str
    task_id: str
    settings: Settings
    arguments: dict[str, Any]  # the sensor's
    arrival: float | None  # like every time here, in seconds from the simulation's start
    soft_fail: bool = False
    start: int = 0  # when the sensor is scheduled
    doubt: Message | None = None  # why the arrival is not certain, if it is not

    def alone(self) -> Run:
        """Run one sensor, which records each of its waits as a `WAIT` event."""
        arguments = self.arguments
        gap = arguments["max_wait"] if arguments["exponential_backoff"] else arguments["poke_interval"]
        until = None if gap is None else self.start + MOST_POKES[arguments["mode"]] * max(gap, 0.001)
        return self._run(_ReportingSensor, [self.task_id], until)

    def load(self, sensors: int, first: TaskRun) -> Load:
        """The pokes of `first` and of others like it, with slots for all. If many, only the early ones."""
        affordable = max(2, MOST_CROWD_POKES[self.arguments["mode"]] // sensors)
        until = None if first.ended_at else first.history.duration
        limit = facts.expiry(first, first.history.duration)
        if sensors > 1 and first.state != "success" and not (limit and limit.value == "timeout"):
            until = first.ended_at or until  # the others would go on where an error ended this one
        if first.pokes[affordable:]:
            until = first.pokes[affordable]
        if until is not None and until <= self.start:
            until = self.start + 1
        pokes = [at for at in first.pokes if until is None or at <= until]
        if sensors > 1:
            names = [f"{self.task_id[:240]}_{number}" for number in range(2, sensors + 1)]
            pokes += [at for task in self._run(_AwaitsArrival, names, until) for at in task.pokes]
        return Load(sensors, pokes, until)

    def _run(self, kind: type[_AwaitsArrival], names: list[str], until: float | None) -> Run:
        zero = self.settings.start.timestamp()
        ready_at = zero + (math.inf if self.arrival is None else self.arrival)
        with DAG(self.dag_id, max_active_tasks=len(names)) as dag:
            made = [
                kind(task_id=name, ready_at=ready_at, soft_fail=self.soft_fail, **self.arguments)
                for name in names
            ]
            if self.start:
                _HoldsBack(task_id=f"before_{self.task_id[:240]}", until=zero + self.start) >> made
        limits = replace(self.settings.limits, days=self.settings.limits.days + self.start // 86_400)
        settings = replace(
            self.settings,
            pools={"default_pool": Pool(-1)},
            parallelism=len(names),
            until=until,
            limits=limits,
        )
        return simulate_quietly([dag], settings)
