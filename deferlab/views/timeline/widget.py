"""The timeline as a widget."""

from typing import Unpack

from deferlab.options import Options
from deferlab.views.base.live import View
from deferlab.views.base.scenario import Controls, Scenario, Shown
from deferlab.views.base.timeline.drawing import ASSETS, draw_timeline
from deferlab.world.world import World


def timeline(
    source: Shown,
    *,
    world: World | None = None,
    controls: Controls = None,
    timeouts: bool = False,
    **options: Unpack[Options],
) -> View:
    """A lane for each task, with its pokes and trigger events, above the slots in use and the queue.

    :param source: a Run, DAGs, a path, or a function that returns DAGs or (DAGs, World).
    :param controls: parameters to turn, such as ``["poke_interval", "mode"]`` or ``{"sensors": (1, 128)}``.
    :param timeouts: lay each timeout over the tries as a bar, and mark the one that fired.
    """
    scenario = Scenario(source, world, controls, options)
    return View(
        lambda values: draw_timeline(scenario.run(values), timeouts=timeouts),
        scenario.knobs,
        assets=ASSETS,
    )
