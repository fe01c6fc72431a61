"""The states of a task and the moves between them, drawn from the engine's own table."""

from typing import Unpack

from deferlab.analysis.facts import first_run_of
from deferlab.messages import DeferlabError, Message
from deferlab.options import Options
from deferlab.sdk.operator import BaseOperator
from deferlab.views.base.live import View
from deferlab.views.base.picture import Picture
from deferlab.views.base.scenario import ControlSpecs, Setup, ViewSource
from deferlab.views.base.task_choice import TaskName, map_index_in
from deferlab.views.base.task_view import TaskView
from deferlab.views.state_machine.drawing import ASSETS, draw_state_machine
from deferlab.world.world import World


def state_machine(
    source: ViewSource | None = None,
    task: TaskName = None,
    *,
    world: World | None = None,
    controls: ControlSpecs = None,
    **options: Unpack[Options],
) -> View:
    """Show the states of a task and the transitions between them, drawn from the engine's own table.

    Select a state or an arrow to read what it means. With a `source`, the player replays one task's path.

    :param source: a `Run`, a DAG or a list of them, the path of a DAG file, or a function that returns
        DAGs or ``(DAGs, World)``. With None, only the diagram is shown, and no other argument is allowed.
    :param task: a task id, or ``(dag_id, task_id)``. By default the first task that waits, with a menu
        of the others.
    :param world: what happens outside the DAG. It replaces the world of a `Run` or of a function.
    :param controls: parameters to change with a slider or a button, such as ``["poke_interval", "mode"]``.
        ``{"sensors": (1, 128)}`` gives the values too, here for a parameter of a `source` function.
    :param options: those of `simulate`, such as ``airflow="2.11"`` or ``parallelism=8``.

    Example::

        from deferlab import DAG, FileSensor, World, state_machine

        with DAG("orders") as dag:
            FileSensor(task_id="wait", filepath="/data/orders.csv", deferrable=True)
        world = World().file_arrives("/data/orders.csv", at="12m")
        state_machine(dag, "wait", world=world)
    """
    if source is None:
        if task or world or controls or options:
            raise DeferlabError(Message("Give a DAG, or the path of a DAG file."))
        return View(lambda _values: draw_state_machine(), assets=ASSETS)

    def draw(setup: Setup, chosen: BaseOperator) -> Picture:
        run = setup.simulate()
        return draw_state_machine(run, first_run_of(chosen, run, map_index_in(task)))

    return TaskView(draw, source, task, world, controls, options, ASSETS)
