"""The stepper: the source that one task really ran, line by line."""

from typing import Unpack

from deferlab.analysis.tracing.trace import MOST_LINES, trace
from deferlab.messages import DeferlabError, Message
from deferlab.options import Options
from deferlab.sdk.operator import BaseOperator
from deferlab.views.base.live import View
from deferlab.views.base.picture import Picture
from deferlab.views.base.scenario import ControlSpecs, Setup, ViewSource
from deferlab.views.base.task_choice import TaskName, map_index_in
from deferlab.views.base.task_view import TaskView
from deferlab.views.stepper.drawing import ASSETS, draw_stepper
from deferlab.world.world import World

_SENSOR_CONTROLS = ["poke_interval", "timeout", "mode"]
_FEWEST_LINES = 20
_MOST_LINES = 20_000


def stepper(
    source: ViewSource,
    task: TaskName = None,
    *,
    world: World | None = None,
    controls: ControlSpecs = None,
    most_lines: int = MOST_LINES,
    **options: Unpack[Options],
) -> View:
    """Step through the code that one task ran, line by line, on its workers and in the triggerer.

    Beside the source are the virtual clock, the task's state and slot, its variables and its log. Only the
    DAG's first run is traced.

    :param source: a `Run`, a DAG or a list of them, the path of a DAG file, or a function that returns
        DAGs or ``(DAGs, World)``.
    :param task: a task id, or ``(dag_id, task_id)``. By default the first task that waits, with a menu
        of the others.
    :param world: what happens outside the DAG. It replaces the world of a `Run` or of a function.
    :param controls: as for `timeline`. By default a sensor that pokes gets ``poke_interval``, ``timeout``
        and ``mode``; ``[]`` gives none.
    :param most_lines: how many executed lines to keep, from 20 to 20,000. Past that, the middle is cut.
    :param options: those of `simulate`, such as ``airflow="2.11"`` or ``parallelism=8``.

    Example::

        from deferlab import DAG, FileSensor, World, stepper

        with DAG("orders") as dag:
            FileSensor(task_id="wait", filepath="/data/orders.csv")
        world = World().file_arrives("/data/orders.csv", at="12m")
        stepper(dag, "wait", world=world)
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
        traced = trace(
            setup.dags,
            setup.settings,
            chosen,
            world=setup.world,
            most_lines=most_lines,
            map_index=map_index_in(task),
        )
        return draw_stepper(traced)

    return TaskView(draw, source, task, world, controls, options, ASSETS, for_sensors=_SENSOR_CONTROLS)
