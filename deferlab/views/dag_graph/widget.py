"""The DAG as a graph, coloured by state at the playhead."""

from typing import Unpack

from deferlab.options import Options
from deferlab.views.base.live import View
from deferlab.views.base.picture import Picture
from deferlab.views.base.scenario import ControlSpecs, Scenario, Values, ViewSource
from deferlab.views.dag_graph.drawing import ASSETS, draw_dag_graph
from deferlab.views.dag_graph.groups import grouped
from deferlab.world.world import World


def dag_graph(
    source: ViewSource,
    *,
    world: World | None = None,
    controls: ControlSpecs = None,
    **options: Unpack[Options],
) -> View:
    """Show a DAG's tasks and dependencies, coloured by each task's state at the playhead.

    Above 24 tasks, similar ones share a box. A graph that is still too large is not drawn or simulated.

    :param source: a `Run`, a DAG or a list of them, the path of a DAG file, or a function that returns
        DAGs or ``(DAGs, World)``.
    :param world: what happens outside the DAG. It replaces the world of a `Run` or of a function.
    :param controls: parameters to change with a slider or a button, such as ``["poke_interval", "mode"]``.
        ``{"sensors": (1, 128)}`` gives the values too, here for a parameter of a `source` function.
    :param options: those of `simulate`, such as ``airflow="2.11"`` or ``parallelism=8``.

    Example::

        from deferlab import DAG, EmptyOperator, FileSensor, World, dag_graph

        with DAG("orders") as dag:
            FileSensor(task_id="wait", filepath="/data/orders.csv") >> EmptyOperator(task_id="load")
        world = World().file_arrives("/data/orders.csv", at="12m")
        dag_graph(dag, world=world)
    """
    scenario = Scenario(source, world, controls, options)

    def draw(values: Values) -> Picture:
        graphs = grouped(scenario.setup(values).dags)
        return draw_dag_graph(scenario.run(values), graphs)

    return View(draw, scenario.controls, assets=ASSETS)
