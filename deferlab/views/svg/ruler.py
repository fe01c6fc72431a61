"""A time axis that does not zoom, for the small charts, and a task's pokes on it."""

from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from deferlab import events
from deferlab.durations import format_duration
from deferlab.results.record import TaskRun
from deferlab.views.svg.markup import el, join, text
from deferlab.views.svg.time_axis import TimeAxis

RULER_STYLE = Path(__file__).with_name("ruler.css")
_LEAST_GAP = 70  # pixels between ticks


@dataclass(frozen=True)
class Ruler(TimeAxis):
    """An axis that starts `left` pixels into the drawing, and spans `end` seconds from the time `start`."""

    left: float
    start: float = 0

    @classmethod
    def between(cls, left: float, right: float, end: float, start: float = 0) -> "Ruler":
        """An axis from one x to another, which spans `end` seconds."""
        return cls(right - left, end, left, start)

    @property
    def right(self) -> float:
        """The x of the right edge."""
        return self.left + self.width

    def x(self, at: float) -> float:
        """The x of that time in the drawing. A time outside the axis stays at its edge."""
        return round(self.left + min(max(super().x(at - self.start), 0), self.width), 1)

    def draw(self, y: float, top: float) -> Markup:
        """Labels under `y`, and grid lines from there up to `top`."""
        times = self.ticks(self.width / _LEAST_GAP, slack=1e-9)
        if self.start and times[1:]:  # keep the labels round
            first = self.start + -self.start % times[1]
            times = [first + at for at in times if first + at <= self.start + self.end]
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
    pokes = {int(ruler.x(poke.at) / 3): poke for poke in task.events_of(events.POKE)}
    radius = 4 if len(pokes) < 80 else 2
    fired = {int(ruler.x(e.at)): e.at for e in task.events_of(events.TRIGGER) if e.value[0] == "event"}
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
