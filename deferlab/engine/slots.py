"""The limits on how many tasks run at once, and the line of tasks that wait for room.

A `scheduled` task is queued only when every limit that applies to it has room:

- its pool, which tasks of any DAG can share;
- `max_active_tasks`, of its DAG;
- `parallelism`, of the whole deployment;
- `max_active_tis_per_dag` and `max_active_tis_per_dagrun`, if the task sets them.

What uses up a limit is a task's state, and not whether it is busy. A sensor that sleeps between pokes is
`running`, so it counts against all of them, and enough such sensors keep every other task from starting. One
that is `up_for_reschedule` counts against none. One that is `deferred` counts only against a pool with
`include_deferred` and, in Airflow 3, the last two limits.

Airflow counts rows in the database in every loop. Here `TaskInstance.move` keeps each count up to date.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import heapify, heappop, heappush, heapreplace
from itertools import islice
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

_HAS_PROCESS = HOLDS_SLOT | {RESTARTING}
_IN_PROGRESS = HOLDS_SLOT | {DEFERRED, AWAITING_INPUT}


@dataclass(frozen=True)
class Limit:
    """One limit on how many tasks may be active, such as one pool."""

    kind: str  # Airflow's name for the setting, such as "pool" or "parallelism"
    scope: tuple[str, ...]  # the pool, DAG, run or task that it covers
    size: float
    counts: frozenset[TaskInstanceState] = HOLDS_SLOT  # the states that use it up


@dataclass(eq=False, slots=True)
class LimitUsage:
    """A limit, and how much of it is free now."""

    limit: Limit
    counts: frozenset[TaskInstanceState]  # `limit.counts` again: it is read at every change of state
    free: float


Claims = tuple[tuple[LimitUsage, int], ...]  # the limits that apply to a task, and how much of each it takes


class Slots:
    """Every limit of one deployment, and the scheduled tasks that are waiting for room in them."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._usages: dict[tuple[str, tuple[str, ...]], LimitUsage] = {}
        self._claims: dict[Claims, Claims] = {}  # so that tasks with equal claims share one tuple
        # Tasks with the same claims wait in one line, a heap of (rank, task instance). If the first does not
        # fit then none does, so a full pool costs one check however many tasks wait for it.
        self._lines: defaultdict[Claims, list[tuple[Any, ...]]] = defaultdict(list)

    def claims(self, task: BaseOperator, run_id: str) -> Claims:
        """The limits that apply to `task` in that run, and how much of each it takes. The pool is first."""
        settings = self._settings
        dag = task.dag
        whole_dag = (dag.dag_id,)
        this_run = (dag.dag_id, run_id)
        # A pool that does not exist has no slots, so its tasks stay `scheduled` for ever.
        slots, include_deferred = settings.pools.get(task.pool, (0, False))
        pool_size = math.inf if slots < 0 else slots
        pool_counts = HOLDS_SLOT | {DEFERRED} if include_deferred else HOLDS_SLOT
        active_scope = this_run if settings.release.max_active_tasks_is_per_run else whole_dag
        claims = [
            (self._usage("pool", (task.pool,), pool_size, pool_counts), task.pool_slots),
            (self._usage("max_active_tasks", active_scope, dag.max_active_tasks, HOLDS_SLOT), 1),
            (self._usage("parallelism", (), settings.parallelism, _HAS_PROCESS), 1),
        ]
        counts = _IN_PROGRESS if settings.release.task_limits_count_deferred else HOLDS_SLOT
        for kind, scope in (("max_active_tis_per_dag", whole_dag), ("max_active_tis_per_dagrun", this_run)):
            if (size := getattr(task, kind)) is not None:
                claims.append((self._usage(kind, (*scope, task.task_id), size, counts), 1))
        return self._claims.setdefault(tuple(claims), tuple(claims))

    def _usage(
        self, kind: str, scope: tuple[str, ...], size: float, counts: frozenset[TaskInstanceState]
    ) -> LimitUsage:
        """The one `LimitUsage` that all tasks under that limit share."""
        if (kind, scope) not in self._usages:
            self._usages[kind, scope] = LimitUsage(Limit(kind, scope, size, counts), counts, size)
        return self._usages[kind, scope]

    @property
    def has_waiting(self) -> bool:
        """Whether any task is in line for a slot."""
        return bool(self._lines)

    def wait_in_line(self, ti: "TaskInstance") -> None:
        """Put a task that has become `scheduled` in line. Having run before gives it no advantage."""
        heappush(self._lines[ti.claims], (ti.rank, ti))

    def next_to_fit(self) -> Iterator["TaskInstance"]:
        """Yield the waiting tasks that fit, in order of rank, and take them out of line.

        A task that does not fit seldom holds up another: one of lower priority that does fit goes past it.
        The caller must queue each task before it asks for the next, since that is what takes the slots.
        """
        if self._is_deployment_full():
            return
        # A heap of the lines, ordered by the rank of the first task in each.
        heads = [(line[0][0], line, claims) for claims, line in self._lines.items()]
        heapify(heads)
        # By run, or rather by its `max_active_tasks`: the lines that do not fit.
        stuck: defaultdict[LimitUsage, list[Claims]] = defaultdict(list)
        while heads and not self._is_deployment_full():
            rank, line, claims = heads[0]
            for usage, needed in claims:
                if usage.free < needed:
                    heappop(heads)  # this whole line has to wait for a later loop
                    stuck[claims[1][0]].append(claims)
                    break
            else:  # every limit has room
                if stuck and self._is_out_of_sight(rank, claims, stuck[claims[1][0]]):
                    heappop(heads)
                    continue
                ti = heappop(line)[1]
                if line:
                    heapreplace(heads, (line[0][0], line, claims))
                else:
                    heappop(heads)
                    del self._lines[claims]
                if ti.state is SCHEDULED:  # it may have been cleared or marked meanwhile
                    yield ti

    def _is_deployment_full(self) -> bool:
        """Whether `parallelism` is used up. Every task counts against it, so no line need be looked at."""
        return self._usages["parallelism", ()].free < 1

    def _is_out_of_sight(self, rank: Any, claims: Claims, stuck: list[Claims]) -> bool:
        """Whether tasks of the same run that do not fit hide this one from the scheduler.

        Airflow 3 fetches only the first `max_active_tasks` scheduled tasks of each run, leaving out those
        whose pool is full. If none of them fits, it fetches others only if its query came back full.
        """
        fetched = claims[1][0].limit.size
        full_query = min(self._settings.config.max_tis_per_query, claims[2][0].free)
        if fetched >= full_query or not self._settings.release.scheduler_sees_only_head_of_run:
            return False
        lines = (self._lines[each] for each in stuck if self._is_fetched(each))
        ahead = (ti for line in lines for its_rank, ti in line if its_rank < rank and ti.state is SCHEDULED)
        if len(list(islice(ahead, int(fetched)))) < fetched:
            return False
        by_run: Counter[LimitUsage] = Counter()
        for each in filter(self._is_fetched, self._lines):
            by_run[each[1][0]] += len(self._lines[each])
        return sum(min(count, usage.limit.size) for usage, count in by_run.items()) < full_query

    def _is_fetched(self, claims: Claims) -> bool:
        pool = claims[0][0]
        return claims[1][0].free > 0 and (pool.free > 0 or pool.limit.scope[0] not in self._settings.pools)
