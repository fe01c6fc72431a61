"""`priority_weight` under each `weight_rule`."""

from collections import defaultdict

from deferlab.sdk.dag import DAG
from deferlab.sdk.states import WeightRule


def priorities(dag: DAG) -> dict[str, int]:
    """Each task's own weight plus, by default, that of everything downstream of it."""
    tasks = dag.topological_sort()
    priority = {task.task_id: task.priority_weight for task in tasks}
    for rule, upstream in ((WeightRule.DOWNSTREAM, False), (WeightRule.UPSTREAM, True)):
        if not any(task.weight_rule == rule for task in tasks):
            continue
        # A set of tasks is an int with one bit for each task, which keeps a chain of thousands quick.
        with_relatives: dict[str, int] = {}  # for each task: itself, and all tasks beyond it
        by_weight: defaultdict[int, int] = defaultdict(int)  # for each weight: the tasks that have it
        for task in tasks if upstream else reversed(tasks):
            relatives = 0
            for name in task.get_direct_relative_ids(upstream):
                relatives |= with_relatives[name]
            if relatives and task.weight_rule == rule:
                priority[task.task_id] += sum(
                    weight * (relatives & having_it).bit_count() for weight, having_it in by_weight.items()
                )
            if task.get_direct_relative_ids(not upstream):
                bit = 1 << len(with_relatives)
                with_relatives[task.task_id] = relatives | bit
                by_weight[task.priority_weight] |= bit
    return priority
