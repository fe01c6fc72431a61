"""A time axis that can be zoomed, and the marks on it.

Many marks share one path whose x is time, so zooming only has to stretch that path.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from markupsafe import Markup

from deferlab.durations import format_duration
from deferlab.views.svg.markup import el, number, text
from deferlab.views.svg.time_axis import TimeAxis

PLOT_STYLE = Path(__file__).with_name("plot.css")
UNITS = 1_000_000  # the length of the axis inside a path
MOST_TICKS = 9
_MOST_STEPS = 1500  # in a step chart

Interval = tuple[int, int]


class Plot(TimeAxis):
    """An axis that starts at x = 0. Paths on it are measured in `UNITS`, and labels in pixels."""

    def unit(self, at: float) -> int:
        """The x of that time inside a stretched path."""
        return round(at / self.end * UNITS)

    def stretched(self, *paths: object) -> Markup:
        """Group paths that are measured in `UNITS`, and scale them to the axis."""
        return el("g", paths, class_="dl-stretched", transform=f"scale({self.width / UNITS:.8f} 1)")

    def pin(self, at: float, *children: object, until: float | None = None, room: float = 0) -> Markup:
        """Icons and words that keep their size. With `until`, shown only if `room` pixels fit before it."""
        hidden = until is not None and self.x(until - at) < room
        return el(
            "g",
            children,
            transform=f"translate({number(self.x(at))})",
            data_at=float(at),
            data_until=until and float(until),
            data_room=round(room) or None,
            display="none" if hidden else None,
        )

    def axis(self, y: float, bottom: float, most: int = MOST_TICKS) -> Markup:
        """Tick labels at `y`, and grid lines from there down to `bottom`."""
        ticks = (
            el(
                "g",
                el("path", d=f"M0 {number(y + 9)}V{number(bottom)}", class_="dl-rule"),
                text(0, y, format_duration(at), "dl-small dl-muted dl-middle"),
                transform=f"translate({number(self.x(at))})",
            )
            for at in self.ticks(most)
        )
        return el("g", ticks, class_="dl-ticks")

    def playhead(self, top: float, bottom: float) -> Markup:
        """Hidden until a script places it. Its rectangle dims what has not happened yet."""
        veil = el("rect", y=top, width=0, height=bottom - top, class_="dl-future")
        line = el("path", d=f"M0 {number(bottom)}V{number(top)}l-5-7h10l-5 7")
        return el("g", veil, line, class_="dl-playhead", display="none")

    def area(
        self, counts: Sequence[tuple[float, float]], base: float, scale: float, until: float, classes: str
    ) -> Markup:
        """A step chart that stands on `base`, `scale` pixels a unit. A busy one keeps each cell's peak."""
        cell = UNITS // _MOST_STEPS if len(counts) > _MOST_STEPS else 1
        steps: dict[int, tuple[float, float]] = {}
        for at, count in counts:
            x = self.unit(at) // cell * cell
            steps[x] = (max(count, steps.get(x, (0, 0))[0]), count)
        outline = "".join(
            f"H{x}" + f"V{number(base - top * scale)}" * (top > last) + f"V{number(base - last * scale)}"
            for x, (top, last) in steps.items()
        )
        return el("path", d=f"M0 {number(base)}{outline}H{self.unit(until)}V{number(base)}", class_=classes)


def bars(intervals: Sequence[Interval], y: float, height: float, classes: str) -> Markup | None:
    """Horizontal bars, centred on `y`."""
    if not intervals:
        return None
    moves = (f"m{start - last} 0h{end - start}" for (_, last), (start, end) in pairwise([(0, 0), *intervals]))
    return el("path", d=f"M0 {number(y)}{''.join(moves)}", stroke_width=height, class_=f"dl-bars {classes}")


def marks(units: Sequence[int], y: float, height: float, classes: str) -> Markup | None:
    """Upright strokes that keep their width at any zoom. With no height, the line cap makes a dot."""
    if not units:
        return None
    tall = number(height) if height else ".01"
    moves = (f"m{at - last}-{tall}v{tall}" for last, at in pairwise([0, *units]))
    return el("path", d=f"M0 {number(y + height / 2)}{''.join(moves)}", class_=f"dl-marks {classes}")


def merged(intervals: Iterable[Interval], gap: int) -> list[Interval]:
    """Join the sorted intervals that lie within `gap` of each other."""
    joined: list[Interval] = []
    for start, end in intervals:
        if joined and start - joined[-1][1] <= gap:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def thinned(units: Iterable[int], grain: int) -> list[int]:
    """At most one mark in each cell of `grain`."""
    return list({at // max(grain, 1): at for at in units}.values())
