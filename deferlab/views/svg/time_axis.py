"""Where a time lies along an axis, and which times get a tick. Every time axis is built on this."""

from dataclasses import dataclass

from deferlab.durations import seconds

_STEPS = "0.1 0.2 0.5 1 2 5 10 15 30 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 2d 7d 30d 90d 365d"
TICK_STEPS = [seconds(step) for step in _STEPS.split()]


@dataclass(frozen=True)
class TimeAxis:
    """The times from 0 to `end` seconds, spread over `width` pixels or terminal cells."""

    width: float
    end: float

    def x(self, at: float) -> float:
        """The distance of that time from the start of the axis. Whatever came before 0 is drawn there."""
        return max(at, 0) / self.end * self.width

    def ticks(self, most: float, *, slack: float = 0) -> list[float]:
        """Round times from 0, with at most `most` gaps. The last may pass `end` by `slack` of a gap.

        timeline.js picks from the same `TICK_STEPS` when it zooms, which has to work with no kernel.
        """
        step = next((step for step in TICK_STEPS if self.end / step <= most), self.end / most)
        return [index * step for index in range(int(self.end / step + slack) + 1)]
