"""The stepper: the source that one task really ran, line by line."""

from typing import Unpack

from deferlab.analysis.tracing.trace import MOST_LINES, trace
from deferlab.messages import DeferlabError, Message
from deferlab.options import Options
from deferlab.sdk.operator import BaseOperator
from deferlab.views.base.live import View
from deferlab.views.base.picture import Picture
from deferlab.views.base.scenario import Controls, Setup, Shown
from deferlab.views.base.task_choice import TaskName
from deferlab.views.base.task_view import TaskView
from deferlab.views.stepper.drawing import ASSETS, draw_stepper
from deferlab.world.world import World

_SENSOR_CONTROLS = ["poke_interval", "timeout", "mode"]
_FEWEST_LINES, _MOST_LINES = 20, 20_000


def stepper(
    source: Shown,
    task: TaskName = None,
    *,
    world: World | None = None,
    controls: Controls = None,
    most_lines: int = MOST_LINES,
    **options: Unpack[Options],
) -> View:
    """Step through the code that `task` runs, on its workers and in the triggerer.

    A sensor that pokes gets controls of its own unless `controls` is given. Past `most_lines`, the middle
    is left out.
    """
    if not isinstance(most_lines, int) or not _FEWEST_LINES <= most_lines <= _MOST_LINES:
        raise DeferlabError(
            Message(
                "{name} must be a whole number from {least} to {most}, not {value!r}.",
                name="most_lines",
                least=_FEWEST_LINES,
                most=_MOST_LINES,
                value=most_lines,
            )
        )

    def draw(setup: Setup, chosen: BaseOperator) -> Picture:
        traced = trace(setup.dags, setup.settings, chosen, world=setup.world, most_lines=most_lines)
        return draw_stepper(traced)

    return TaskView(draw, source, task, world, controls, options, ASSETS, for_sensors=_SENSOR_CONTROLS)
