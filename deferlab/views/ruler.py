"""A fixed time axis for the small charts."""

from dataclasses import dataclass

from markupsafe import Markup

from deferlab.durations import format_duration
from deferlab.views.markup import el, join, text
from deferlab.views.plot import TICK_STEPS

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
