"""The three modes as a widget."""

import math
from collections.abc import Mapping
from typing import Any, Unpack

from deferlab.analysis.comparison.compare import compare_prepared
from deferlab.analysis.comparison.result import Comparison
from deferlab.locales import _
from deferlab.messages import DeferlabError, Message
from deferlab.options import Options
from deferlab.views.base.controls import make_control
from deferlab.views.base.live import View
from deferlab.views.base.picture import Picture
from deferlab.views.base.scenario import ControlSpecs, Scenario, ViewSource
from deferlab.views.three_modes.drawing import ASSETS, draw_three_modes
from deferlab.world.world import World

PRICE = "slot_hour_price"
_PRICE_STEPS = (0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10)  # times the price given, in any currency


def three_modes(
    source: ViewSource,
    *,
    world: World | None = None,
    controls: ControlSpecs = None,
    important: str | None = None,
    price: float = 0.05,
    currency: str = "USD",
    **options: Unpack[Options],
) -> View:
    """Run the same DAG in poke, reschedule and deferred mode, and show the results side by side.

    Each mode gets its slot-hours, their cost over 30 runs, its worker launches, how late it noticed, and
    when the `important` task finished. `compare` gives the figures without a widget.

    :param source: a `Run`, a DAG or a list of them, the path of a DAG file, or a function that returns
        DAGs or ``(DAGs, World)``.
    :param world: what happens outside the DAG. It replaces the world of a `Run` or of a function.
    :param controls: parameters to change with a slider or a button, such as ``["poke_interval", "mode"]``.
        ``{"sensors": (1, 128)}`` gives the values too, here for a parameter of a `source` function.
    :param important: the id of the task whose finish matters. By default, the one that the mode moves most.
    :param price: of one slot for one hour. A slider changes it. The default is only an example.
    :param currency: the label of `price`. Nothing is converted.
    :param options: those of `simulate`, such as ``airflow="2.11"`` or ``parallelism=8``.

    Example::

        from deferlab import DAG, FileSensor, World, three_modes

        with DAG("orders") as dag:
            FileSensor(task_id="wait", filepath="/data/orders.csv")
        world = World().file_arrives("/data/orders.csv", at="12m")
        three_modes(dag, world=world, price=0.2, currency="EUR")
    """
    if not isinstance(price, int | float) or not 0 < price < math.inf:
        raise DeferlabError(
            Message("{name} must be a positive number, not {value!r}.", name="price", value=price)
        )
    scenario = Scenario(source, world, controls, options)
    compared: list[tuple[dict[str, Any], Comparison]] = []

    def draw(values: Mapping[str, Any]) -> Picture:
        parameters = {name: value for name, value in values.items() if name != PRICE}
        if not compared or compared[0][0] != parameters:  # a new price needs no new simulation
            compared[:] = [(parameters, compare_prepared(*scenario.setup(parameters)))]
        comparison = compared[0][1]
        return draw_three_modes(comparison, _important(comparison, important), values[PRICE], currency)

    prices = [round(price * step, 10) for step in _PRICE_STEPS]
    slider = make_control(
        PRICE, prices, round(price, 10), _("Price of a slot-hour ({currency})", currency=currency)
    )
    return View(draw, [*scenario.controls, slider], assets=ASSETS)


def _important(comparison: Comparison, given: str | None) -> str:
    """The id that was `given`, or else the task whose finish differs most between the modes."""
    first = next(iter(comparison))
    task_ids = list(dict.fromkeys(task.task_id for task in first.run.tasks))
    if given is not None:
        if given not in task_ids:
            raise DeferlabError(first.run.no_such_task(given))
        return given
    waiting = {task.task_id for task in first.waiting}
    ends = [
        {task.task_id: task.ended_at or mode.run.duration for task in mode.run.tasks} for mode in comparison
    ]

    def importance(task_id: str) -> tuple[bool, int, float]:
        times = [ended.get(task_id, 0) for ended in ends]
        return task_id not in waiting, round(max(times) - min(times)), max(times)

    return max(task_ids, key=importance)
