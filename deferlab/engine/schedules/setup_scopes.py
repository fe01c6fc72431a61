"""What setup and teardown tasks add to the trigger rules, and to a run's result.

A task waits for every setup in whose scope it lies, however far upstream that is. A teardown runs once its
work has ended in any way, provided that one of its setups succeeded. It is no leaf, so it does not hide a
failure of the work, and its own failure does not fail the run.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.releases import Release
from deferlab.sdk.states import (
    FAILED,
    FINISHED,
    SCHEDULED,
    SKIPPED,
    SUCCESS,
    UPSTREAM_FAILED,
    TaskInstanceState,
    TriggerRule,
)


class SetupScopes:
    """Those of one DAG. Make it only for a DAG that `has_setup_or_teardown`."""

    def __init__(self, dag: DAG, release: Release) -> None:
        self._dag = dag
        # By task id: the tasks that it waits for, although they are not directly upstream.
        self.awaited: defaultdict[str, set[str]] = defaultdict(set)
        for setup in (task for task in dag.tasks if task.is_setup):
            self._add_scope(setup, release)
        self.waiting_for: defaultdict[str, list[str]] = defaultdict(list)  # the same, the other way round
        for task_id, awaited in self.awaited.items():
            for other in sorted(awaited):
                self.waiting_for[other].append(task_id)
        leaves = [
            task
            for task in dag.tasks
            if _counts_for_run(task) and not any(map(_counts_for_run, task.downstream_list))
        ]
        self.leaf_ids = {task.task_id for task in leaves or dag.leaves}  # these decide the run's result

    def _add_scope(self, setup: BaseOperator, release: Release) -> None:
        after = setup.get_flat_relative_ids()
        teardowns = [task for task in setup.downstream_list if task.is_teardown]
        scope = set() if teardowns else after
        for teardown in teardowns:
            between = after & teardown.get_flat_relative_ids(upstream=True)
            scope |= between
            if release.teardown_waits_for_its_whole_scope:
                self.awaited[teardown.task_id] |= between - teardown.upstream_task_ids
        for task_id in sorted(scope - setup.downstream_task_ids):
            if not self._dag.task_dict[task_id].is_teardown:
                self.awaited[task_id].add(setup.task_id)

    def verdict(
        self,
        task: BaseOperator,
        by_rule: TaskInstanceState | None,
        states_of: Callable[[Iterable[str]], list[TaskInstanceState]],
    ) -> TaskInstanceState | None:
        """The state that the task should move to; None if it is too early to say.

        :param by_rule: what its trigger rule makes of the tasks directly upstream.
        :param states_of: gives the states of the instances of some tasks that concern this instance.
        """
        if task.trigger_rule == TriggerRule.ALWAYS:
            return by_rule
        awaited = states_of(self.awaited.get(task.task_id, ()))
        if task.is_teardown:
            ready = FINISHED.issuperset(awaited)
        elif FAILED in awaited or UPSTREAM_FAILED in awaited:
            return UPSTREAM_FAILED
        elif SKIPPED in awaited:
            return SKIPPED
        else:
            ready = all(state is SUCCESS for state in awaited)
        if by_rule is SCHEDULED and task.trigger_rule == TriggerRule.ALL_DONE_SETUP_SUCCESS:
            setups = states_of(other.task_id for other in task.upstream_list if other.is_setup)
            if setups and SUCCESS not in setups:
                return SKIPPED if set(setups) == {SKIPPED} else UPSTREAM_FAILED
        return None if by_rule is SCHEDULED and not ready else by_rule


def has_setup_or_teardown(dag: DAG) -> bool:
    """Most DAGs have neither, and then none of this applies."""
    return any(task.is_setup or task.is_teardown for task in dag.task_dict.values())


def _counts_for_run(task: BaseOperator) -> bool:
    return not task.is_teardown or task.on_failure_fail_dagrun
