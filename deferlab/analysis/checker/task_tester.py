"""Run one waiting task apart from its DAG, in worlds built to test it."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from deferlab import events
from deferlab.analysis import facts
from deferlab.analysis.checker.assumed_events import AssumedEvents
from deferlab.analysis.checker.bounded import MANY_STEPS, STEPS, Simulator
from deferlab.analysis.checker.deferrals import defer_calls_of
from deferlab.analysis.checker.instruments import DEFERRING, Deferring, Feed, Probe
from deferlab.analysis.checker.job_server import JobServer
from deferlab.analysis.pokes import poke_of
from deferlab.analysis.source import methods, methods_with_helpers
from deferlab.analysis.variants import only, with_changes, without_limits
from deferlab.analysis.waiting import waits
from deferlab.engine.mapping.plan import FIRST_ONLY
from deferlab.engine.schedules.timetable import first_useful_date
from deferlab.engine.settings import Settings
from deferlab.engine.transitions import TRIGGERER
from deferlab.events import Event
from deferlab.looks import LOOK, DiskWatch
from deferlab.machine.patches.guard import IOBlocked
from deferlab.machine.usercode import Failure, Location
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.states import DEFERRED, RUNNING, TriggerRule
from deferlab.standard.branching import SkipMixin
from deferlab.world.http import Route
from deferlab.world.world import World

_MOST_UPSTREAM_TASKS = 20
_USUAL_DELAY = 600  # virtual seconds until a condition is made to hold
_FOR_EVER = "3650d"
_MADE_UP_CONNECTION = "http://service.invalid"
_MOST_STAGES = 3  # a wait may ask for a second file only once it has the first


@dataclass(frozen=True)
class Trial:
    """One simulation of the task, in one world."""

    run: Run
    task: TaskRun
    forbidden_error: BaseException | None  # real I/O, or something else that deferlab stopped
    real_calls: list[events.Call]  # with any secret in a path, so that a world can bring that very file

    @property
    def began(self) -> float:
        """When the wait began, in seconds: its first deferral, or else its first start on a worker."""
        return facts.first_time_in(self.task, DEFERRED) or facts.first_time_in(self.task, RUNNING) or 0

    @property
    def deferrings(self) -> list[Deferring]:
        """Each call of `defer`, as the user's code made it."""
        return [event.value for event in self.task.events_of(DEFERRING)]

    def phases(self, name: events.TriggerPhase) -> list[Event[tuple[events.TriggerPhase, int]]]:
        """The events of its triggers that have this phase."""
        return [event for event in self.task.events_of(events.TRIGGER) if event.value[0] == name]

    @property
    def first_wait(self) -> float | None:
        """Seconds that the first trigger ran before it fired or failed. None if it did neither."""
        ends: list[Event[object]] = [
            *self.phases("event"),
            *(e for e in self.task.events_of(events.ERROR) if e.actor == TRIGGERER),
        ]
        return min(end.at for end in ends) - self.phases("start")[0].at if ends else None

    def calls(self, *actions: str) -> list[Event[events.Call | events.HttpCall]]:
        """Its calls to simulated services that have one of these actions."""
        return [event for event in self.task.events_of(events.CALL) if event.value.action in actions]

    @property
    def requests(self) -> list[Event[events.HttpCall]]:
        """Its HTTP requests."""
        return [e for e in self.task.events_of(events.CALL) if isinstance(e.value, events.HttpCall)]

    @property
    def http_polls(self) -> int:
        """At how many moments it made the HTTP request that it made most often."""
        moments = {(round(event.at), event.value.action, event.value.detail) for event in self.requests}
        return max(Counter(moment[1:] for moment in moments).values(), default=0)

    @property
    def missing_connection(self) -> str | None:
        """The id of the connection for lack of which it failed, or None."""
        failure = self.failure
        is_missing = failure and failure.name == "AirflowNotFoundException"
        named = re.search(r"'([^']+)'", failure.message) if failure and is_missing else None
        return named[1] if named else None

    @property
    def files_sought(self) -> dict[tuple[str | None, str], None]:
        """The local files that it did not find and the remote ones it asked for: (service, path) keys."""
        missed = [event.value.path for event in self.task.events_of(LOOK) if not event.value.found]
        local = [(None, re.sub(r"\*+|\?", "x", path)) for path in missed]  # a name that fits a pattern
        remote = [(call.service, str(call.detail)) for call in self.real_calls if call.action == "exists"]
        return dict.fromkeys([*local, *remote])

    @property
    def trigger_failure(self) -> Failure | None:
        """The first error of one of its triggers, or None."""
        return next((e.value for e in self.task.events_of(events.ERROR) if e.actor == TRIGGERER), None)

    @property
    def failure(self) -> Failure | None:
        """The trigger's error if there is one, since that is the cause; or else the task's."""
        return self.trigger_failure or self.task.failure

    @property
    def has_waited(self) -> bool:
        """Whether the task's code gave an answer, or its trigger ran, before anything had to stop it."""
        has_answered = any(poke.value is not None for poke in self.task.events_of(events.POKE))
        has_ended = self.task.state == "success" or bool(self.phases("start"))
        return has_answered or (has_ended and not self.forbidden_error and not self.trigger_failure)

    @property
    def stalled_at(self) -> Location | None:
        """The line at which the watchdog stopped code that ran without waiting, or None."""
        note = self.run.stop_note
        return (note.location or self.task.location) if note and note.code == "stall_seconds" else None


class TaskTester:
    """Runs one task in several worlds. Each named trial is run once, when a rule first asks for it.

    The upstream tasks that neither wait nor branch run first, so that their XComs exist. `task_ids` names
    all the tasks that behave like this one, and to which its findings apply. `routes` are those of the
    user's world.
    """

    def __init__(
        self,
        task: BaseOperator,
        task_ids: list[str],
        settings: Settings,
        simulator: Simulator,
        routes: Sequence[Route],
    ) -> None:
        self._routes = routes
        self.server: JobServer | None = None  # set by `never_ready`, if the task speaks HTTP
        self._simulator = simulator
        self.task = task
        self.task_ids = task_ids
        self.operator = type(task)
        upstream = task.get_flat_relative_ids(upstream=True)
        ancestors = (
            [other for other in task.dag.topological_sort() if other.task_id in upstream] if upstream else []
        )
        included = [other for other in ancestors if not waits(other) and not isinstance(other, SkipMixin)]
        self._omits_upstream_tasks = len(included[-_MOST_UPSTREAM_TASKS:]) < len(ancestors)
        dag = only(task.dag, [*included[-_MOST_UPSTREAM_TASKS:], task], in_a_row=True)
        self._dags, self._settings = without_limits(
            [dag], replace(settings, until=None, triggerers=1, assume=False)
        )
        self._probed = type(
            self.operator.__name__, (Probe, self.operator), {"__module__": self.operator.__module__}
        )
        self.trials: list[Trial] = []

    @property
    def may_run(self) -> bool:
        """Whether neither the task nor one of those that run before it is known to run away."""
        return all(map(self._simulator.may_run, self._dags[0].tasks))

    def run(self, world: World, steps: int = STEPS, **attributes: Any) -> Trial | None:
        """Simulate the task with no retries and no limit on slots, with `attributes` set on it.

        None if its code has already run away.
        """
        return self._run(world, steps, **attributes) if self.may_run else None

    def _run(self, world: World, steps: int = STEPS, **attributes: Any) -> Trial:
        def change(task: BaseOperator) -> dict[str, Any]:
            common = {"retries": 0, "trigger_rule": TriggerRule.ALL_DONE, "execution_timeout": None}
            common |= {"start_date": None, "end_date": None}  # these could keep it out of the run
            if task.task_id != self.task.task_id:
                return common
            task.__class__ = self._probed
            spans_deferral = self._settings.release.execution_timeout_spans_deferral
            return (
                common
                | {FIRST_ONLY: True}
                | ({} if spans_deferral else {"execution_timeout": task.execution_timeout})
                | attributes
            )

        dags = with_changes(
            self._dags,
            change,
            dagrun_timeout=None,
            schedule=self.task.dag.schedule,
            start_date=first_useful_date(self.task.dag),
            end_date=None,
        )
        watch = DiskWatch(repeats=True)
        run, budget = self._simulator.simulate(dags, self._settings, world, steps, watch, AssumedEvents())
        if not run.runs:  # its schedule gives no run
            unscheduled = with_changes(dags, lambda _: {}, schedule=None)
            run, budget = self._simulator.simulate(unscheduled, self._settings, world, steps, watch)
        task = run.runs[0].instances_of(self.task.task_id)[0]
        own = (value for _, index, _, _, value in budget.deployment.events if index == task.index)
        calls = [value for value in own if isinstance(value, events.Call)]
        return Trial(run, task, budget.deployment.tis[task.index].forbidden_error, calls)

    def _kept(self, trial: Trial) -> Trial:
        self.trials.append(trial)
        return trial

    def world(self, *, delay: float | None = None, outcome: str = "success") -> World:
        """A world in which jobs end, and the files sought so far arrive, `delay` seconds into the wait.

        With no `delay`, that never happens.
        """
        world = World().job(takes=_FOR_EVER if delay is None else delay, outcome=outcome)
        wanted = {} if delay is None else {file: None for trial in self.trials for file in trial.files_sought}
        for service, path in wanted:
            world.file_arrives(path, self.never_ready.began + delay if delay else 0, on=service)
        if self.server:
            ends_at = math.inf if delay is None else delay and self.never_ready.began + delay
            world.at(0, partial(self.server.serve, ends_at, outcome))
        return world

    @cached_property
    def never_ready(self) -> Trial:
        """The trial in which no file arrives and no job ends."""
        trial = self._run(self.world())
        if isinstance(trial.forbidden_error, IOBlocked) or trial.missing_connection:
            trial = self._with_a_server(trial) or trial
        return self._kept(trial)

    def _with_a_server(self, refused: Trial) -> Trial | None:
        """Try again with a made-up web service, and keep that for all trials if the task understands it."""
        triggers = [type(deferring.trigger) for deferring in refused.deferrings[:1]]
        triggers = triggers or [site.trigger for site in defer_calls_of(self.operator) if site.trigger]
        polling = [function for trigger in triggers for function in methods_with_helpers(trigger, "run")]
        polling += poke.with_helpers() if (poke := poke_of(self.task)) else []
        others = methods_with_helpers(self.operator, *(each.node.name for each in methods(self.operator)))
        settings = self._settings
        self.server = JobServer(polling or others, others, self._routes)
        trial: Trial | None = refused
        for _ in range(_MOST_STAGES):
            if trial and (name := trial.missing_connection) and not settings.allow_io:
                connections = {**self._settings.connections, name: _MADE_UP_CONNECTION}
                self._settings = replace(self._settings, connections=connections)
            if not (trial := self.run(self.world())) or not trial.missing_connection:
                break
        if trial and trial.requests and self._understands(self.server, trial):
            return trial
        self.server = None
        self._settings = settings
        return None

    def _understands(self, server: JobServer, running: Trial) -> bool:
        """Whether the task can tell when the job ends. One that misreads would give false findings."""
        if running.http_polls > 1:
            ended = self.run(self.world(delay=0))
            return bool(ended and ended.http_polls < running.http_polls and not ended.trigger_failure)
        only_starts_work = not running.task.pokes and all(
            event.actor != TRIGGERER and event.value.action != "GET" for event in running.requests
        )
        # A task that tests for "running" may be waiting for just that.
        awaits_the_end = server.is_for_a_job and not server.tests_for_running
        return not running.failure and (only_starts_work or awaits_the_end)

    @cached_property
    def never_ready_for_long(self) -> Trial:
        """Like `never_ready` but far longer, to reach a deadline that the task keeps itself."""
        return self._kept(self._run(self.world(), MANY_STEPS)) if self.may_run else self.never_ready

    @property
    def delay(self) -> float:
        """Seconds after which the task is surely waiting, and well before it gives up."""
        ended = self.never_ready.task.ended_at or self.never_ready.run.duration
        return max(3, min(_USUAL_DELAY, (ended - self.never_ready.began) / 3))

    @cached_property
    def becomes_ready(self) -> Trial:
        """The trial in which the condition comes true during the wait; `never_ready` if it cannot."""
        trial = self.never_ready
        for _ in range(_MOST_STAGES):
            if not self.may_run or not (trial.files_sought or trial.calls("status") or trial.http_polls > 1):
                break
            known = {file for earlier in self.trials for file in earlier.files_sought}
            trial = self._kept(self._run(self.world(delay=self.delay)))
            if trial.files_sought.keys() <= known:
                break
        return trial

    @cached_property
    def bad_job_endings(self) -> dict[str, Trial]:
        """By status, the trials in which its job fails, is cancelled or gets an unknown status."""
        outcomes = ["failed", "cancelled", "unknown"] if self.never_ready.calls("status") else []
        if self.server and self.never_ready.http_polls > 1:
            outcomes = outcomes or self.server.bad_endings
        trials = {name: self.run(self.world(delay=self.delay, outcome=name)) for name in outcomes}
        return {name: trial for name, trial in trials.items() if trial}

    def resume_with(self, method_name: str, payload: Any, keywords: list[str]) -> Trial | None:
        """A trial in which the task resumes at that method with `payload` as its event."""
        reached = [deferring.method_name for deferring in self.never_ready.deferrings[:1]] == [method_name]
        feed = Feed(method_name, payload, None if reached else keywords)
        return self.run(self.world(), deferlab_feed=feed, start_from_trigger=False)

    @property
    def plain_trials(self) -> list[Trial]:
        """The trials in which only the world was scripted, and the task was left as it is."""
        return (
            [self.never_ready]
            if self.becomes_ready is self.never_ready
            else [self.never_ready, self.becomes_ready]
        )

    @property
    def has_real_inputs(self) -> bool:
        """Whether every upstream task really ran and succeeded, so the task saw what it would in its DAG."""
        others = [task for task in self.never_ready.run if task is not self.never_ready.task]
        return (
            not self._omits_upstream_tasks
            and not self.server
            and all(task.state == "success" and not task.assumed for task in others)
        )
