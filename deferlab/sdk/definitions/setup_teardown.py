"""Marking setup and teardown tasks, and the ``with`` block that puts work between them."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

from deferlab.messages import Message
from deferlab.sdk.states import TriggerRule

if TYPE_CHECKING:
    from deferlab.sdk.dag import DAG
    from deferlab.sdk.operator import BaseOperator


def mark_as_setup(task: "BaseOperator") -> None:
    """:raises ValueError: if it is a teardown."""
    _refuse_both(task, task.is_teardown)
    task.is_setup = True


def mark_as_teardown(task: "BaseOperator", on_failure_fail_dagrun: bool | None) -> None:
    """:raises ValueError: if it is a setup."""
    _refuse_both(task, task.is_setup)
    task.is_teardown = True
    task.trigger_rule = TriggerRule.ALL_DONE_SETUP_SUCCESS
    if on_failure_fail_dagrun is not None:
        task.on_failure_fail_dagrun = on_failure_fail_dagrun


def _refuse_both(task: "BaseOperator", is_the_other: bool) -> None:
    if is_the_other:
        raise ValueError(Message("Task {task} cannot be both a setup and a teardown.", task=task.task_id))


def check_tasks_after_setups(dag: "DAG") -> None:
    """:raises ValueError: if one has a trigger rule that would let it run although its setup failed."""
    for setup in (task for task in dag.task_dict.values() if task.is_setup):
        for task in setup.downstream_list:
            if not task.is_teardown and task.trigger_rule != TriggerRule.ALL_SUCCESS:
                raise ValueError(
                    Message(
                        "Task {task} follows the setup {setup}, so its trigger rule must be all_success.",
                        task=task.task_id,
                        setup=setup.task_id,
                    )
                )


def last_work_before(teardown: "BaseOperator", inside: set[str]) -> "list[BaseOperator]":
    """What an arrow out of a group starts from, in place of a teardown that ends the group.

    So the tasks after the group wait for its work, and not for its cleaning up.
    """
    found = []
    for task in (task for task in teardown.upstream_list if task.task_id in inside):
        if task.is_teardown:
            found += last_work_before(task, inside)
        elif not task.is_setup and all(
            after.is_teardown or after.task_id not in inside for after in task.downstream_list
        ):
            found.append(task)
    return found


class Scope:
    """The block of ``with setup >> teardown:``. The tasks that are made in it come between the two."""

    def __init__(self, tasks: "Sequence[BaseOperator]") -> None:
        if not all(task.is_setup or task.is_teardown for task in tasks):
            raise RuntimeError(Message("Only setup and teardown tasks can open a with block."))
        self._by_setup = tasks[0].is_setup
        if any(task.is_setup != self._by_setup for task in tasks):
            raise ValueError(Message("The tasks of one with block must be all setups or all teardowns."))
        first = tasks[0]
        self._openers = list(tasks)
        if self._by_setup:
            self._partners = _nearest(first, first.downstream_list, lambda task: task.is_teardown)
        else:
            self._partners = _nearest(first, first.upstream_list, lambda task: task.is_setup)
        self._dag = first.dag
        self._work: list[BaseOperator] = []
        self._made_before: int | None = None  # how many tasks the DAG had when it began to take new ones

    @property
    def _setups(self) -> "list[BaseOperator]":
        return self._openers if self._by_setup else self._partners

    @property
    def _teardowns(self) -> "list[BaseOperator]":
        return self._partners if self._by_setup else self._openers

    def add_task(self, task: Any) -> None:
        """Put a task that was made earlier into the block."""
        self._work += task.roots

    def open(self) -> Self:
        """Enter the block. New tasks go to it, and to the innermost block of the other kind."""
        for scope in _innermost():
            scope._collect()
        outer = _open[self._by_setup]
        # Airflow keeps only the partners that exist, so a block with none gets those of a block around it.
        for scope, partners in zip(outer, sorted((each._partners for each in outer), key=bool), strict=True):
            scope._partners = partners
        outer.append(self)
        for scope in _innermost():
            scope._made_before = len(scope._dag.task_dict)
        return self

    def _collect(self) -> None:
        if self._made_before is not None:
            new = self._dag.tasks[self._made_before :]
            self._work += [task for task in new if not getattr(task, "is_mapped", False)]
            self._made_before = None

    def _join_work(self, other: "Scope | None") -> None:
        """Put its work between its ends. The tasks that opened a block of the `other` kind go in between."""
        self._collect()
        if work := [task for task in self._work if not (task.is_setup or task.is_teardown)]:
            roots = [task for task in work if not task.upstream_task_ids] or work[:1]
            leaves = [task for task in work if not task.downstream_task_ids] or work[-1:]
            _join(self._setups, other._setups if other and other._by_setup else roots)
            _join(other._teardowns if other and not other._by_setup else leaves, self._teardowns)

    def _leave(self) -> None:
        blocks = _open[self._by_setup]
        blocks.pop()
        if blocks:
            _join(blocks[-1]._setups, self._setups)
            _join(self._teardowns, blocks[-1]._teardowns)


_open: dict[bool, list[Scope]] = {True: [], False: []}  # the blocks that setups opened, and the others


def _innermost() -> list[Scope]:
    return [blocks[-1] for blocks in _open.values() if blocks]


def close_scope() -> None:
    """Leave a block, and draw its arrows.

    As in Airflow, this ends the innermost block of each kind, and those further out take no more tasks.
    """
    ending = _innermost()
    for scope in ending:
        scope._join_work(next((other for other in ending if other is not scope), None))
    for scope in ending:
        scope._leave()


def _join(earlier: "Iterable[BaseOperator]", later: "list[BaseOperator]") -> None:
    for task in earlier:
        task.set_downstream([other for other in later if other is not task])


def _nearest(
    start: "BaseOperator", level: "list[BaseOperator]", is_wanted: "Callable[[BaseOperator], bool]"
) -> "list[BaseOperator]":
    """The wanted tasks in `level`, or else among their neighbours, and so on outwards."""
    seen = {start}
    while level and not any(map(is_wanted, level)):
        seen.update(level)
        neighbours = (other for task in level for other in (*task.downstream_list, *task.upstream_list))
        level = [task for task in dict.fromkeys(neighbours) if task not in seen]
    return [task for task in level if is_wanted(task)]


class ContextWrapper(list[Any]):
    """``with context_wrapper([teardown_1, teardown_2]):``, since a plain list cannot open a block."""

    def __enter__(self) -> Scope:
        return Scope([task for node in self for task in node.roots]).open()

    def __exit__(self, *exception: object) -> None:
        close_scope()
