"""The timeline: a lane for each task, with the slots in use and the queue beneath."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

from deferlab import events
from deferlab.durations import format_duration
from deferlab.locales import _
from deferlab.machine.garbage import uncollected
from deferlab.messages import Message
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.states import FINISHED, NONE, TaskInstanceState
from deferlab.views.base.assets import files_beside
from deferlab.views.base.picture import Picture
from deferlab.views.base.player import button, event_times, player
from deferlab.views.base.prose import paragraph
from deferlab.views.base.remarks import remarks
from deferlab.views.base.timeline.deadlines import LABELS, Deadline, deadlines
from deferlab.views.base.timeline.details import MOST_LOG_LINES, packable, state_counts, task_details
from deferlab.views.svg import occupancy
from deferlab.views.svg.lanes import FEW, Lane, lanes, task_names
from deferlab.views.svg.markup import (
    WIDTH,
    data,
    decoration,
    el,
    join,
    number,
    packed,
    scrollable,
    shorten,
    shorten_apart,
    svg,
    text,
    text_width,
)
from deferlab.views.svg.outside_events import OutsideEvent, outside_events
from deferlab.views.svg.plot import MOST_TICKS, PLOT_STYLE, UNITS, Plot, bars, marks, merged
from deferlab.views.svg.states import icon, icon_path, legend, state_class, state_name
from deferlab.views.svg.time_axis import TICK_STEPS
from deferlab.views.svg.tracks import Painter

ASSETS = (PLOT_STYLE, *files_beside(__file__, "timeline.css", "timeline.js"))
_MOST_ROWS = 256  # in all the stacks; a larger group is drawn as shares of each state
_MOST_MARKS = 24_000
_MOST_DEADLINES = 200
_MOST_OUTSIDE_EVENTS = 40
_WIDEST_NAME = 190
_OVERHANG = 26  # right of the axis, for the sign of a final state
_MARKS = {
    "no": Message("poke: not yet"),
    "yes": Message("poke: condition met"),
    "raised": Message("poke: raised an error"),
    "dense": Message("pokes"),
    "began": Message("trigger starts"),
    "fired": Message("trigger fires its event"),
    "lost": Message("trigger is cancelled or lost"),
}
_ZOOM_SIGNS = {
    "zoom-in": "M7 3h2v4h4v2H9v4H7V9H3V7h4z",
    "zoom-out": "M3 7h10v2H3z",
    "zoom-all": "M1 3h1.6v10H1zM13.4 3H15v10h-1.6zM3.5 8l3-3v2.2h3V5l3 3-3 3V8.8h-3V11z",
}


@uncollected()
def draw_timeline(run: Run, *, timeouts: bool = False) -> Picture:
    """The timeline with its player and remarks. `timeouts` adds a bar for each timeout."""
    timeline = Timeline(run, timeouts=timeouts)
    controls = player(run.duration, zoom_buttons(), stops=event_times(run), at=run.duration)
    return Picture(join([controls, timeline.html(), remarks(run)]), timeline.drawing, repr(run), run)


def zoom_buttons() -> list[Markup]:
    """The buttons that the timeline adds to a player."""
    labels = [_("Zoom in"), _("Zoom out"), _("Show everything")]
    return [
        button(action, label, sign) for (action, sign), label in zip(_ZOOM_SIGNS.items(), labels, strict=True)
    ]


class Timeline:
    """Lays itself out from the top down. x is 0 at the start of the axis, so the names lie left of 0."""

    def __init__(self, run: Run, *, timeouts: bool = False) -> None:
        self._run = run
        self._names = task_names(run)
        self._lanes = lanes(run, self._names)
        self._labels = shorten_apart((lane.name for lane in self._lanes), _WIDEST_NAME)
        self._deadlines = [
            deadlines(lane.tasks[0], run.settings.release) if timeouts and len(lane.tasks) == 1 else []
            for lane in self._lanes
        ]
        titles = [_("Slots in use"), _("Waiting for a slot"), _("Deferred tasks")]
        beside = [_("Loop blocked"), _("Triggerer down"), *(LABELS.values() if timeouts else ())]
        widest = max(text_width(name) for name in [*titles, *beside, *(lane.name for lane in self._lanes)])
        self._left = round(min(widest, _WIDEST_NAME)) + 36
        right = max(text_width(_("Slot time"), 12), 56) + _OVERHANG + 6
        near = [
            d.start + d.seconds
            for found in self._deadlines
            for d in found
            if d.start + d.seconds <= 1.4 * run.duration
        ]
        self._plot = Plot(round(WIDTH - self._left - right), max([run.duration, *near]) or 1)
        self._right = WIDTH - self._left - 2
        self._rows = sum(len(lane.tasks) for lane in self._lanes if len(lane.tasks) <= _MOST_ROWS)
        self._painter = Painter(self._plot, max(_MOST_MARKS // max(min(self._rows, _MOST_ROWS), 1), 90))
        self._fixed: list[object] = []  # names and totals
        self._targets: list[Markup] = []
        self._details: list[dict[str, Any]] = []
        self._counts: list[list[list[int]]] = []

        outside = outside_events(run)[:_MOST_OUTSIDE_EVENTS]
        self._y = 22.0
        self._y += 16 * self._flag_rows(outside)
        for lane, found in zip(self._lanes, self._deadlines, strict=True):
            self._lane(lane, found)
        self._triggerer_strip()
        self._charts(titles)
        self._flag_lines(outside)
        self.drawing = self._assemble()

    def _flag_rows(self, outside: Sequence[OutsideEvent]) -> int:
        """Name each outside event above the lanes, where there is room."""
        free = [-1e9, -1e9]
        for at, words, is_fault in outside:
            shown = shorten(words, 300, 12)
            x = self._plot.x(at)
            width = text_width(shown, 12) + 6
            leftward = x + width > self._plot.width + _OVERHANG
            start = x - width * leftward
            row = next((row for row, edge in enumerate(free) if edge < start), None)
            if row is not None:
                free[row] = start + width
                classes = (
                    f"dl-small dl-halo {'dl-danger' if is_fault else 'dl-outside'}" + " dl-end" * leftward
                )
                label = text(-5 if leftward else 5, self._y + 8 + 16 * row, shown, classes)
                self._painter.pins.append(self._plot.pin(at, label))
        return sum(edge > -1e9 for edge in free)

    def _flag_lines(self, outside: Sequence[OutsideEvent]) -> None:
        for is_fault, tone in ((False, "dl-outside"), (True, "dl-danger")):
            units = [self._plot.unit(one.at) for one in outside if one.is_fault is is_fault]
            self._painter.paths.append(marks(units, (self._y + 24) / 2, self._y - 24, f"dl-flag {tone}"))
        self._outside = [(one.at, one.text) for one in outside]

    def _lane(self, lane: Lane, found: Sequence[Deadline]) -> None:
        top = self._y
        tasks = lane.tasks
        roomy = len(self._lanes) <= FEW
        details: dict[str, Any] = {"top": top, "name": lane.name}
        if len(tasks) == 1:
            middle, height = (top + 25, 40) if roomy else (top + 11, 22)
            self._painter.single(tasks[0], middle, 16 if roomy else 12, labelled=roomy)
            height += self._deadline_rows(found, top + height - 2)
            self._fixed.append(el("g", icon(tasks[0].state, 12 - self._left, middle), class_="dl-lane-sign"))
        else:
            if len(tasks) > _MOST_ROWS or self._rows > 2 * _MOST_ROWS:
                inner = 96.0 if roomy else 36.0
                self._painter.shares(tasks, top + 4, inner, self._run.duration)
                details["census"] = state_counts(tasks)
            else:
                row = max(min(16, 200 // self._rows), 1.5 if self._rows <= _MOST_ROWS else 1)
                inner = row * len(tasks)
                self._painter.stack(tasks, top + 4, row)
                details["row"] = row
            height = round(max(inner + 8, 40))
            middle = top + height / 2 - 8
            self._group_caption(tasks, middle + 17, height)
        self._fixed += [
            text(
                26 - self._left,
                middle,
                self._labels[lane.name],
                "dl-mono" + " dl-caution" * tasks[0].assumed,
            ),
            text(
                self._right,
                middle,
                format_duration(sum(task.slot_seconds for task in tasks)),
                "dl-small dl-end",
            ),
            el("path", d=f"M{-self._left} {number(top + height)}h{WIDTH}", class_="dl-rule"),
        ]
        self._targets.append(
            el(
                "rect",
                x=1 - self._left,
                y=top,
                width=WIDTH - 2,
                height=height,
                class_="dl-lane",
                tabindex=0,
                role="button",
                aria_label=_("{task}: {state}. Show the log.", task=lane.name, state=_endings(tasks)),
            )
        )
        self._details.append(details | {"tasks": tasks[:1] if "census" in details else tasks})
        self._y += height

    def _group_caption(self, tasks: Sequence[TaskRun], y: float, height: float) -> None:
        self._fixed.append(text(26 - self._left, y, f"× {len(tasks)}", "dl-bold dl-muted"))
        for row, (state, count) in enumerate(Counter(task.state for task in tasks).most_common(2), 1):
            if height > 80 + 18 * row:
                ending = text(26 - self._left, y + 19 * row, f"{state} {count}", "dl-small dl-muted")
                self._fixed.append(
                    el("g", icon(state, 12 - self._left, y + 19 * row, 13), ending, class_="dl-ending")
                )

    def _deadline_rows(self, found: Sequence[Deadline], top: float) -> int:
        plot = self._plot
        names = [name for name in LABELS if any(one.name == name for one in found)]
        for row, name in enumerate(names):
            y = top + 10 + 20 * row
            mine = [one for one in found if one.name == name]
            every = len(mine) // _MOST_DEADLINES + 1
            shown = [one for index, one in enumerate(mine) if index % every == 0 or one.fired]
            tone = "dl-danger dl-bold" if any(one.fired for one in mine) else "dl-muted"
            self._fixed.append(text(-8, y, LABELS[name], f"dl-small dl-mono dl-end {tone}"))
            for one, following in zip(shown, [*(one.start for one in shown[1:]), plot.end], strict=True):
                due = min(one.start + one.seconds, following)
                start = plot.unit(one.start)
                counted = plot.unit(min(one.counted_until, due))
                self._painter.paths += [
                    bars([(start, plot.unit(due))], y, 14, "dl-allowed"),
                    bars([(start, counted)], y, 14, "dl-counted" + " dl-expired" * one.fired),
                ]
                words = format_duration(one.seconds) + " →" * (one.start + one.seconds > following)
                room = text_width(words, 12) + 6
                self._painter.pins.append(
                    plot.pin(one.start, text(4, y, words, "dl-small"), until=due, room=room)
                )
                if one.fired:
                    self._painter.pins.append(plot.pin(one.counted_until, self._fired(one, y)))
        return 20 * len(names) + 4 * bool(names)

    def _fired(self, deadline: Deadline, y: float) -> Markup:
        roomy = self._plot.x(deadline.counted_until - deadline.start) > 130
        word = roomy and text(-12, y, _("expired"), "dl-small dl-bold dl-danger dl-end")
        return el("g", icon("failed", 0, y, 15), word, data_fired=deadline.name)

    def _triggerer_strip(self) -> None:
        run = self._run
        plot = self._plot
        y = self._y + 13
        stalls = [(e.at, e.at + e.value.seconds) for e in events.BLOCKED.among(run.events)]
        down = [(outage.start, outage.end) for outage in occupancy.outages(run)]
        for title, periods, tone in (
            (_("Loop blocked"), stalls, "failed"),
            (_("Triggerer down"), down, "none"),
        ):
            if periods:
                units = [
                    (plot.unit(start), plot.unit(min(end, run.duration))) for start, end in sorted(periods)
                ]
                joined = merged(units, UNITS // 4000 if len(units) > 2000 else 0)
                self._painter.paths += [
                    bars(joined, y, 10, state_class(tone)),
                    marks([start for start, _end in joined], y, 10, f"dl-brief {state_class(tone)}"),
                ]
                self._fixed.append(text(26 - self._left, y, title, "dl-danger"))
                self._y = self._y + 22
                y = y + 22

    def _charts(self, titles: Sequence[str]) -> None:
        run = self._run
        plot = self._plot
        limit = occupancy.tightest_shared_limit(run)
        spans = occupancy.spans_by_state(run.tasks)
        charts = {
            "running": occupancy.slots_in_use(spans),
            "scheduled": occupancy.series(filter(occupancy.is_held_back, spans["scheduled"])),
            "deferred": occupancy.series(spans["deferred"]),
        }
        for title, (state, counts) in zip(titles, charts.items(), strict=True):
            if state == "deferred" and occupancy.peak(counts) < 2:
                continue
            most = occupancy.peak(counts)
            capped = limit if state == "running" and limit and 0 < limit.size <= 2 * most else None
            ceiling = max(capped.size if capped else most, 1)
            height = 14 if ceiling == 1 else 30
            base = self._y + height + (20 if capped else 10)
            classes = f"dl-area {state_class(state)}"
            self._painter.paths.append(plot.area(counts, base, height / ceiling, run.duration, classes))
            if capped:
                self._fixed += [
                    el("path", d=f"M0 {base - height}h{plot.width}", class_="dl-limit"),
                    text(
                        4,
                        base - height - 8,
                        f"{occupancy.limit_name(capped)} = {capped.size}",
                        "dl-small dl-mono dl-muted",
                    ),
                ]
            highest = _("max {count}", count=most)
            self._fixed += [
                text(26 - self._left, base - 8, title, "dl-muted"),
                text(self._right, base - 8, highest, "dl-small dl-end dl-count", data_max=highest),
                el("path", d=f"M0 {number(base)}h{plot.width}", class_="dl-rule"),
            ]
            self._counts.append(packable(counts))
            self._y = base
        self._y += 4

    def _assemble(self) -> Markup:
        plot = self._plot
        height = self._y
        window = el(
            "svg",
            plot.stretched(self._painter.paths),
            self._painter.pins,
            x=-6,
            width=plot.width + _OVERHANG + 6,
            height=height,
            viewBox=f"-6 0 {plot.width + _OVERHANG + 6} {number(height)}",
        )
        body = el(
            "g",
            plot.axis(8, height - 4),
            window,
            plot.playhead(19, height),
            text(self._right, 8, _("Slot time"), "dl-small dl-muted dl-end"),
            self._fixed,
            self._targets,
            el("rect", x=-6, width=plot.width + 12, height=22, class_="dl-ruler"),
            el("rect", y=20, height=height - 20, width=0, class_="dl-brush"),
            transform=f"translate({self._left})",
            class_="dl-plot",
        )
        return svg(WIDTH, height, _("Timeline of the tasks"), body, role="group", class_="dl-wide")

    def html(self) -> Markup:
        """The drawing with its legend, its log pane and the data for timeline.js, but no player."""
        share = MOST_LOG_LINES // max(sum(len(lane["tasks"]) for lane in self._details), 1)
        lanes = [
            lane
            | {
                "tasks": [
                    task_details(task, self._painter.track(task), self._names[task.index], share)
                    for task in lane["tasks"]
                ]
            }
            for lane in self._details
        ]
        frame = {
            "width": self._plot.width,
            "end": self._plot.end,
            "units": UNITS,
            "overhang": _OVERHANG,
            "steps": TICK_STEPS,
            "mostTicks": MOST_TICKS,
            "states": [(s, state_name(s), icon_path(s), s in FINISHED) for s in TaskInstanceState],
            "marks": {name: str(words) for name, words in _MARKS.items()},
            "happenings": self._outside,
            "logOf": _("Log of {task}", task="{task}"),
            "noLog": _("This task wrote nothing to its log."),
        }
        log = el(
            "div",
            el("div", el("strong"), button("close-log", _("Close"))),
            el("pre", tabindex=0),
            class_="dl-task-log",
            role="region",
            aria_label=_("Task log"),
            hidden=True,
        )
        parts = [
            scrollable(self.drawing),
            self._legend(),
            log,
            data(frame),
            packed({"lanes": lanes, "counts": self._counts}),
        ]
        return el("div", parts, data_view="timeline")

    def _legend(self) -> Markup:
        states = {span.state for task in self._run.tasks for span in task.spans[1:]}
        states |= {NONE for task in self._run.tasks if task.state is NONE}
        keys = [
            el("span", _key(name), el("span", str(words)), class_="dl-chip")
            for name, words in _MARKS.items()
            if name in self._painter.marks_drawn
        ]
        hints = [_("A thick, solid bar holds a slot. Drag to zoom in; click a lane for its log.")]
        if self._painter.simplified:
            hints.append(_("Marks too dense to draw are merged; hover for the exact times."))
        return join([legend(states, keys), el("div", paragraph(hints), class_="dl-hint")])


def _key(name: str) -> Markup:
    if name in ("dense", "began"):
        paths = [marks([3, 6, 9] if name == "dense" else [6], 7, 10, f"dl-{name}")]
    else:
        paths = [marks([6], 7, 0, f"dl-{name} dl-{part}") for part in ("ring", "dot")]
    return decoration(12, 14, paths)


def _endings(tasks: Sequence[TaskRun]) -> str:
    return ", ".join(dict.fromkeys(task.state for task in tasks))
