"""Break the triggerer of any DAG: block its loop, or kill it."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from deferlab import events
from deferlab.engine.deployment import Deployment
from deferlab.engine.triggerer import RunningTrigger
from deferlab.machine.garbage import uncollected
from deferlab.machine.owner import OWNER
from deferlab.run import Run
from deferlab.views.svg.time_axis import TICK_STEPS

_SHORTEST_OUTAGE = 60  # long enough for the missed heartbeat to show
_ENDS_A_WAIT = frozenset({events.TRIGGER, events.STATE, events.ERROR})


class Wait(NamedTuple):
    """A stretch during which a triggerer ran one task's trigger."""

    start: float
    end: float


@uncollected()
def waits(run: Run) -> list[Wait]:
    """Every stretch during which a trigger ran, task by task."""
    found = []
    for task in run.tasks:
        began = None
        for event in task.events:
            if event.kind not in _ENDS_A_WAIT:
                continue
            if events.TRIGGER.matches(event) and event.value[0] == "start":
                began = event.at
            elif began is not None:
                found.append(Wait(began, event.at))
                began = None
        if began is not None:
            found.append(Wait(began, run.duration))
    return [wait for wait in found if wait.end > wait.start]


def _round_up(seconds: float) -> float:
    return next((step for step in TICK_STEPS if step >= seconds), seconds)


def _busiest(deployment: Deployment) -> list[RunningTrigger]:
    alive = deployment.trigger_table.alive.values()
    return max(([one for one in triggerer.running if one.task] for triggerer in alive), key=len, default=[])


@dataclass(frozen=True)
class Block:
    """One trigger calls ``time.sleep``."""

    at: float
    seconds: float

    @classmethod
    def across(cls, wait: Wait) -> "Block":
        """From the middle of the wait to well past its end, so that the delay shows."""
        return cls(round((wait.start + wait.end) / 2, 3), _round_up(max(0.75 * (wait.end - wait.start), 5)))

    def install(self, deployment: Deployment) -> None:
        """Schedule the blocking call on the busiest triggerer. This makes the fault a simulation plugin."""

        def begin() -> None:
            for running in _busiest(deployment)[:1]:
                assert running.task
                running.task.get_loop().call_soon(self._sleep, running)

        deployment.clock.call_at(self.at, begin)

    def took_effect(self, run: Run) -> bool:
        """Whether the call happened. It does not if no trigger was running at the time."""
        return any(event.value.seconds == self.seconds for event in events.BLOCKED.among(run.events))

    def _sleep(self, running: RunningTrigger) -> None:
        OWNER.set(running.task_log)
        running.triggerer.process.sleep(self.seconds)


@dataclass(frozen=True)
class Kill:
    """SIGKILL for the busiest triggerer. A new one starts `down` seconds later."""

    at: float
    down: float

    @classmethod
    def during(cls, wait: Wait, at: float) -> "Kill":
        """A kill at `at`, with an outage long enough to be seen beside that wait."""
        return cls(at, _round_up(max((wait.end - wait.start) / 6, _SHORTEST_OUTAGE)))

    def took_effect(self, run: Run) -> bool:
        """Whether the kill happened. It does not if no trigger was running at the time."""
        return any(abs(event.at - self.at) < 0.01 for event in events.TRIGGERER.among(run.events))

    def takeover(self, run: Run) -> float | None:
        """Seconds until a triggerer that stayed alive ran one of the lost triggers. None if none did."""
        lost = {}
        for event in events.TRIGGER.among(run.events):
            phase, number = event.value
            if phase == "lost" and abs(event.at - self.at) < 0.01:
                lost[event.task] = number
            elif phase == "start" and lost.pop(event.task, number) != number:
                return event.at - self.at
        return None

    def install(self, deployment: Deployment) -> None:
        """Schedule the kill and the restart. This makes the fault a simulation plugin."""

        def kill() -> None:
            for running in _busiest(deployment)[:1]:
                deployment.trigger_table.kill_triggerer(number := running.triggerer.number)
                deployment.clock.call_later(
                    self.down, partial(deployment.trigger_table.start_triggerer, number)
                )

        deployment.clock.call_at(self.at, kill)
