"""The scheduler's side of dynamic task mapping, in one run: making instances, and what they wait for.

A task that expands over a result starts as one row with the map index -1. Once its dependencies are met, that
row becomes index 0, and the others are added. If there are no items it is skipped, and stays as it is. A task
that expands over literals has all its rows from the start.

There is no arrow from each mapped instance to each instance after it, since a thousand of each would need a
million. The rows of a mapped task are counted by state, and those counts stand in for the arrows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from deferlab.engine import trigger_rules
from deferlab.engine.execution.task_log import TaskLog
from deferlab.engine.mapping.plan import MappingPlan, mapped_group_of, share_indexes
from deferlab.engine.task_instance import TaskInstance
from deferlab.engine.transitions import SCHEDULER
from deferlab.machine.limits import Overrun
from deferlab.machine.owner import Note
from deferlab.messages import Message
from deferlab.sdk.definitions.placeholders import Placeholder
from deferlab.sdk.definitions.xcom_arg import RETURN_VALUE
from deferlab.sdk.mapping import inputs
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.states import (
    FAILED,
    FINISHED,
    NONE,
    REMOVED,
    SCHEDULED,
    SKIPPED,
    SUCCESS,
    UPSTREAM_FAILED,
    TaskInstanceState,
)

if TYPE_CHECKING:
    from deferlab.engine.dag_run import DagRun

# How the scheduler's log lines begin when mapping ends a task before it runs.
NO_ITEMS = "Marking as skipped: there are 0 values to expand over."
NO_INPUT = "Cannot expand; missing upstream values: "
TOO_EARLY = "Marking as skipped: no task upstream has the map index -1."

_NEED_ONLY_ONE = ("one_success", "one_failed", "one_done")
_NEED_A_SUCCESS = ("none_failed_min_one_success", "all_done_min_one_success")
# In Airflow 2, these arguments of a mapped task replace those fields of its `start_trigger_args`.
_TRIGGER_FIELDS = {
    "trigger_kwargs": "trigger_kwargs",
    "next_kwargs": "next_kwargs",
    "trigger_timeout": "timeout",
}


class Expansion:
    """The mapped tasks of one run. `rows` has the instances of each, in order of map index."""

    def __init__(self, run: "DagRun", plan: MappingPlan) -> None:
        self._run = run
        self._plan = plan
        self._release = run.deployment.release
        self.rows = {
            task_id: [] if task_id in run.left_out else [run.tis[task_id]] for task_id in plan.inputs
        }
        self._ended: defaultdict[str, Counter[TaskInstanceState]] = defaultdict(Counter)
        self._results: dict[str, list[Any]] = {}  # of mapped tasks that have ended
        # The mapped instance that chose to skip a task at an index, which may not exist yet.
        self._skipped_by: dict[tuple[str, int], TaskInstance] = {}
        self._skips_of: defaultdict[TaskInstance, list[str]] = defaultdict(list)

    def expand_literals(self) -> None:
        """Make the instances that depend on no result. A new run does this once."""
        for task_id in self.rows:
            if self.rows[task_id] and not self._plan.sources[task_id] and (count := self.count(task_id)):
                self._grow(task_id, count)

    # How many instances there are.

    def _length_of(self, task_id: str) -> int | None:
        ti = self._run.tis.get(task_id)
        if ti is None or mapped_group_of(ti.task):
            return None
        if ti.task.is_mapped:  # an instance that returned nothing gives no item
            return len(self.stored(task_id, RETURN_VALUE)) if self._has_ended(task_id) else None
        result: Any = ti.xcoms[RETURN_VALUE] if RETURN_VALUE in ti.xcoms else None  # noqa: SIM401
        if isinstance(result, Placeholder):
            message = Message("Its result is unknown, so the tasks that expand over it get one instance.")
            ti.worker_log.add_note(Note("assumed", "one-instance", message))
            return 1
        return len(result) if inputs.is_mappable(result) else None

    def count(self, task_id: str) -> int | None:
        """How many instances the task should have; None if a result that decides this is missing."""
        count = inputs.count(self._plan.inputs[task_id], self._length_of)
        return min(count, 1) if count and task_id in self._plan.first_only else count

    def _has_ended(self, task_id: str) -> bool:
        return self._ended[task_id].total() == len(self.rows[task_id])

    def stored(self, task_id: str, key: str) -> list[Any]:
        """The XComs with that key of a task's instances, as the database keeps them."""
        if key == RETURN_VALUE and task_id in self._results:
            return self._results[task_id]
        found = [ti.xcoms[key] for ti in self.rows[task_id] if key in ti.xcoms]
        if key == RETURN_VALUE and self._has_ended(task_id):
            self._results[task_id] = found
        return found

    def _grow(self, task_id: str, count: int) -> None:
        """Give the task `count` instances, and have the scheduler check them and what follows."""
        run = self._run
        deployment = run.deployment
        rows = self.rows[task_id]
        first = rows[0]
        if len(deployment.tis) + count - len(rows) > deployment.clock.limits.task_instances:
            deployment.clock.stop(Overrun("task_instances"))
            return
        task = run.dag.task_dict[task_id]
        added = [first] if first.map_index < 0 else []
        first.set_map_index(0)
        for index in range(len(rows), count):
            ti = TaskInstance(run, task, len(deployment.tis), first.priority)
            ti.set_map_index(index)
            ti.upstream = first.upstream
            ti.finished_upstream = first.finished_upstream.copy()
            for parent in ti.upstream:
                parent.downstream.append(ti)
            deployment.tis.append(ti)
            run.tis[ti.name] = ti
            run.unfinished += 1
            rows.append(ti)
            added.append(ti)
        self._results.pop(task_id, None)
        if task.is_mapped and task.start_trigger_args and self._release.trigger_start_can_be_mapped:
            for ti in added:
                ti.task = _with_own_trigger_start(task, ti.map_index)
        self._check(added)
        for name in sorted(task.downstream_task_ids):
            self._check(run.instances_of(name))

    def _check(self, tis: Iterable[TaskInstance]) -> None:
        if self._run.started_at is not None:  # a run that starts checks all its tasks
            for ti in tis:
                self._run.deployment.scheduler.request_check(ti)

    def is_ready(self, ti: TaskInstance) -> bool:
        """Fit the number of instances to the input, now that the dependencies of `ti` are met.

        :return: whether `ti` is to start now. If not, it has ended, or will be checked again.
        """
        task_id = ti.task.task_id
        if task_id not in self.rows:
            return True
        rows = self.rows[task_id]
        count = self.count(task_id)
        if ti.map_index < 0:
            if count:
                self._grow(task_id, count)
            elif count is None:
                self._log_missing_input(ti, self._plan.sources[task_id])
                ti.move(UPSTREAM_FAILED, SCHEDULER)
            else:
                TaskLog(ti, SCHEDULER).log("INFO", NO_ITEMS)
                ti.move(SKIPPED, SCHEDULER)
            return False
        # If the task that gives the input was cleared, it may have given another number of items.
        if count is not None and count > len(rows):
            self._grow(task_id, count)
        for extra in rows[count:] if count is not None and count < len(rows) else ():
            if extra.state is not REMOVED:
                extra.set_state_externally(REMOVED, SCHEDULER)
        return ti.state is NONE

    def _log_missing_input(self, ti: TaskInstance, sources: Iterable[str]) -> None:
        missing = [name for name in sources if self._length_of(name) is None]
        TaskLog(ti, SCHEDULER).log("INFO", NO_INPUT + " ".join(missing))

    # What an instance waits for.

    def _only_index(self, ti: TaskInstance, other: BaseOperator) -> Sequence[TaskInstance] | None:
        """The one instance of `other`, or none, that counts for `ti`. None means that all of them do."""
        if not share_indexes(ti.task, other):
            return None
        if ti.task.trigger_rule in _NEED_ONLY_ONE and self._release.one_rules_keep_to_index_in_group:
            if ti.map_index < 0:
                return None
        elif ti.task.trigger_rule in _NEED_ONLY_ONE and ti.task.task_group is mapped_group_of(ti.task):
            return None
        if ti.map_index < 0 and not self.count(ti.task.task_id):
            return None
        rows = self.rows[other.task_id]
        return rows if not rows or rows[0].map_index < 0 else rows[ti.map_index : ti.map_index + 1]

    def relevant(self, ti: TaskInstance, task_id: str) -> Sequence[TaskInstance]:
        """The instances of another task that count for `ti`."""
        found = self._only_index(ti, self._run.dag.task_dict[task_id])
        return self._run.instances_of(task_id) if found is None else found

    def verdict(self, ti: TaskInstance) -> TaskInstanceState | None:
        """Like `trigger_rules.verdict`, with every instance of a mapped task upstream counted."""
        task_id = ti.task.task_id
        rule = ti.task.trigger_rule
        # Airflow counts a task that is left out of the run only if nothing upstream is mapped.
        total = len(ti.upstream if self._plan.mapped_parents.get(task_id) else ti.task.upstream_task_ids)
        ended = ti.finished_upstream.copy()
        outpaced = False  # a task before it in its group has expanded, and it has not
        for parent in self._plan.mapped_parents.get(task_id, ()):
            own = self._only_index(ti, parent)
            total += len(self.rows[parent.task_id] if own is None else own)
            ended.update(self._ended[parent.task_id] if own is None else (each.state for each in own))
            outpaced |= own is not None and not own and ti.map_index < 0
        verdict = trigger_rules.verdict(rule, total - ended[REMOVED], ended)
        if outpaced and rule in _NEED_A_SUCCESS:
            if self._release.unexpanded_join_waits_in_group:
                verdict = SCHEDULED
            elif not total:
                self._expand_as_skipped(ti)
                return SKIPPED
        # Whatever its rule, it cannot expand over a task that gave nothing.
        sources = [name for name in self._plan.sources.get(task_id, ()) if name in self._run.tis]
        states = {source.state for name in sources if (source := self._run.tis[name]).map_index < 0}
        failed = FAILED in states or UPSTREAM_FAILED in states
        if (failed or SKIPPED in states) and verdict is not UPSTREAM_FAILED:
            self._log_missing_input(ti, sources)
            return UPSTREAM_FAILED if failed else SKIPPED
        skipper = self._skipped_by.get((task_id, ti.map_index))
        if skipper and skipper.state is SUCCESS:
            return SKIPPED
        return verdict

    def _expand_as_skipped(self, first: TaskInstance) -> None:
        """Airflow 2 takes "no instance upstream" for "all are skipped", and copies that to every index."""
        task_id = first.task.task_id
        self._grow(task_id, self.count(task_id) or 1)
        for ti in self.rows[task_id]:
            TaskLog(ti, SCHEDULER).log("INFO", TOO_EARLY)
            if ti is not first:
                ti.move(SKIPPED, SCHEDULER)

    def on_ended_or_cleared(self, ti: TaskInstance, before: TaskInstanceState) -> None:
        """Update the counts, and have the scheduler check the instances whose verdict may have changed."""
        task = ti.task
        run = self._run
        if task.task_id not in self.rows:
            for name in self._plan.dependants.get(task.task_id, ()):
                self._check(self.rows[name])
            return
        ended = self._ended[task.task_id]
        ended[before] -= before in FINISHED
        ended[ti.state] += ti.state in FINISHED
        self._results.pop(task.task_id, None)
        for name in self._skips_of.get(ti, ()):
            if ti.state is NONE:
                self._skipped_by.pop((name, ti.map_index), None)
            self._check(run.instances_of(name)[ti.map_index : ti.map_index + 1])
        # A rule asks only whether any instance is in some state, and whether all have ended.
        decisive = ended[ti.state] <= 1 or before in FINISHED or self._has_ended(task.task_id)
        for child in task.downstream_list:
            rows = run.instances_of(child.task_id)
            if decisive:
                self._check(rows)
            elif share_indexes(task, child):
                self._check(rows[ti.map_index : ti.map_index + 1])

    def is_settled(self, task_id: str) -> bool:
        """Whether the task is not mapped, or all its instances have ended."""
        return task_id not in self.rows or self._has_ended(task_id)

    # Branches and short circuits.

    def to_skip(self, ti: TaskInstance, task_id: str, *, by_branch: bool) -> Iterator[TaskInstance]:
        """The instances of a task that `ti` skips at once. The scheduler skips any others when `ti` ends."""
        rows = self._run.instances_of(task_id)
        direct = task_id in ti.task.downstream_task_ids
        same_index = by_branch and self._release.branch_skips_only_its_own_index
        if ti.map_index < 0:
            yield from (other for other in rows if other.map_index < 0 or not same_index)
            return
        decorated = ti.task.mapping and ti.task.mapping.function_arguments is not None
        if decorated and not self._release.mapped_decorator_can_skip:
            return
        if direct or (
            self._release.skip_reaches_through_mapped_group and share_indexes(ti.task, rows[0].task)
        ):
            self._skipped_by[task_id, ti.map_index] = ti
            self._skips_of[ti].append(task_id)
        if same_index and rows[0].map_index == 0:
            yield from rows[ti.map_index : ti.map_index + 1]


def _with_own_trigger_start(task: BaseOperator, index: int) -> BaseOperator:
    """The task, or a copy of it if its arguments say how this instance starts from its trigger."""
    given = {**task.partial_kwargs, **inputs.literal_arguments(task.expand_input, index)}
    changes = {field: given[name] for name, field in _TRIGGER_FIELDS.items() if name in given}
    starts = bool(given.get("start_from_trigger", task.start_from_trigger))
    if not task.start_trigger_args or (not changes and starts == task.start_from_trigger):
        return task
    own = copy(task)
    own.start_from_trigger = starts
    own.start_trigger_args = replace(task.start_trigger_args, **changes)
    return own
