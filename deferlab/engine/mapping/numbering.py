"""Put the instances that were added during a run beside the others of their task."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deferlab.engine.deployment import Deployment


def renumber(deployment: "Deployment") -> None:
    """Number the task instances of a deployment that has stopped by run, task and map index.

    Events and notes refer to an instance by its number, so they change with it.
    """
    runs = deployment.planner.all
    if not any(run.expansion for run in runs):
        return
    in_order = [ti for run in runs for ti in run.in_order()]
    new: dict[int | None, int | None] = {None: None}
    for number, ti in enumerate(in_order):
        new[ti.index] = number
        ti.index = number
        ti.notes = {code: note._replace(task=number) for code, note in ti.notes.items()}
    deployment.tis[:] = in_order
    deployment.events[:] = [
        (at, new[task], kind, by, value) for at, task, kind, by, value in deployment.events
    ]
    deployment.notes[:] = [note._replace(task=new[note.task]) for note in deployment.notes]
