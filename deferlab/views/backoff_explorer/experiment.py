"""What the backoff explorer runs: real sensors, on the real engine, that wait for one arrival."""

import math
import time
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from typing import Any, NamedTuple

from deferlab.engine.settings import Pool, Settings
from deferlab.events import Kind
from deferlab.run import Run
from deferlab.sdk import backoff, runtime
from deferlab.sdk.dag import DAG
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.simulation import simulate_quietly

MOST_POKES = {"poke": 11_000, "reschedule": 2500}  # past these, the picture says that it stops early
MOST_CROWD_POKES = {"poke": 6000, "reschedule": 2500}
MOST_WAITS = 24


class Wait(NamedTuple):
    """One wait between pokes. `is_capped` if `max_wait` or `timeout` cut it short."""

    seconds: float
    base: int | None  # the jitter band runs from here to twice this; None without backoff
    is_capped: bool


WAIT = Kind[Wait]("wait")


class _AwaitsArrival(BaseSensorOperator):
    def __init__(self, *, ready_at: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.ready_at = ready_at

    def poke(self, context: Context) -> bool:
        return time.time() >= self.ready_at


class _ReportsWaits(_AwaitsArrival):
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


@dataclass(frozen=True)
class Experiment:
    """A sensor and an arrival. The ids and settings matter: jitter is a hash of the ids and start time."""

    dag_id: str
    task_id: str
    settings: Settings
    arguments: dict[str, Any]  # the sensor's
    arrival: float | None
    soft_fail: bool = False
    is_assumed: bool = False  # the arrival is only what was assumed of a stand-in

    def alone(self) -> Run:
        """Run one sensor, which records each of its waits as a `WAIT` event."""
        arguments = self.arguments
        gap = arguments["max_wait"] if arguments["exponential_backoff"] else arguments["poke_interval"]
        until = None if gap is None else MOST_POKES[arguments["mode"]] * max(gap, 0.001)
        return self._run(_ReportsWaits, [self.task_id], until)

    def crowd(self, sensors: int, alone: Run) -> Run:
        """Run so many sensors at once, with slots for all. The run stops early if they poke very often."""
        pokes = alone.tasks[0].pokes
        affordable = max(2, MOST_CROWD_POKES[self.arguments["mode"]] // sensors)
        names = [self.task_id, *(f"{self.task_id[:240]}_{number}" for number in range(2, sensors + 1))]
        until = (
            pokes[affordable] if pokes[affordable:] else None if alone.tasks[0].ended_at else alone.duration
        )
        return self._run(_AwaitsArrival, names, until)

    def _run(self, kind: type[_AwaitsArrival], names: list[str], until: float | None) -> Run:
        ready_at = self.settings.start.timestamp() + (math.inf if self.arrival is None else self.arrival)
        with DAG(self.dag_id, max_active_tasks=len(names)) as dag:
            for name in names:
                kind(task_id=name, ready_at=ready_at, soft_fail=self.soft_fail, **self.arguments)
        settings = replace(
            self.settings, pools={"default_pool": Pool(-1)}, parallelism=len(names), until=until
        )
        return simulate_quietly([dag], settings)
