"""Simulations that stop after a fixed number of steps, so that no code under check can hang the checker."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from deferlab.analysis.checker.instruments import Budget
from deferlab.analysis.variants import without_limits
from deferlab.engine.settings import Settings
from deferlab.harness import Plugin
from deferlab.run import Run
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.simulation import simulate_quietly
from deferlab.world.world import World

Result = TypeVar("Result")

STEPS = 1500  # of the virtual clock: enough for an ordinary wait
MANY_STEPS = 25_000  # enough to reach a deadline that a trigger keeps itself
_STALL_SECONDS = 1  # real seconds that code may run without waiting


def simulate_bounded(
    dags: Sequence[DAG], settings: Settings, world: World | None, steps: int, *plugins: Plugin
) -> tuple[Run, Budget]:
    """Simulate for at most about `steps` steps of the clock, whatever the code does."""
    limits = settings.limits
    if limits.stall_seconds == type(limits).stall_seconds:
        limits = replace(limits, stall_seconds=_STALL_SECONDS)
    limits = replace(limits, task_steps=min(limits.task_steps, 10 * steps))
    budget = Budget(steps)
    return simulate_quietly(
        dags, replace(settings, limits=limits), world=world, plugins=[budget, *plugins]
    ), budget


def call_in_task(function: Callable[[], Result], settings: Settings) -> Result | None:
    """Call some of the user's code under the guard, the watchdog and the virtual clock. None if it fails."""
    results: list[Result] = []

    class Calling(BaseOperator):
        def execute(self, context: Context) -> None:
            results.append(function())

    dag = DAG("check")
    Calling(task_id="call", dag=dag)
    simulate_bounded(*without_limits([dag], replace(settings, until=None)), None, STEPS)
    return results[0] if results else None
