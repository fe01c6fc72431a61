"""Draw what tasks did along a time axis: one task, a stack of thin rows, or the totals of many."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup

from deferlab import events
from deferlab.results.record import Span, TaskRun
from deferlab.sdk.states import FINISHED, HOLDS_SLOT, NONE, RUNNING, UP_FOR_RESCHEDULE, TaskInstanceState
from deferlab.views.svg.markup import el, text, text_width
from deferlab.views.svg.occupancy import series, spans_by_state
from deferlab.views.svg.plot import UNITS, Interval, Plot, bars, marks, merged, thinned
from deferlab.views.svg.states import icon, state_class

_MOST_LABELS = 24
# The names of marks are also CSS classes, in plot.css.
_POKE_MARKS = {False: "no", True: "yes", None: "raised"}
_TRIGGER_MARKS = {"start": "began", "event": "fired", "lost": "lost", "cancel": "lost"}
_MARKED = frozenset({events.POKE, events.TRIGGER})


class Track(NamedTuple):
    """What is drawn for one task: its spans, and the name and time of each poke or trigger mark."""

    spans: tuple[Span, ...]
    marks: tuple[tuple[str, float], ...]

    @classmethod
    def of(cls, task: TaskRun) -> "Track":
        """Read the track from a task's events."""
        found = []
        for event in task.events:
            if event.kind not in _MARKED:
                continue
            if events.POKE.matches(event):
                found.append((_POKE_MARKS[event.value], event.at))
            elif events.TRIGGER.matches(event) and (name := _TRIGGER_MARKS.get(event.value[0])):
                found.append((name, event.at))
        return cls(task.spans, tuple(found))


@dataclass
class Painter:
    """Collects paths, which stretch with the zoom, and pins, which are labels that only move."""

    plot: Plot
    most_marks: int  # in one track; a longer one is simplified
    paths: list[Markup | None] = field(default_factory=list)
    pins: list[Markup] = field(default_factory=list)
    marks_drawn: set[str] = field(default_factory=set)
    simplified: bool = False
    _tracks: dict[int, Track] = field(default_factory=dict)

    def track(self, task: TaskRun) -> Track:
        """The task's track, read once and then kept."""
        if task.index not in self._tracks:
            self._tracks[task.index] = Track.of(task)
        return self._tracks[task.index]

    def single(self, task: TaskRun, y: float, height: float, *, labelled: bool) -> None:
        """Draw one task, centred on `y`. A thick bar holds a slot and a thin one does not."""
        track = self.track(task)
        grain = self._grain(track)
        self._bars(track, grain, y, height, height / 4, "")
        for name, units in self._marks(track, grain):
            dense = len(units) * 9 > self.plot.width  # dots would hide the bar
            self.marks_drawn.add("dense" if dense else name)
            if dense:
                self.paths.append(marks(units, y + height / 2 + 3, 4, "dl-dense"))
            elif name == "began":
                self.paths.append(marks(units, y, height * 0.8, "dl-began"))
            else:
                self.paths += [marks(units, y, 0, f"dl-{name} dl-{part}") for part in ("ring", "dot")]
        if labelled:
            self._labels(track, y - height / 2 - 8, boxed=False)
        if task.ended_at is not None:
            self.pins.append(self.plot.pin(task.ended_at, icon(task.state, 13, y, min(height + 2, 16))))

    def stack(self, tasks: Sequence[TaskRun], top: float, row: float) -> None:
        """A thin row for each task, pale where it holds no slot. Equal neighbours are drawn once."""
        for track, alike in groupby(map(self.track, tasks)):
            height = row * len(list(alike))
            y = top + height / 2
            grain = self._grain(track)
            self._bars(track, grain, y, height, height, "dl-pale")
            for name, units in self._marks(track, grain):
                if name == "no" and not any(span.state is UP_FOR_RESCHEDULE for span in track.spans):
                    self.paths.append(marks(units, y, height, "dl-faint"))
            state, start, _end = track.spans[-1]
            if state in FINISHED:
                self.paths.append(marks([self.plot.unit(start)], y, height, f"dl-cap {state_class(state)}"))
            if height >= 14:
                self._labels(track, y, boxed=True)
                if state in FINISHED:
                    self.pins.append(self.plot.pin(start, icon(state, 13, y, 14)))
            top += height

    def shares(self, tasks: Sequence[TaskRun], top: float, height: float, until: float) -> None:
        """Draw many tasks as a stacked chart of the share in each state."""
        by_state = spans_by_state(tasks)
        order = sorted(by_state.keys() - {NONE}, key=lambda state: (state not in HOLDS_SLOT, state))
        for count, state in reversed(list(enumerate(order, 1))):
            counts = series(span for below in order[:count] for span in by_state[below])
            tone = "dl-fill" if state in HOLDS_SLOT else "dl-tint"
            classes = f"{tone} {state_class(state)}"
            self.paths.append(self.plot.area(counts, top + height, height / len(tasks), until, classes))

    def _grain(self, track: Track) -> int:
        """The smallest detail to draw, in `UNITS`. 0 keeps everything."""
        if len(track.spans) + len(track.marks) <= self.most_marks:
            return 0
        grain = UNITS // self.most_marks
        self.simplified |= len(track.spans) > self.most_marks or len(track.marks) > self.most_marks
        return grain

    def _bars(self, track: Track, grain: int, y: float, thick: float, thin: float, pale: str) -> None:
        by_state: defaultdict[TaskInstanceState, list[Interval]] = defaultdict(list)
        scale = UNITS / self.plot.end
        pixel = UNITS / self.plot.width
        for state, start, end in track.spans:
            if state is not NONE and state not in FINISHED:
                by_state[state].append((round(start * scale), round(end * scale)))
        for state in sorted(by_state, key=lambda state: (state in HOLDS_SLOT, state is RUNNING)):
            intervals = by_state[state]
            classes = state_class(state)
            wide = [i for i in intervals if i[1] - i[0] > grain / 4]
            if state in HOLDS_SLOT:
                self.paths.append(bars(wide, y, thick, classes))
            else:
                kept = merged(intervals, grain) if grain and self._cover_most(intervals) else wide
                self.paths.append(bars(kept, y, thin, f"{classes} {pale}".strip()))
            if state is RUNNING:  # a span too short for a bar is drawn as a thin line
                brief = [start for start, end in intervals if end - start < max(pixel, grain / 4)]
                units = thinned(brief, grain)
                # Many thin lines are made lighter, or they would look like one bar that holds a slot.
                weight = " dl-lighter" if len(units) * 4 > self.plot.width else " dl-light" * bool(pale)
                self.paths.append(marks(units, y, thick, f"dl-brief {classes}{weight}"))

    @staticmethod
    def _cover_most(intervals: Sequence[Interval]) -> bool:
        """Whether they cover most of the time from first to last, so that one bar would not mislead."""
        return 2 * sum(end - start for start, end in intervals) >= intervals[-1][1] - intervals[0][0]

    def _marks(self, track: Track, grain: int) -> Iterator[tuple[str, list[int]]]:
        by_name: defaultdict[str, list[int]] = defaultdict(list)
        for name, at in track.marks:
            by_name[name].append(self.plot.unit(at))
        for name, units in by_name.items():
            yield name, thinned(units, grain)

    def _labels(self, track: Track, y: float, *, boxed: bool) -> None:
        """Label the long spans. One that is interrupted only briefly counts as a single span."""
        stays: list[Span] = []
        for span in track.spans:
            if span.state is not NONE and self.plot.x(span.end - span.start) > 0.5:
                if stays and stays[-1].state is span.state and self.plot.x(span.start - stays[-1].end) < 2:
                    span = span._replace(start=stays.pop().start)
                stays.append(span)
        for state, start, end in sorted(stays, key=lambda span: span.start - span.end)[:_MOST_LABELS]:
            width = round(text_width(state, 11)) + 8
            box = boxed and el("rect", x=4, y=y - 7, width=width, height=14, rx=4, class_="dl-label-box")
            label = text(8 if boxed else 4, y, state, f"dl-mono dl-state-label {state_class(state)}")
            self.pins.append(self.plot.pin(start, box, label, until=end, room=width + 4))
