"""The states of a task and the moves between them, drawn from the engine's own table."""

from typing import Unpack

from deferlab.analysis.facts import first_run_of
from deferlab.messages import DeferlabError, Message
from deferlab.options import Options
from deferlab.sdk.operator import BaseOperator
from deferlab.views.base.live import View
from deferlab.views.base.picture import Picture
from deferlab.views.base.scenario import Controls, Setup, Shown
from deferlab.views.base.task_choice import TaskName
from deferlab.views.base.task_view import TaskView
from deferlab.views.state_machine.drawing import ASSETS, draw_state_machine
from deferlab.world.world import World


def state_machine(
    source: Shown | None = None,
    task: TaskName = None,
    *,
    world: World | None = None,
    controls: Controls = None,
    **options: Unpack[Options],
) -> View:
    """Select a state or an arrow to read what it means. With a `source`, replay the path of `task`."""
    if source is None:
        if task or world or controls or options:
            raise DeferlabError(Message("Give a DAG, or the path of a DAG file."))
        return View(lambda _values: draw_state_machine(), assets=ASSETS)

    def draw(setup: Setup, chosen: BaseOperator) -> Picture:
        run = setup.simulate()
        return draw_state_machine(run, first_run_of(chosen, run))

    return TaskView(draw, source, task, world, controls, options, ASSETS)
