"""The cluster view as a widget, with a switch and a button that break the triggerer."""

from collections.abc import Iterator, Mapping
from typing import Any, Unpack

from markupsafe import Markup

from deferlab.analysis.facts import key_of
from deferlab.durations import format_duration
from deferlab.locales import _
from deferlab.machine.garbage import uncollected
from deferlab.options import Options
from deferlab.run import Run
from deferlab.views.base.controls import make_control
from deferlab.views.base.live import View
from deferlab.views.base.picture import Picture
from deferlab.views.base.player import button, event_times, player
from deferlab.views.base.prose import paragraph
from deferlab.views.base.remarks import remarks
from deferlab.views.base.scenario import ControlSpecs, Scenario, ViewSource
from deferlab.views.cluster.drawing import ASSETS, Cluster
from deferlab.views.cluster.faults import Block, Kill, Wait, waits
from deferlab.views.svg.markup import el, join
from deferlab.world.world import World

BLOCK = "block_loop"


def cluster(
    source: ViewSource,
    *,
    world: World | None = None,
    controls: ControlSpecs = None,
    **options: Unpack[Options],
) -> View:
    """Watch tasks move between the scheduler, the queue, the worker slots and the triggerer.

    A sentence at the top names any task that cannot start, and the limit that holds it. If a task defers,
    a switch makes one trigger block its event loop, and a button kills the triggerer.

    :param source: a `Run`, a DAG or a list of them, the path of a DAG file, or a function that returns
        DAGs or ``(DAGs, World)``.
    :param world: what happens outside the DAG. It replaces the world of a `Run` or of a function.
    :param controls: parameters to change with a slider or a button, such as ``["poke_interval", "mode"]``.
        ``{"sensors": (1, 128)}`` gives the values too, here for a parameter of a `source` function.
    :param options: those of `simulate`, such as ``airflow="2.11"`` or ``parallelism=8``.

    Example::

        from deferlab import DAG, FileSensor, World, cluster

        with DAG("orders") as dag:
            for number in range(6):
                FileSensor(task_id=f"wait_{number}", filepath="/data/orders.csv")
        world = World().file_arrives("/data/orders.csv", at="12m")
        cluster(dag, world=world, controls=["deferrable"], parallelism=4)
    """
    scenario = Scenario(source, world, controls, options)
    model = _ClusterModel(scenario)
    switch = make_control(BLOCK, False, label=_("Make one trigger block (time.sleep)"))
    view = View(model.draw, [*scenario.controls, switch], assets=ASSETS, on_action=model.act)

    def offer_switch(_change: object = None) -> None:
        view.controls[BLOCK].layout.display = None if model.waits else "none"
        view.children[0].layout.display = None if model.waits or scenario.controls else "none"

    offer_switch()
    view.canvas.observe(offer_switch, "html")
    return view


class _ClusterModel:
    """Keeps the run without faults, to compare with, and the time of the kill that was asked for."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._baseline: tuple[dict[str, Any], Run] | None = None
        self._kill_at: float | None = None
        self.waits: list[Wait] = []

    def act(self, action: Mapping[str, Any]) -> None:
        at = action.get("kill")
        self._kill_at = float(at) if isinstance(at, int | float) else None

    def draw(self, values: Mapping[str, Any]) -> Picture:
        parameters = {name: value for name, value in values.items() if name != BLOCK}
        if not self._baseline or self._baseline[0] != parameters:
            self._baseline = (parameters, self._scenario.run(parameters))
            self.waits = waits(self._baseline[1])
        baseline = self._baseline[1]
        faults = self._faults(block=values[BLOCK])
        run = self._scenario.run(parameters, faults) if faults else baseline
        # After one fault, there may be no running trigger left for the other to affect.
        return self._picture(run, baseline, [fault for fault in faults if fault.took_effect(run)])

    @uncollected()
    def _picture(self, run: Run, baseline: Run, faults: list[Block | Kill]) -> Picture:
        shown = Cluster(run)
        at = faults[-1].at + 0.001 if faults else shown.replay.opening_time()
        drawing = shown.drawing(at)
        # The script jumps to a fault when this changes.
        scene = " ".join(type(fault).__name__ for fault in faults)
        view = shown.html(drawing, self._fault_bar(faults, run, baseline), data_scene=scene)
        html = join([player(run.duration, stops=event_times(run), at=at), view, remarks(run)])
        return Picture(html, drawing, repr(run), run)

    def _faults(self, *, block: bool) -> list[Block | Kill]:
        if not self.waits:
            return []
        longest = max(wait.end - wait.start for wait in self.waits)
        first = min((w for w in self.waits if w.end - w.start >= longest / 10), key=lambda wait: wait.end)
        faults: list[Block | Kill] = [Block.across(first)] if block else []
        if (at := self._kill_at) is not None:
            # With no trigger running at the playhead, a kill there would show nothing.
            wait = next((wait for wait in self.waits if wait.start < at < wait.end), None)
            faults.append(
                Kill.during(wait, at) if wait else Kill.during(first, (2 * first.start + first.end) / 3)
            )
        return faults

    def _fault_bar(self, faults: list[Block | Kill], run: Run, baseline: Run) -> Markup | None:
        if not self.waits:
            return None
        sentences = [sentence for fault in faults for sentence in _told(fault, run)]
        killed = self._kill_at is not None
        return el(
            "div",
            button("kill", _("Undo the kill") if killed else _("Kill the triggerer now"), data_undo=killed),
            el("span", paragraph(sentences), " ", bool(faults) and el("strong", _effect(run, baseline))),
            class_="dl-faults",
        )


def _told(fault: Block | Kill, run: Run) -> Iterator[str]:
    time = format_duration(fault.at)
    if isinstance(fault, Block):
        yield _("At {time} a trigger calls time.sleep({seconds:g}).", time=time, seconds=fault.seconds)
        return
    yield _(
        "Killed at {time}; a new triggerer starts {down} later.", time=time, down=format_duration(fault.down)
    )
    if (delay := fault.takeover(run)) is not None:
        yield _(
            "Another triggerer takes over its triggers {time} after the kill.", time=format_duration(delay)
        )


def _effect(run: Run, baseline: Run) -> str:
    before = {key_of(task): task for task in baseline.tasks}
    pairs = [(before[key], task) for task in run.tasks if (key := key_of(task)) in before]
    if changed := next(((old, new) for old, new in pairs if old.state != new.state), None):
        old, new = changed
        return _("{task} now ends as {state}, not {usual}.", task=new.name, state=new.state, usual=old.state)
    delays = [new.ended_at - old.ended_at for old, new in pairs if new.ended_at and old.ended_at]
    if late := [delay for delay in delays if delay >= 1]:
        return _(
            "Tasks that finish late: {count}, by up to {time}.",
            count=len(late),
            time=format_duration(max(late)),
        )
    return _("No task finishes late.")
