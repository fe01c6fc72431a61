"""The DAG as a graph, coloured by state at the playhead."""

from typing import Unpack

from deferlab.options import Options
from deferlab.views.base.live import View
from deferlab.views.base.picture import Picture
from deferlab.views.base.scenario import Controls, Scenario, Shown, Values
from deferlab.views.dag_graph.drawing import ASSETS, draw_dag_graph
from deferlab.views.dag_graph.groups import grouped
from deferlab.world.world import World


def dag_graph(
    source: Shown, *, world: World | None = None, controls: Controls = None, **options: Unpack[Options]
) -> View:
    """In a large DAG, alike tasks share a box. One that stays too large is refused before it is run."""
    scenario = Scenario(source, world, controls, options)

    def draw(values: Values) -> Picture:
        graphs = grouped(scenario.setup(values).dags)
        return draw_dag_graph(scenario.run(values), graphs)

    return View(draw, scenario.knobs, assets=ASSETS)
