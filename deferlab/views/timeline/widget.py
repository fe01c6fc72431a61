"""The timeline as a widget."""

from typing import Unpack

from deferlab.options import Options
from deferlab.views.base.live import View
from deferlab.views.base.scenario import ControlSpecs, Scenario, ViewSource
from deferlab.views.base.timeline.drawing import ASSETS, draw_timeline
from deferlab.world.world import World


def timeline(
    source: ViewSource,
    *,
    world: World | None = None,
    controls: ControlSpecs = None,
    timeouts: bool = False,
    **options: Unpack[Options],
) -> View:
    """Show what each task did and when, above the slots in use and the queue.

    A thick bar holds a slot and a thin one does not. Dots are pokes. Drag across the lanes to zoom, and
    click one to read its log. A bare `Run` displays as this.

    :param source: a `Run`, a DAG or a list of them, the path of a DAG file, or a function that returns
        DAGs or ``(DAGs, World)``.
    :param world: what happens outside the DAG. It replaces the world of a `Run` or of a function.
    :param controls: parameters to change with a slider or a button, such as ``["poke_interval", "mode"]``.
        ``{"sensors": (1, 128)}`` gives the values too, here for a parameter of a `source` function.
    :param timeouts: draw each timeout as a bar under its task, and mark the one that fired.
    :param options: those of `simulate`, such as ``airflow="2.11"`` or ``parallelism=8``.

    Example::

        from deferlab import DAG, FileSensor, World, timeline

        with DAG("orders") as dag:
            FileSensor(task_id="wait", filepath="/data/orders.csv")
        world = World().file_arrives("/data/orders.csv", at="12m")
        timeline(dag, world=world, controls=["poke_interval", "mode"])
    """
    scenario = Scenario(source, world, controls, options)
    return View(
        lambda values: draw_timeline(scenario.run(values), timeouts=timeouts),
        scenario.controls,
        assets=ASSETS,
    )
