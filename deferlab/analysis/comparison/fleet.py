"""What if the whole fleet defers? Turning on ``default_deferrable`` reaches only some of the tasks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from deferlab.analysis import facts
from deferlab.analysis.comparison.differences import differing, grouped
from deferlab.analysis.comparison.result import ModeResult, hours
from deferlab.analysis.waiting import DEFERRED, waits, written_mode
from deferlab.engine.settings import Settings
from deferlab.messages import Message
from deferlab.run import Run
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.copies import under_config
from deferlab.simulation import simulate_quietly


def on_default_deferrable(
    dags: Sequence[DAG], settings: Settings, deferred: ModeResult, reference: Run
) -> Iterator[Message]:
    """How far that one setting gets towards the `deferred` row, and which tasks it leaves behind."""
    config = replace(settings.config, default_deferrable=True)
    fleet = [under_config(dag, config) for dag in dags]
    tasks = [task for dag in fleet for task in dag.tasks if waits(task)]
    left = [task for task in tasks if written_mode(task) != DEFERRED]
    if not any("deferrable" in task.left_to_config for task in set(tasks) - set(left)):
        if left:
            yield Message("[operators] default_deferrable reaches none of these tasks.")
        return
    run = (
        simulate_quietly(fleet, replace(settings, config=config), world=reference.world)
        if left
        else deferred.run
    )
    if facts.overran(run):
        return
    names = {(task.dag_id, task.task_id) for task in tasks}
    waiting = [task for task in run if (task.dag_id, task.task_id) in names]
    yield Message(
        "With [operators] default_deferrable = True and no edits, {count} of the {total} waiting tasks defer."
        " Slot-hours: {hours}.",
        count=len(tasks) - len(left),
        total=len(tasks),
        hours=hours(sum(task.slot_seconds for task in waiting) / 3600),
    )
    if left:
        yield Message(
            "{tasks}: that setting has no effect here.", tasks=facts.listed(t.task_id for t in left)
        )
        expected = {facts.key_of(task): task for task in reference}
        for difference in grouped(differing(run, waiting, expected)):
            yield Message("With that setting: {difference}", difference=difference)
