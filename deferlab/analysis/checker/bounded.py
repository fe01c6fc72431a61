"""Simulations that stop after a fixed number of steps, so that no code under check can hang the checker."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from time import perf_counter
from typing import TypeVar

from deferlab.analysis.checker.instruments import Budget
from deferlab.analysis.facts import ran_away
from deferlab.analysis.variants import without_limits
from deferlab.engine.settings import Settings
from deferlab.harness import Plugin
from deferlab.machine.limits import Limits
from deferlab.machine.owner import Note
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
_TASKS_PER_ALLOWANCE = 500  # limits on real time grow with a simulation, as its own pauses do
_RUNAWAY_SECONDS = 4  # real seconds lost to runaways, after which no more code is run


class Simulator:
    """Runs the simulations of one check, and remembers which code ran away, so that it is not run again."""

    def __init__(self, tasks: Sequence[BaseOperator]) -> None:
        self.stop_notes: list[Note] = []  # of the simulations that ran away
        self._originals = {(task.dag_id, task.task_id): task for task in tasks}
        self._runaway_code: set[object] = set()
        self._seconds_lost = 0.0

    def may_run(self, task: BaseOperator) -> bool:
        """Whether the task's code has not run away, and runaways have not used up their share of time."""
        return self._has_time and code_of(task) not in self._runaway_code

    @property
    def _has_time(self) -> bool:
        return self._seconds_lost < _RUNAWAY_SECONDS

    def simulate(
        self, dags: Sequence[DAG], settings: Settings, world: World | None, steps: int, *plugins: Plugin
    ) -> tuple[Run, Budget]:
        """Simulate for at most about `steps` steps of the clock, whatever the code does."""
        task_steps = min(settings.limits.task_steps, 10 * steps)
        size = 1 + sum(len(dag.tasks) for dag in dags) // _TASKS_PER_ALLOWANCE
        idle = settings.limits.idle_seconds * size
        for stall in _stall_limits(settings.limits, size):
            limits = replace(settings.limits, stall_seconds=stall, idle_seconds=idle, task_steps=task_steps)
            budget = Budget(steps)
            began = perf_counter()
            run = simulate_quietly(
                dags, replace(settings, limits=limits), world=world, plugins=[budget, *plugins]
            )
            if not (has_stalled := bool(run.stop_note and run.stop_note.code == "stall_seconds")):
                break
        if (note := run.stop_note) and ran_away(run):
            self._seconds_lost += stall if has_stalled else perf_counter() - began
            self.stop_notes.append(note)
            culprit = None if note.task is None else run.tasks[note.task]
            if culprit and (original := self._originals.get((culprit.dag_id, culprit.task_id))):
                self._runaway_code.add(code_of(original))
        return run, budget

    def call_in_task(self, function: Callable[[], Result], settings: Settings) -> Result | None:
        """Call some of the user's code under the guard, the watchdog and the clock. None if it fails."""
        results: list[Result] = []

        class Calling(BaseOperator):
            def execute(self, context: Context) -> None:
                results.append(function())

        dag = DAG("check")
        Calling(task_id="call", dag=dag)
        if self._has_time:
            self.simulate(*without_limits([dag], replace(settings, until=None)), None, STEPS)
        return results[0] if results else None


def _stall_limits(limits: Limits, size: int) -> list[float]:
    """The limit for each attempt. A busy machine or a slow import can pass a short one, so there are two."""
    short = _STALL_SECONDS * size
    is_default = limits.stall_seconds == Limits.stall_seconds
    return [short, 2 * short] if is_default and 2 * short < limits.stall_seconds else [limits.stall_seconds]


def code_of(task: BaseOperator) -> tuple[object, ...]:
    """A key that is equal for tasks which run the same code."""
    function = getattr(task, "python_callable", None)
    return type(task), getattr(function, "__code__", None), str(getattr(task, "bash_command", ""))
