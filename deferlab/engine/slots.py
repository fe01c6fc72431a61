"""The limits on how many tasks run at once, and the line of tasks waiting to pass them."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import heapify, heappop, heappush, heapreplace
from typing import TYPE_CHECKING, Any

from deferlab.engine.settings import Settings
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.states import (
    AWAITING_INPUT,
    DEFERRED,
    HOLDS_SLOT,
    RESTARTING,
    SCHEDULED,
    TaskInstanceState,
)

if TYPE_CHECKING:
    from deferlab.engine.task_instance import TaskInstance


@dataclass(frozen=True)
class Limit:
    """`kind` is Airflow's name for the setting; `scope` is the pool, DAG, run or task that it covers."""

    kind: str
    scope: tuple[str, ...]
    size: float
    counts: frozenset[TaskInstanceState] = HOLDS_SLOT  # the states that use it up


@dataclass(eq=False, slots=True)
class Gate:
    """A limit, and how much of it is free now."""

    limit: Limit
    counts: frozenset[TaskInstanceState]
    free: float


Claims = tuple[tuple[Gate, int], ...]  # the gates that a task must pass, and how much of each it takes


class Slots:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._gates: dict[tuple[str, tuple[str, ...]], Gate] = {}
        self._claims: dict[Claims, Claims] = {}
        # Tasks with the same claims wait in one line, so a full pool costs one look however long the line.
        self._lines: defaultdict[Claims, list[tuple[Any, ...]]] = defaultdict(list)

    def claims(self, task: BaseOperator, run_id: str) -> Claims:
        settings, dag = self._settings, task.dag
        slots, include_deferred = settings.pools.get(task.pool, (0, False))
        run = (dag.dag_id, run_id)
        pool_counts = HOLDS_SLOT | {DEFERRED} if include_deferred else HOLDS_SLOT
        active_scope = run if settings.release.max_active_tasks_is_per_run else run[:1]
        claims = [
            (
                self._gate("pool", (task.pool,), math.inf if slots < 0 else slots, pool_counts),
                task.pool_slots,
            ),
            (self._gate("max_active_tasks", active_scope, dag.max_active_tasks, HOLDS_SLOT), 1),
            (self._gate("parallelism", (), settings.parallelism, _HAS_PROCESS), 1),
        ]
        counts = _IN_PROGRESS if settings.release.task_limits_count_deferred else HOLDS_SLOT
        for kind, scope in (("max_active_tis_per_dag", run[:1]), ("max_active_tis_per_dagrun", run)):
            if (size := getattr(task, kind)) is not None:
                claims.append((self._gate(kind, (*scope, task.task_id), size, counts), 1))
        return self._claims.setdefault(tuple(claims), tuple(claims))

    def _gate(self, kind: str, scope: tuple[str, ...], size: float, counts: frozenset[Any]) -> Gate:
        if (kind, scope) not in self._gates:
            self._gates[kind, scope] = Gate(Limit(kind, scope, size, counts), counts, size)
        return self._gates[kind, scope]

    @property
    def has_waiting(self) -> bool:
        return bool(self._lines)

    def wait_in_line(self, ti: "TaskInstance") -> None:
        heappush(self._lines[ti.claims], (ti.rank, ti))

    def next_to_fit(self) -> Iterator["TaskInstance"]:
        """Yield waiting tasks by rank, passing over those that do not fit. Queue each before the next."""
        heads = [(line[0][0], line, claims) for claims, line in self._lines.items()]
        heapify(heads)
        while heads:
            _, line, claims = heads[0]
            for gate, weight in claims:
                if gate.free < weight:
                    heappop(heads)
                    break
            else:
                ti = heappop(line)[1]
                if line:
                    heapreplace(heads, (line[0][0], line, claims))
                else:
                    heappop(heads)
                    del self._lines[claims]
                if ti.state is SCHEDULED:  # it may have been cleared or marked meanwhile
                    yield ti


_HAS_PROCESS = HOLDS_SLOT | {RESTARTING}
_IN_PROGRESS = HOLDS_SLOT | {DEFERRED, AWAITING_INPUT}
