"""Task groups, and the ``with`` blocks that tell a new task where it belongs."""

from collections import ChainMap
from collections.abc import Container, Iterator
from typing import TYPE_CHECKING, Any, Self

from deferlab.messages import Message
from deferlab.sdk.definitions.arguments import check_group_id, without_unknown
from deferlab.sdk.definitions.dependencies import Node
from deferlab.sdk.definitions.setup_teardown import last_work_before
from deferlab.sdk.exceptions import DuplicateTaskIdFound

if TYPE_CHECKING:
    from deferlab.sdk.dag import DAG
    from deferlab.sdk.operator import BaseOperator

open_blocks: list[Any] = []  # DAGs and groups, outermost first
_COSMETIC = {"tooltip", "ui_color", "ui_fgcolor", "group_display_name", "doc_md"}


def enclosing_dag_and_group(
    dag: "DAG | None", group: "TaskGroup | None"
) -> "tuple[DAG | None, TaskGroup | None]":
    """The DAG and group of a new task: those given, or else the innermost ``with`` block's."""
    block = group or (open_blocks[-1] if open_blocks else None)
    if isinstance(block, TaskGroup):
        return dag or block.dag, block
    return dag or block, None


class WithBlock:
    """A DAG or a group: the tasks that are made inside its ``with`` block belong to it."""

    def __enter__(self) -> Self:
        open_blocks.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        open_blocks.pop()


class TaskGroup(WithBlock, Node):
    """Gives the tasks in its ``with`` block a common prefix and defaults.

    An arrow to the group leads to its first tasks, and an arrow from it starts at its last ones.

    :param group_id: its name, unique in the DAG.
    :param prefix_group_id: whether the ids of its tasks begin with ``group_id.``.
    :param parent_group: the group that it is in; by default that of the enclosing ``with`` block.
    :param dag: its DAG; by default that of the enclosing ``with`` block.
    :param default_args: defaults for its tasks, ahead of those of the DAG.
    :param add_suffix_on_collision: if the name is taken, add ``__1``, ``__2`` and so on rather than raise.
    :param cosmetic: arguments for Airflow's UI, such as `tooltip`. They are ignored.
    :raises RuntimeError: outside a DAG.

    Example::

        from deferlab import DAG, EmptyOperator, FileSensor, TaskGroup

        with DAG("example") as dag:
            with TaskGroup("inputs", default_args={"mode": "reschedule"}) as inputs:
                FileSensor(task_id="orders", filepath="/orders.csv")
            inputs >> EmptyOperator(task_id="report")
        dag.task_ids  # ['inputs.orders', 'report']
    """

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
        check_group_id(group_id)
        for name in cosmetic.keys() - _COSMETIC:
            raise TypeError(Message("{owner} has no argument {name!r}.", owner="TaskGroup", name=name))
        dag, parent = enclosing_dag_and_group(dag, parent_group)
        if dag is None:
            raise RuntimeError(Message("A TaskGroup must be inside a DAG."))
        self.dag: DAG = dag
        self.group_id: str = parent.child_id(group_id) if parent else group_id
        if add_suffix_on_collision:
            self.group_id = unused_id(self.group_id, dag.task_dict, dag.task_group_dict)
        if self.group_id in dag.task_dict or dag.task_group_dict.setdefault(self.group_id, self) is not self:
            raise DuplicateTaskIdFound(
                Message("DAG {dag} already has a task {task!r}.", dag=dag.dag_id, task=self.group_id)
            )
        self.prefix_group_id = prefix_group_id
        self.mapped_group: TaskGroup | None = parent.mapped_group if parent else None  # itself, or above it
        self.default_args: dict[str, Any] = {
            **(parent.default_args if parent else {}),
            **without_unknown(without_unknown({"default_args": default_args}).get("default_args") or {}),
        }
        self.parent_group = parent
        self.children: dict[str, BaseOperator | TaskGroup] = {}  # by full id
        if parent:
            parent.add(self)

    def add(self, node: "BaseOperator | TaskGroup") -> "BaseOperator | TaskGroup":
        """Called for each task or group that is made inside this group."""
        self.children[node.group_id if isinstance(node, TaskGroup) else node.task_id] = node
        return node

    def get_child_by_label(self, label: str) -> "BaseOperator | TaskGroup":
        """The task or group that is called `label` inside this group."""
        return self.children[self.child_id(label)]

    def child_id(self, name: str) -> str:
        """The full id of a task or group that is called `name` inside this group."""
        return f"{self.group_id}.{name}" if self.prefix_group_id else name

    def __iter__(self) -> "Iterator[BaseOperator]":
        for child in self.children.values():
            yield from child if isinstance(child, TaskGroup) else [child]

    @property
    def roots(self) -> "list[BaseOperator]":
        """Its tasks that wait for no other task of the group."""
        inside = {task.task_id for task in self}
        return [task for task in self if inside.isdisjoint(task.upstream_task_ids)]

    @property
    def leaves(self) -> "list[BaseOperator]":
        """The last of its tasks, teardowns aside. If it has none, the tasks before it."""
        inside = {task.task_id for task in self}
        last = [task for task in self if inside.isdisjoint(task.downstream_task_ids)]
        leaves = [
            work for task in last for work in (last_work_before(task, inside) if task.is_teardown else [task])
        ]
        return leaves or list(self.upstream_if_empty)


def unused_id(wanted: str, *in_use: dict[str, Any]) -> str:
    """`wanted`, or else the next of ``wanted__1``, ``wanted__2`` and so on."""
    taken = ChainMap(*in_use)
    if wanted not in taken:
        return wanted
    # A binary search, so that a loop over thousands of calls stays quick.
    low = 0
    high = sum(map(len, in_use)) + 1
    while high - low > 1:
        middle = (low + high) // 2
        if f"{wanted}__{middle}" in taken:
            low = middle
        else:
            high = middle
    return f"{wanted}__{high}"


def in_default_args(names: Container[str], arguments: dict[str, Any]) -> dict[str, Any]:
    """What `default_args` has for `names`, for a task with these `arguments`. The nearest source wins."""
    dag, group = enclosing_dag_and_group(arguments.get("dag"), arguments.get("task_group"))
    sources = (dag and dag.default_args, group and group.default_args, arguments.get("default_args"))
    return {name: each[name] for each in sources if each for name in each if name in names}
