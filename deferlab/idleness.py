"""Tell a simulation that is long from one that is getting nowhere, for the limit `idle_seconds`."""

import math

from deferlab.engine.deployment import Deployment
from deferlab.engine.task_instance import TaskInstance
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.states import DEFERRED, FINISHED

_SECONDS_BETWEEN_COUNTS = 0.25


class IdleWatch:
    """Many tasks that never end, each within its own limits, would together take minutes to be stopped."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._began = deployment.clock.counted_time()
        self._counted_at = self._began
        self._most_ended = 0
        self._idle_since = self._began
        self._idle_since_virtual = 0.0

    def is_idle(self) -> bool:
        """Whether no task has ended for too long, and nothing that might end one is within reach.

        Call it often, from outside the simulation.
        """
        deployment = self._deployment
        limits = deployment.settings.limits
        now = deployment.clock.counted_time()
        if now - self._counted_at < min(_SECONDS_BETWEEN_COUNTS, limits.idle_seconds):
            return False
        self._counted_at = now
        # A chain of triggered runs that is longer than the list of DAGs goes round in a circle.
        runs = [run for run in list(deployment.planner.all) if run.trigger_depth < len(deployment.dags)]
        ended = sum(len(run.tis) - run.unfinished for run in runs)
        if ended > self._most_ended:
            self._most_ended = ended
            self._idle_since = now
            self._idle_since_virtual = deployment.clock.now
        idle_for = now - self._idle_since
        if idle_for <= limits.idle_seconds:
            return False
        pace = (deployment.clock.now - self._idle_since_virtual) / idle_for
        within_reach = deployment.clock.now + pace * (limits.real_seconds - (now - self._began))
        # At this rate, another limit may be met first.
        steps = max((ti.worker_log.steps + ti.triggerer_log.steps for ti in list(deployment.tis)), default=0)
        if used := max(steps / limits.task_steps, len(deployment.events) / limits.events):
            within_reach = min(within_reach, deployment.clock.now / used)
        timeouts = [
            _times_out_at(ti) for run in runs for ti in list(run.tis.values()) if ti.state not in FINISHED
        ]
        goals = (deployment.settings.until or 0, *list(deployment.scripted_times), *timeouts)
        return not any(self._idle_since_virtual < goal <= within_reach for goal in goals)


def _times_out_at(ti: TaskInstance) -> float:
    """When a timeout will end the task's wait; infinite if none will."""
    if ti.state is DEFERRED:
        return ti.due
    began = ti.try_started_at if ti.first_reschedule_at is None else ti.first_reschedule_at
    return (
        began + ti.task.timeout if began is not None and isinstance(ti.task, BaseSensorOperator) else math.inf
    )
