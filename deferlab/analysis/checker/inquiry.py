"""What the rules may ask about the DAGs under check. Each experiment runs once, when first needed."""

import inspect
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from deferlab.analysis.checker.bench import Bench, bounded
from deferlab.analysis.checker.deferrals import Site, sites_of
from deferlab.analysis.checker.source import Function, method, read
from deferlab.analysis.comparison.modes import waits, written_mode
from deferlab.analysis.variants import only
from deferlab.engine.settings import Pool, Settings
from deferlab.loading.imports import modules_of
from deferlab.machine.isolation.plaindata import ATOMS, is_users
from deferlab.run import Run
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.trigger import BaseTrigger
from deferlab.world.world import World

Base = TypeVar("Base")

MOST_BENCHES = 30
_MOST_PER_LINE = 3  # a loop may make a thousand tasks, each with its own arguments
_IDENTITY = ("task_id", "defined_at", "downstream_task_ids", "task_group")
_STEPS, _STEPS_PER_TASK = 4000, 20
_BACKLOG_SECONDS = 6 * 3600


def poke_of(task: BaseOperator) -> Function | None:
    """The user's code that a sensor calls for each poke."""
    if not isinstance(task, BaseSensorOperator):
        return None
    return method(type(task), "poke") or read(getattr(task, "python_callable", None))


class Inquiry:
    def __init__(
        self, dags: Sequence[DAG], settings: Settings, world: World | None, absent: list[str]
    ) -> None:
        self.absent = absent  # the libraries that the files import, and that are not installed
        self.dags, self.settings, self.world, self.release = dags, settings, world, settings.release
        self.tasks = [task for dag in dags for task in dag.tasks]
        self.sensors = [task for task in self.tasks if isinstance(task, BaseSensorOperator)]

    @cached_property
    def groups(self) -> list[list[BaseOperator]]:
        """The waiting tasks that run the user's own code. Those that are alike go together."""
        groups: dict[object, list[BaseOperator]] = {}
        per_line: Counter[object] = Counter()
        for task in self.tasks:
            function = getattr(task, "python_callable", None)
            if waits(task) and (is_users(type(task)) or function or self._own_start_trigger(task)):
                line = (type(task), task.defined_at, written_mode(task), getattr(function, "__code__", None))
                key: object = (type(task), task.dag_id, _arguments(task))
                if key not in groups:
                    per_line[line] += 1
                    key = key if per_line[line] < _MOST_PER_LINE else line
                groups.setdefault(key, []).append(task)
        rank: dict[type, int] = {}
        ranked = []
        for group in groups.values():  # every class gets its turn before any gets a second
            rank[type(group[0])] = rank.get(type(group[0]), 0) + 1
            ranked.append((rank[type(group[0])], group))
        return [group for _, group in sorted(ranked, key=lambda pair: pair[0])]

    @cached_property
    def benches(self) -> list[Bench]:
        return [
            Bench(group[0], [task.task_id for task in group], self.settings)
            for group in self.groups[:MOST_BENCHES]
        ]

    def benches_with(self, trigger: type) -> list[Bench]:
        """Those whose task really deferred to this trigger first."""
        return [bench for bench in self.benches if _key(self.first_trigger(bench)) == _key(trigger)]

    def first_trigger(self, bench: Bench) -> type | None:
        deferrings = bench.never.deferrings
        return type(deferrings[0].trigger) if deferrings else self._own_start_trigger(bench.task)

    def _own_start_trigger(self, task: BaseOperator) -> type | None:
        if not (task.start_from_trigger and task.start_trigger_args):
            return None
        module, _, name = task.start_trigger_args.trigger_cls.rpartition(".")
        found = inspect.getattr_static(sys.modules.get(module), name, None)
        return found if isinstance(found, type) and is_users(found) else None

    @cached_property
    def operators(self) -> list[type[BaseOperator]]:
        """The user's operator classes: those of the tasks, and any others that their files define."""
        return _users_own([*map(type, self.tasks)], self._defined(BaseOperator))

    @cached_property
    def sites(self) -> list[Site]:
        return [site for operator in self.operators for site in sites_of(operator)]

    @cached_property
    def deferred_to(self) -> list[type[BaseTrigger]]:
        return [
            type(d.trigger) for bench in self.benches for trial in bench.evidence for d in trial.deferrings
        ]

    @cached_property
    def triggers(self) -> list[type[BaseTrigger]]:
        used = self.deferred_to
        named = [*(site.trigger for site in self.sites), *map(self.first_trigger, self.benches)]
        given = [kind for kind in (*used, *named) if kind and issubclass(kind, BaseTrigger)]
        return _users_own(given, self._defined(BaseTrigger))

    def _defined(self, base: type) -> Iterator[Any]:
        for module in modules_of(self.dags).values():
            for value in vars(module).values():
                if isinstance(value, type) and issubclass(value, base) and not type.__subclasses__(value):
                    yield value

    def tasks_of(self, operator: type) -> list[BaseOperator]:
        return [task for task in self.tasks if type(task) is operator]

    @cached_property
    def unknown_pools(self) -> list[str]:
        return list(dict.fromkeys(task.pool for task in self.tasks if task.pool not in self.settings.pools))

    @cached_property
    def run(self) -> Run:
        """All the DAGs together in the user's own world, less any task that would hang the simulation."""
        hanging = {type(bench.task) for bench in self.benches if any(t.stalled_at for t in bench.evidence)}
        dags = [only(dag, [task for task in dag.tasks if type(task) not in hanging]) for dag in self.dags]
        pools = {**dict.fromkeys(self.unknown_pools, Pool(-1)), **self.settings.pools}
        settings = replace(self.settings, pools=pools)
        by_default = self.release.catchup_by_default
        if settings.until is None and any(_has_backlog(dag, settings, by_default) for dag in dags):
            settings = replace(settings, until=_BACKLOG_SECONDS)
        return self.simulate(dags, settings, None if hanging else self.world)

    def simulate(self, dags: Sequence[DAG], settings: Settings, world: World | None) -> Run:
        return bounded(dags, settings, world, _STEPS + _STEPS_PER_TASK * len(self.tasks))[0]


def _arguments(task: BaseOperator) -> tuple[object, ...]:
    """Equal for tasks that are certain to behave alike."""
    given = [
        (name, value or None) if type(value) in (set, dict) else (name, value)
        for name, value in vars(task).items()
    ]
    return tuple(
        (name, value if type(value) in ATOMS else id(value)) for name, value in given if name not in _IDENTITY
    )


def _has_backlog(dag: DAG, settings: Settings, by_default: bool) -> bool:
    catches_up = by_default if dag.catchup is None else dag.catchup
    return bool(catches_up and dag.schedule and dag.start_date and dag.start_date < settings.start)


def _key(kind: type | None) -> object:
    """A module that a task imports is imported afresh for each simulation."""
    return kind and (kind.__module__, kind.__qualname__)


def _users_own(used: list[type[Base]], defined: Iterator[type[Base]]) -> list[type[Base]]:
    found: dict[object, type[Base]] = {}
    for kind in dict.fromkeys([*used, *defined]):
        if is_users(kind):
            found.setdefault(_key(kind), kind)
    return list(found.values())
