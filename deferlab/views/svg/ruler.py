"""A fixed time axis for the small charts."""

from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from deferlab.durations import format_duration
from deferlab.results.record import TaskRun
from deferlab.views.svg.markup import el, join, text
from deferlab.views.svg.plot import TICK_STEPS

RULER_STYLE = Path(__file__).with_name("ruler.css")
_LEAST_GAP = 70


@dataclass(frozen=True)
class Ruler:
    left: float
    right: float
    end: float  # seconds at the right edge

    def x(self, at: float) -> float:
        return round(self.left + (self.right - self.left) * min(at / self.end, 1), 1)

    def draw(self, y: float, top: float) -> Markup:
        """Labels under `y`, and grid lines from there up to `top`."""
        least = self.end * _LEAST_GAP / (self.right - self.left)
        step = next((step for step in TICK_STEPS if step >= least), least)
        times = [step * count for count in range(int(self.end / step + 1e-9) + 1)]
        lines = "".join(f"M{self.x(at)} {top}V{y + 3}" for at in times)
        return join(
            [
                el("path", d=f"{lines}M{self.left} {y}H{self.right}", class_="dl-rule"),
                (
                    text(self.x(at), y + 12, format_duration(at), "dl-muted dl-small dl-middle")
                    for at in times
                ),
            ]
        )


def poke_marks(task: TaskRun, ruler: Ruler, y: float) -> Markup:
    """A ring for each poke, filled if it answered true, and a diamond for each trigger event."""
    pokes = {int(ruler.x(poke.at) / 3): poke for poke in task.events_of("poke")}
    radius = 4 if len(pokes) < 80 else 2
    fired = {int(ruler.x(e.at)): e.at for e in task.events_of("trigger") if e.value[0] == "event"}
    dots = (
        el(
            "circle",
            cx=ruler.x(poke.at),
            cy=y,
            r=4.5 if poke.value else radius,
            class_="dl-poke dl-poke-true" if poke.value else "dl-poke",
            data_tip=f"{format_duration(poke.at)}  poke → {'!' if poke.value is None else poke.value}",
        )
        for poke in pokes.values()
    )
    diamonds = (
        el(
            "path",
            d=f"M{ruler.x(at)} {y - 6}l6 6-6 6-6-6z",
            class_="dl-diamond",
            data_tip=f"{format_duration(at)}  TriggerEvent",
        )
        for at in fired.values()
    )
    return join([dots, diamonds])
