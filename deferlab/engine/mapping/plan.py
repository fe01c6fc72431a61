"""Which tasks of a DAG are expanded, and over what."""

from collections import defaultdict

from deferlab.sdk.dag import DAG
from deferlab.sdk.mapping import inputs
from deferlab.sdk.mapping.groups import MappedTaskGroup
from deferlab.sdk.operator import BaseOperator

FIRST_ONLY = "deferlab_first_only"  # a task with this attribute gets only its first instance


def mapped_group_of(task: BaseOperator) -> MappedTaskGroup | None:
    """The mapped group that the task is in, at any depth."""
    group = task.task_group and task.task_group.mapped_group
    return group if isinstance(group, MappedTaskGroup) else None


def share_indexes(one: BaseOperator, other: BaseOperator) -> bool:
    """Whether both are in one mapped group, so that each instance deals only with its own index."""
    group = mapped_group_of(one)
    return group is not None and group is mapped_group_of(other)


def expands(task: BaseOperator) -> bool:
    """Whether the task is mapped, or is in a mapped group."""
    return task.is_mapped or mapped_group_of(task) is not None


class MappingPlan:
    """What all runs of one DAG share. Make it only for a DAG in which some task `expands`."""

    def __init__(self, dag: DAG) -> None:
        self.inputs: dict[str, inputs.ExpandInput] = {}  # of each task that expands
        for task in filter(expands, dag.tasks):
            self.inputs[task.task_id] = (mapped_group_of(task) or task).expand_input
        # The checker tries a task in many worlds, and one instance is enough for that.
        self.first_only = {name for name in self.inputs if FIRST_ONLY in vars(dag.task_dict[name])}
        # By task id: the tasks whose results it expands over, and the other way round.
        self.sources: dict[str, list[str]] = {}
        self.dependants: defaultdict[str, list[str]] = defaultdict(list)
        for task_id, given in self.inputs.items():
            names = (result.operator.task_id for result in inputs.results_in(given))
            self.sources[task_id] = [name for name in dict.fromkeys(names) if dag.has_task(name)]
            for name in self.sources[task_id]:
                self.dependants[name].append(task_id)
        # By task id: those of the tasks directly upstream that expand.
        self.mapped_parents: defaultdict[str, list[BaseOperator]] = defaultdict(list)
        for task_id in self.inputs:
            for name in sorted(dag.task_dict[task_id].downstream_task_ids):
                self.mapped_parents[name].append(dag.task_dict[task_id])
