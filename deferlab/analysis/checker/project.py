"""The DAGs under check, and what the rules may ask about them."""

import ast
import inspect
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Any, TypeVar

from deferlab import events
from deferlab.analysis import facts
from deferlab.analysis.checker.assumed_events import AssumedEvents
from deferlab.analysis.checker.bounded import Simulator, code_of
from deferlab.analysis.checker.deferrals import DeferCall, defer_calls_of
from deferlab.analysis.checker.task_tester import TaskTester
from deferlab.analysis.pokes import poke_of
from deferlab.analysis.source import Function, method, read
from deferlab.analysis.variants import only
from deferlab.analysis.waiting import waits, written_mode
from deferlab.engine.schedules.on_assets import asset_schedule_of
from deferlab.engine.settings import Pool, Settings
from deferlab.loading.imports import modules_of
from deferlab.loading.libraries import missing_libraries
from deferlab.machine.isolation.plaindata import ATOMS, is_users
from deferlab.machine.owner import Note
from deferlab.masking import Secrets
from deferlab.run import Run
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.assets import Asset, AssetWatcher
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import known_secrets
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.trigger import BaseEventTrigger, BaseTrigger
from deferlab.standard.stand_ins import CODE_REPLACED
from deferlab.world.world import World

Base = TypeVar("Base")

MOST_TESTERS = 30
_MOST_PER_LINE = 3  # a loop may make a thousand tasks, each with its own arguments
_IDENTITY = ("task_id", "defined_at", "downstream_task_ids", "task_group", "_dag")
_STEPS = 4000
_STEPS_PER_TASK = 20
_BACKLOG_SECONDS = 6 * 3600


class Project:
    """What every rule is given. Each simulation behind a property runs once, when first needed."""

    def __init__(self, dags: Sequence[DAG], settings: Settings, world: World | None) -> None:
        self.missing_libraries = missing_libraries(dags)  # the files import these, but they are not installed
        self.dags = dags
        self.settings = settings
        self.world = world
        self.release = settings.release
        self.tasks = [task for dag in dags for task in dag.tasks]
        self.sensors = [task for task in self.tasks if isinstance(task, BaseSensorOperator)]
        self.simulator = Simulator(self.tasks)

    @cached_property
    def groups(self) -> list[list[BaseOperator]]:
        """The waiting tasks that run the user's own code, in groups of tasks that behave alike."""
        groups: dict[object, list[BaseOperator]] = {}
        per_line: Counter[object] = Counter()
        for task in self.tasks:
            function = getattr(task, "python_callable", None)
            if waits(task) and (is_users(type(task)) or function or self._own_start_trigger(task)):
                line = (*code_of(task), task.defined_at, written_mode(task))
                key: object = (type(task), str(task.dag.schedule), _arguments(task))
                if key not in groups:
                    per_line[line] += 1
                    key = key if per_line[line] < _MOST_PER_LINE else line
                groups.setdefault(key, []).append(task)
        turns: Counter[object] = Counter()
        ranked = []
        for group in groups.values():  # all code gets its turn before any gets a second
            turns[_kind_of_wait(group[0])] += 1
            ranked.append((turns[_kind_of_wait(group[0])], group))
        return [group for _, group in sorted(ranked, key=lambda pair: pair[0])]

    @cached_property
    def tested_count(self) -> int:
        """How many groups are run: one for each piece of code and mode, and others up to `MOST_TESTERS`."""
        return max(MOST_TESTERS, len({_kind_of_wait(group[0]) for group in self.groups}))

    @cached_property
    def testers(self) -> list[TaskTester]:
        """A tester for the first task of each group that is run, unless its code has run away."""
        testers = []
        routes = self.world.routes if self.world else []
        for group in self.groups[: self.tested_count]:
            names = [task.task_id for task in group]
            tester = TaskTester(group[0], names, self.settings, self.simulator, routes)
            if tester.may_run and tester.plain_trials:  # run now, so that the next one knows of a runaway
                testers.append(tester)
        return testers

    @cached_property
    def pokes(self) -> list[tuple[Function, list[str]]]:
        """Each poke that the user wrote, with the ids of the tasks that call it. There may be none."""
        unused = [method(kind, "poke") for kind in self.operators if issubclass(kind, BaseSensorOperator)]
        unused += filter(_is_decorated_sensor, map(read, self._globals()))
        found: dict[object, tuple[Function, list[str]]] = {}
        groups = self.groups + [[task] for task in self.tasks if vars(task).get("response_check")]
        for poke, tasks in (*((poke_of(g[0]), g) for g in groups), *((poke, []) for poke in unused)):
            if poke:
                found.setdefault((poke.node, poke.owner), (poke, []))[1].extend(t.task_id for t in tasks)
        return list(found.values())

    @cached_property
    def _all_watchers(self) -> dict[AssetWatcher, DAG]:
        schedules = [(dag, schedule) for dag in self.dags if (schedule := asset_schedule_of(dag))]
        parts = [(dag, part) for dag, schedule in schedules for part in schedule.asset_condition.parts()]
        return {watcher: dag for dag, part in parts if isinstance(part, Asset) for watcher in part.watchers}

    @cached_property
    def watchers(self) -> dict[AssetWatcher, DAG]:
        """For each of the user's trigger classes that watches an asset: one such watcher, and its DAG."""
        by_class = {type(watcher.trigger): (watcher, dag) for watcher, dag in self._all_watchers.items()}
        return dict(pair for kind, pair in by_class.items() if is_users(kind))

    def only_watches(self, trigger: type) -> bool:
        """Whether it is an event trigger to which no task defers. That may yield many events, or none."""
        deferred_to = map(_key, (*self.deferred_to, *(site.trigger for site in self.defer_calls)))
        return issubclass(trigger, BaseEventTrigger) and _key(trigger) not in deferred_to

    def testers_with(self, trigger: type) -> list[TaskTester]:
        """The testers whose task, when run, deferred first to this trigger class."""
        return [tester for tester in self.testers if _key(self.first_trigger(tester)) == _key(trigger)]

    def first_trigger(self, tester: TaskTester) -> type | None:
        """The class of the first trigger that the task waits on, or None if it did not defer."""
        deferrings = tester.never_ready.deferrings
        return type(deferrings[0].trigger) if deferrings else self._own_start_trigger(tester.task)

    def _own_start_trigger(self, task: BaseOperator) -> type | None:
        if not (task.start_from_trigger and task.start_trigger_args):
            return None
        module, _, name = task.start_trigger_args.trigger_cls.rpartition(".")
        found = inspect.getattr_static(sys.modules.get(module), name, None)
        return found if isinstance(found, type) and is_users(found) else None

    @cached_property
    def operators(self) -> list[type[BaseOperator]]:
        """The user's operator classes: those of the tasks, and any others that their files define."""
        return _users_classes([*map(type, self.tasks)], self._defined(BaseOperator))

    @cached_property
    def defer_calls(self) -> list[DeferCall]:
        """Every place in the source where one of the user's operators defers."""
        return [site for operator in self.operators for site in defer_calls_of(operator)]

    @cached_property
    def deferred_to(self) -> list[type[BaseTrigger]]:
        """The class of each trigger that a task deferred to in a trial, with repeats."""
        return [
            type(d.trigger)
            for tester in self.testers
            for trial in tester.plain_trials
            for d in trial.deferrings
        ]

    @cached_property
    def triggers(self) -> list[type[BaseTrigger]]:
        """The user's trigger classes: those that are used, and any others that their files define."""
        used = [*self.deferred_to, *(type(watcher.trigger) for watcher in self.watchers)]
        named = [*(site.trigger for site in self.defer_calls), *map(self.first_trigger, self.testers)]
        given = [kind for kind in (*used, *named) if kind and issubclass(kind, BaseTrigger)]
        return _users_classes(given, self._defined(BaseTrigger))

    def _globals(self) -> Iterator[Any]:
        return (value for module in modules_of(self.dags).values() for value in list(vars(module).values()))

    def _defined(self, base: type) -> Iterator[Any]:
        for value in self._globals():
            if isinstance(value, type) and issubclass(value, base) and not type.__subclasses__(value):
                yield value

    @property
    def files(self) -> list[str]:
        """The user's files that were loaded."""
        return [file for module in modules_of(self.dags).values() if (file := vars(module).get("__file__"))]

    def tasks_of(self, operator: type) -> list[BaseOperator]:
        """The tasks of exactly this class, without those of its subclasses."""
        return [task for task in self.tasks if type(task) is operator]

    @cached_property
    def unknown_pools(self) -> list[str]:
        """The pools that tasks name but whose size was not given."""
        return list(dict.fromkeys(task.pool for task in self.tasks if task.pool not in self.settings.pools))

    @cached_property
    def run(self) -> Run:
        """One simulation of all the DAGs in the user's own world, without any task that would hang it."""
        _ = self.testers  # their trials find the code that runs away
        hanging = not all(map(self.simulator.may_run, self.tasks))
        dags = [only(dag, list(filter(self.simulator.may_run, dag.tasks))) for dag in self.dags]
        pools = {**dict.fromkeys(self.unknown_pools, Pool(-1)), **self.settings.pools}
        settings = replace(self.settings, pools=pools)
        return self.simulate(dags, settings, None if hanging else self.world)

    @cached_property
    def backlog_run(self) -> Run | None:
        """The first hours of the DAGs that have sensors and ask for catchup, if they were unpaused now."""
        run = self.run
        dags = [dag for dag in run.dags if _has_backlog(dag, run.settings)]
        if not dags or run.settings.backlog is not None:
            return None
        return self.simulate(dags, replace(run.settings, until=_BACKLOG_SECONDS, backlog=True), None)

    @property
    def was_exercised(self) -> bool:
        """Whether the user's waiting code ran as far as an answer; with none, whether any task ran."""
        if self.groups or self.triggers or self.pokes:
            return bool(self.watchers) or any(tester.never_ready.has_waited for tester in self.testers)
        waiting = {(task.dag_id, task.task_id) for task in self.tasks if waits(task)}
        tasks = [task for task in self.run if not waiting or (task.dag_id, task.task_id) in waiting]
        has_code = [
            task for task in tasks if not facts.operator_of(self.run, task).inherits_from_empty_operator
        ]
        given = {dag.dag_id for dag in self.dags}
        return not has_code or any(
            not any(map(_replaces_the_code, task.notes))
            and all(event.value.dag_id in given for event in task.events_of(events.SEEKS))
            for task in has_code
        )

    @property
    def secrets(self) -> Secrets:
        """The secrets that were met in parsing, in the whole run and in the trials of single tasks."""
        found = known_secrets(self.release, self.settings.variables, self.dags)
        runs = [self.run, *(trial.run for tester in self.testers for trial in tester.trials)]
        found.update(run.history.secrets for run in runs)
        return found

    def simulate(self, dags: Sequence[DAG], settings: Settings, world: World | None) -> Run:
        """A bounded simulation, with a number of steps that grows with the number of tasks."""
        steps = _STEPS + _STEPS_PER_TASK * len(self.tasks)
        is_scripted = world and (world.asset_names or (world.arrivals and self._all_watchers))
        plugins = [] if is_scripted else [AssumedEvents()]
        return self.simulator.simulate(dags, settings, world, steps, *plugins)[0]


def _kind_of_wait(task: BaseOperator) -> object:
    return code_of(task), written_mode(task)


def _is_decorated_sensor(function: Function | None) -> bool:
    return bool(function and any("task.sensor" in ast.unparse(node) for node in function.node.decorator_list))


def _arguments(task: BaseOperator) -> tuple[object, ...]:
    """A key that is equal only for tasks that are certain to behave alike, in whichever DAG."""
    return tuple((name, _by_value(value)) for name, value in vars(task).items() if name not in _IDENTITY)


def _by_value(value: Any, depth: int = 3) -> object:
    if type(value) in ATOMS or isinstance(value, date):
        return type(value), value
    if depth and type(value) in (list, tuple, set, dict):
        items = value.items() if isinstance(value, dict) else value
        return type(value), *(_by_value(item, depth - 1) for item in items)
    return id(value)


def _replaces_the_code(note: Note) -> bool:
    return note.kind == "assumed" and note.code in CODE_REPLACED


def _has_backlog(dag: DAG, settings: Settings) -> bool:
    """Airflow 2's default does not count: a DAG that says nothing of catchup has long since caught up."""
    catches_up = dag.catchup and any(isinstance(task, BaseSensorOperator) for task in dag.tasks)
    on_assets = asset_schedule_of(dag)
    in_time = on_assets.timetable if on_assets else dag.schedule
    return bool(catches_up and in_time and dag.start_date and dag.start_date < settings.start)


def _key(kind: type | None) -> object:
    """Identify a class by name: a module that a task imports is imported again in each simulation."""
    return kind and (kind.__module__, kind.__qualname__)


def _users_classes(used: list[type[Base]], defined: Iterator[type[Base]]) -> list[type[Base]]:
    found: dict[object, type[Base]] = {}
    for kind in dict.fromkeys([*used, *defined]):
        if is_users(kind):
            found.setdefault(_key(kind), kind)
    return list(found.values())
