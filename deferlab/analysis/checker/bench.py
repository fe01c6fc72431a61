"""Run one waiting task by itself, in worlds made to measure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from deferlab.analysis import facts
from deferlab.analysis.checker.instruments import Budget, Deferring, DiskWatch, Feed, Probe
from deferlab.analysis.comparison.modes import waits
from deferlab.analysis.variants import only, with_changes, without_limits
from deferlab.engine.settings import Settings
from deferlab.engine.transitions import TRIGGERER
from deferlab.events import Event
from deferlab.harness import Plugin
from deferlab.machine.usercode import Failure, Location
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.states import DEFERRED, RUNNING, TriggerRule
from deferlab.simulation import simulate_quietly
from deferlab.standard.branching import SkipMixin
from deferlab.world.world import World

Result = TypeVar("Result")

STEPS, MANY_STEPS = 1500, 25_000
_STALL_SECONDS = 1
_MOST_FEEDERS = 20
_USUAL_DELAY = 600  # virtual seconds until a condition is made to hold
_FOR_EVER = "3650d"
_MOST_STAGES = 3  # a wait may ask for a second file only once it has the first


def bounded(
    dags: Sequence[DAG], settings: Settings, world: World | None, steps: int, *plugins: Plugin
) -> tuple[Run, Budget]:
    """A simulation that ends soon whatever the code does."""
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
    bounded(*without_limits([dag], replace(settings, until=None)), None, STEPS)
    return results[0] if results else None


@dataclass(frozen=True)
class Trial:
    """How the task fared in one world."""

    run: Run
    task: TaskRun
    refusal: BaseException | None  # real I/O, or something else that deferlab stopped

    @property
    def began(self) -> float:
        return facts.first_time_in(self.task, DEFERRED) or facts.first_time_in(self.task, RUNNING) or 0

    @property
    def deferrings(self) -> list[Deferring]:
        return [event.value for event in self.task.events_of("deferring")]

    def phases(self, name: str) -> list[Event]:
        return [event for event in self.task.events_of("trigger") if event.value[0] == name]

    @property
    def first_wait(self) -> float | None:
        """How long the first trigger ran before it fired or failed."""
        ends = [*self.phases("event"), *(e for e in self.task.events_of("error") if e.actor == TRIGGERER)]
        return min(end.at for end in ends) - self.phases("start")[0].at if ends else None

    def calls(self, *actions: str) -> list[Event]:
        return [event for event in self.task.events_of("call") if event.value.action in actions]

    @property
    def missed(self) -> dict[tuple[str | None, str], None]:
        """The files that it asked for, each with its service, as an ordered set."""
        local = [(None, event.value.path) for event in self.task.events_of("look") if not event.value.found]
        remote = [(event.value.service, str(event.value.detail)) for event in self.calls("exists")]
        return dict.fromkeys([*local, *remote])

    @property
    def trigger_failure(self) -> Failure | None:
        return next((e.value for e in self.task.events_of("error") if e.actor == TRIGGERER), None)

    @property
    def failure(self) -> Failure | None:
        return self.trigger_failure or self.task.failure

    @property
    def stalled_at(self) -> Location | None:
        note = self.run.stop_note
        return (note.location or self.task.location) if note and note.code == "stall_seconds" else None


class Bench:
    """One task, after the ordinary tasks that feed it. `alike` names the tasks that it stands for."""

    def __init__(self, task: BaseOperator, alike: list[str], settings: Settings) -> None:
        self.task, self.alike, self.kind = task, alike, type(task)
        upstream = task.get_flat_relative_ids(upstream=True)
        ancestors = (
            [other for other in task.dag.topological_sort() if other.task_id in upstream] if upstream else []
        )
        feeders = [other for other in ancestors if not waits(other) and not isinstance(other, SkipMixin)]
        self._lacks_feeders = len(feeders[-_MOST_FEEDERS:]) < len(ancestors)
        dag = only(task.dag, [*feeders[-_MOST_FEEDERS:], task], in_a_row=True)
        self._dags, self._settings = without_limits([dag], replace(settings, until=None, triggerers=1))
        self._probed = type(self.kind.__name__, (Probe, self.kind), {"__module__": self.kind.__module__})
        self.trials: list[Trial] = []

    def run(self, world: World, steps: int = STEPS, **attributes: Any) -> Trial:
        def change(task: BaseOperator) -> dict[str, Any]:
            common = {"retries": 0, "trigger_rule": TriggerRule.ALL_DONE, "execution_timeout": None}
            if task.task_id != self.task.task_id:
                return common
            task.__class__ = self._probed
            spans_deferral = self._settings.release.execution_timeout_spans_deferral
            return (
                common
                | ({} if spans_deferral else {"execution_timeout": task.execution_timeout})
                | attributes
            )

        dags = with_changes(
            self._dags, change, dagrun_timeout=None, schedule=self.task.dag.schedule, end_date=None
        )
        run, budget = bounded(dags, self._settings, world, steps, DiskWatch())
        if not run.runs:  # its schedule gives no run
            run, budget = bounded(
                with_changes(dags, lambda _: {}, schedule=None), self._settings, world, steps, DiskWatch()
            )
        task = run.runs[0][self.task.task_id]
        return Trial(run, task, budget.deployment.tis[task.index].forbidden_error)

    def _kept(self, trial: Trial) -> Trial:
        self.trials.append(trial)
        return trial

    def world(self, *, delay: float | None = None, outcome: str = "success") -> World:
        """Jobs end, and the files that it asks for arrive, `delay` into the task's wait; or never."""
        world = World().job(takes=_FOR_EVER if delay is None else delay, outcome=outcome)
        wanted = {} if delay is None else {file: None for trial in self.trials for file in trial.missed}
        for service, path in wanted:
            world.file_arrives(path, self.never.began + delay if delay else 0, on=service)
        return world

    @cached_property
    def never(self) -> Trial:
        """No file arrives and no job ends."""
        return self._kept(self.run(self.world()))

    @cached_property
    def patient(self) -> Trial:
        """The same for far longer, to reach a deadline that the task keeps itself."""
        return self._kept(self.run(self.world(), MANY_STEPS))

    @property
    def delay(self) -> float:
        """Long enough for the task to be waiting, and well before it gives up."""
        ended = self.never.task.ended_at or self.never.run.duration
        return max(3, min(_USUAL_DELAY, (ended - self.never.began) / 3))

    @cached_property
    def ready(self) -> Trial:
        """The condition comes true while the task waits."""
        trial = self.never
        for _ in range(_MOST_STAGES):
            if trial.stalled_at or not (trial.missed or trial.calls("status")):
                break
            known = {file for earlier in self.trials for file in earlier.missed}
            trial = self._kept(self.run(self.world(delay=self.delay)))
            if trial.missed.keys() <= known:
                break
        return trial

    @cached_property
    def endings(self) -> dict[str, Trial]:
        """The job that the task watches ends badly, or with a status that nobody expects."""
        outcomes = (
            ("failed", "cancelled", "unknown")
            if self.never.calls("status") and not self.never.stalled_at
            else ()
        )
        return {name: self.run(self.world(delay=self.delay, outcome=name)) for name in outcomes}

    def fed(self, method_name: str, payload: Any, keywords: list[str]) -> Trial:
        """The task resumes with this event."""
        reached = [deferring.method_name for deferring in self.never.deferrings[:1]] == [method_name]
        feed = Feed(method_name, payload, None if reached else keywords)
        return self.run(self.world(), deferlab_feed=feed, start_from_trigger=False)

    @property
    def evidence(self) -> list[Trial]:
        """The trials in which nothing was done to the task itself."""
        return [self.never] if self.ready is self.never else [self.never, self.ready]

    @property
    def is_faithful(self) -> bool:
        """Whether the task got from upstream what it would get in its DAG."""
        others = [task for task in self.never.run if task is not self.never.task]
        return not self._lacks_feeders and all(
            task.state == "success" and not task.assumed for task in others
        )
