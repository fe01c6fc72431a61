"""Task groups, and the ``with`` blocks that tell a new task where it belongs."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from deferlab.messages import Message
from deferlab.sdk.definitions.arguments import check_id
from deferlab.sdk.definitions.dependencies import Node
from deferlab.sdk.exceptions import DuplicateTaskIdFound

if TYPE_CHECKING:
    from deferlab.sdk.dag import DAG
    from deferlab.sdk.operator import BaseOperator

open_blocks: list[Any] = []  # DAGs and groups, outermost first


def enclosing_dag_and_group(
    dag: "DAG | None", group: "TaskGroup | None"
) -> "tuple[DAG | None, TaskGroup | None]":
    """The DAG and group of a new task: those given, or else the innermost ``with`` block's."""
    block = group or (open_blocks[-1] if open_blocks else None)
    if isinstance(block, TaskGroup):
        return dag or block.dag, block
    return dag or block, None


class Block:
    def __enter__(self) -> Self:
        open_blocks.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        open_blocks.pop()


class TaskGroup(Block, Node):
    """Gives its tasks a common prefix and defaults. An arrow to it reaches its roots."""

    def __init__(
        self,
        group_id: str,
        prefix_group_id: bool = True,
        parent_group: "TaskGroup | None" = None,
        dag: "DAG | None" = None,
        default_args: dict[str, Any] | None = None,
        add_suffix_on_collision: bool = False,
        **cosmetic: object,
    ) -> None:
        check_id("group_id", group_id)
        dag, parent = enclosing_dag_and_group(dag, parent_group)
        if dag is None:
            raise RuntimeError(Message("A TaskGroup must be inside a DAG."))
        self.dag: DAG = dag
        self.group_id: str = parent.child_id(group_id) if parent else group_id
        if add_suffix_on_collision:
            self.group_id = unused_id(self.group_id, dag.task_group_dict)
        if dag.task_group_dict.setdefault(self.group_id, self) is not self:
            raise DuplicateTaskIdFound(
                Message("DAG {dag} already has a task {task!r}.", dag=dag.dag_id, task=self.group_id)
            )
        self.prefix_group_id = prefix_group_id
        self.default_args: dict[str, Any] = {
            **(parent.default_args if parent else {}),
            **(default_args or {}),
        }
        self.children: list[BaseOperator | TaskGroup] = []
        if parent:
            parent.children.append(self)

    def child_id(self, name: str) -> str:
        return f"{self.group_id}.{name}" if self.prefix_group_id else name

    def __iter__(self) -> "Iterator[BaseOperator]":
        for child in self.children:
            yield from child if isinstance(child, TaskGroup) else [child]

    @property
    def roots(self) -> "list[BaseOperator]":
        inside = {task.task_id for task in self}
        return [task for task in self if inside.isdisjoint(task.upstream_task_ids)]

    @property
    def leaves(self) -> "list[BaseOperator]":
        inside = {task.task_id for task in self}
        return [task for task in self if inside.isdisjoint(task.downstream_task_ids)] or [*self.passes_on]


def unused_id(wanted: str, taken: dict[str, Any]) -> str:
    """`wanted`, or else the next of ``wanted__1``, ``wanted__2`` and so on."""
    if wanted not in taken:
        return wanted
    low, high = 0, len(taken) + 1  # a search, so that a loop over thousands of calls stays quick
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if f"{wanted}__{middle}" in taken else (low, middle)
    return f"{wanted}__{high}"
