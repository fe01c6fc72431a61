"""The cluster: tasks move between the scheduler, the queue, the worker slots and the triggerer."""

from bisect import bisect_right
from collections import defaultdict

from markupsafe import Markup

from deferlab import events
from deferlab.locales import _
from deferlab.run import Run
from deferlab.sdk.states import TaskInstanceState
from deferlab.views.base.assets import files_beside
from deferlab.views.cluster.frames import MOST_LOOPS, Frame, Move, Replay, loop_place
from deferlab.views.cluster.layout import TITLE, Box, Position, SlotGrid, assign_positions, final_moves, peaks
from deferlab.views.svg import occupancy
from deferlab.views.svg.lanes import FEW, lanes, task_names
from deferlab.views.svg.markup import (
    WIDTH,
    el,
    gaps,
    number,
    packed,
    scrollable,
    shorten,
    shorten_apart,
    svg,
    text,
    text_width,
)
from deferlab.views.svg.plot import PLOT_STYLE, UNITS, Plot, bars, merged
from deferlab.views.svg.states import CODES, actor_name, icon, icon_path, legend, state_name

ASSETS = (PLOT_STYLE, *files_beside(__file__, "cluster.css", "cluster.js"))
MOST_TOKENS = 1000  # beyond this, each box shows a level in place of single tasks
_MOST_CELLS = 512
_TOP = 84
_GAP = 8
_WIDEST_NAME = 140


class Cluster:
    """Lays out a run's boxes and tasks once, and can then draw any moment of it."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._names = task_names(run)
        alone = [lane.tasks[0].index for lane in lanes(run, self._names) if len(lane.tasks) == 1]
        self._named = set(sorted(alone, key=lambda index: run.tasks[index].mode is not None)[:FEW])
        labels = shorten_apart((self._names[index] for index in self._named), _WIDEST_NAME, 12)
        self._labels = {index: labels[self._names[index]] for index in self._named}
        self.replay = Replay(run, self._names, self._named)
        self._as_levels = len(run.tasks) > MOST_TOKENS
        self._moves = final_moves(
            [m for m in self.replay.moves if not self._as_levels or m.task in self._named]
        )
        self._limit = occupancy.tightest_shared_limit(run)
        self._slots = int(self._limit.size) if self._limit else 0
        self._lay_out()
        self._paths: defaultdict[int, list[tuple[Move, Position | None]]] = defaultdict(list)
        for move, position in zip(
            self._moves, assign_positions(self._moves, self._boxes, self._grid, self._named), strict=True
        ):
            self._paths[move.task].append((move, position))
        self._tokens = sorted(self._paths, key=lambda index: (index in self._named, index))
        self._most = {
            place: max(f.counts.get(place, 0) for f in self.replay.frames) or 1 for place in self._boxes
        }
        self._most["slots"] = self._slots or 1

    def _lay_out(self) -> None:
        most = peaks(self._moves, self._named)
        name_width = max((text_width(label, 12) for label in self._labels.values()), default=0) + 32

        def box(place: str, title: str, x: float, width: float) -> Box:
            return Box(place, title, x, width, most[place, True], most[place, False], name_width)

        seen = {move.place for move in self.replay.moves} | {p for f in self.replay.frames for p in f.loops}
        seen |= {loop_place(number) for number in range(self._run.settings.triggerers)}
        loops = [number for number in range(MOST_LOOPS) if loop_place(number) in seen]
        scheduler = [
            box("ready", _("Waiting for a slot"), 0, 232),
            box("later", _("Waiting until later"), 0, 232),
            box("upstream", _("Waiting for upstream"), 0, 232),
        ]
        workers = [box("queue", _("Queue"), 270, 372), box("slots", _("Worker slots"), 270, 372)]
        triggerers = [
            *(box(loop_place(number), self._loop_title(number, len(loops)), 680, 238) for number in loops),
            box("unclaimed", _("Waiting for a triggerer"), 680, 238),
        ]
        self._grid = SlotGrid(workers[1], min(self._slots, _MOST_CELLS))
        columns = [scheduler, workers, triggerers]
        for one in (one for column in columns for one in column):
            roomy = one.place == "later" or (one.place.startswith("loop") and len(loops) == 1)
            one.height = (
                self._grid.box_height if one.place == "slots" else one.wanted_height(96 if roomy else 24)
            )
        tallest = max(sum(one.height + _GAP for one in column) for column in columns)
        for column, growing in zip(
            columns, (scheduler, workers[1:], triggerers[:-1] or triggerers), strict=True
        ):
            spare = tallest - sum(one.height + _GAP for one in column)
            y = float(_TOP)
            for one in column:
                one.height += spare / len(growing) * (one in growing)
                one.y = y
                y = y + one.height + _GAP
        finished = box("finished", _("Finished"), 0, WIDTH - 2)
        finished.y = _TOP + tallest + 10
        finished.height = finished.wanted_height(22)
        self._boxes = {one.place: one for one in (*scheduler, *workers, *triggerers, finished)}
        for one in self._boxes.values():
            one.lay_out_positions()
        self._bottom = finished.y + finished.height

    def _loop_title(self, number: int, loops: int) -> str:
        more = number == MOST_LOOPS - 1 and self._run.settings.triggerers > MOST_LOOPS
        title = _("Event loop") + f" {number}{'+' * more}" * (loops > 1)
        steps = events.WATCHER.among(self._run.history.by_task.get(None, ()))
        watchers = {step.value.watcher for step in steps if step.value.triggerer == number}
        return _("{title} · watchers: {count}", title=title, count=len(watchers)) if watchers else title

    def drawing(self, at: float) -> Markup:
        """The cluster as it stands `at` that time."""
        frames = self.replay.frames
        frame = frames[bisect_right(frames, at, key=lambda one: one.at) - 1]
        tone, headline, detail = frame.caption
        caption = el(
            "g",
            el("rect", width=WIDTH - 2, height=48, rx=8),
            text(14, 15, headline, "dl-headline"),
            text(14, 35, detail),
            class_="dl-cluster-caption",
        )
        return svg(
            WIDTH,
            self._bottom + 46,
            _("Where the tasks are"),
            caption,
            self._headings(),
            (self._box(box, frame) for box in self._boxes.values()),
            self._arrows(),
            (self._token(index, at, frame) for index in self._tokens),
            self._overview(at),
            class_="dl-wide dl-cluster",
            data_tone=tone,
        )

    def _headings(self) -> list[Markup]:
        headings = {"scheduler": 2, "worker": 272, "triggerer": 682}
        return [text(x, _TOP - 11, actor_name(actor), "dl-bold") for actor, x in headings.items()]

    def _count(self, place: str, frame: Frame) -> int:
        # A queued task has its slot already.
        return frame.counts.get(place, 0) + frame.counts.get("queue", 0) * (place == "slots")

    def _box(self, box: Box, frame: Frame) -> Markup:
        count = self._count(box.place, frame)
        is_loop = box.place.startswith("loop")
        shape = {"x": box.x + 1, "y": box.y, "width": box.width - 1, "height": box.height}
        right = box.x + box.width - 10
        y = box.y + 13
        parts: list[object] = [el("rect", **shape, rx=14 if is_loop else 8, class_="dl-room")]
        if is_loop:
            statuses = {"blocked": _("blocked"), "down": _("down")}
            parts.append(el("rect", **shape, rx=14, pathLength=24, class_="dl-loop"))
            parts += [
                text(right - 44, y, words, f"dl-end dl-bold dl-danger dl-if-{key}")
                for key, words in statuses.items()
            ]
        if box.place == "slots":
            parts += [
                self._cells(),
                self._limit and text(right - 84, y, self._limit_label(), "dl-small dl-mono dl-muted dl-end"),
            ]
        if self._as_levels:
            level = {"y": box.y + TITLE, "height": box.height - TITLE - 8, "data_width": box.width - 16}
            width = (box.width - 16) * min(count / self._most[box.place], 1)
            parts.append(el("rect", x=box.x + 8, width=width, **level, rx=3, class_="dl-level"))
        total = f" / {self._slots}" * (box.place == "slots")
        counter = el("tspan", f"{count}", class_="dl-tally")
        parts += [
            text(box.x + 10, y, box.title, "dl-small dl-muted"),
            text(right, y, [counter, total], "dl-end dl-bold"),
        ]
        status = frame.loops.get(box.place, (None,))[0]
        return el("g", parts, data_place=box.place, data_status=status, class_="dl-place")

    def _limit_label(self) -> str:
        return shorten(occupancy.limit_name(self._limit), 150, 12) if self._limit else ""

    def _cells(self) -> Markup:
        grid = self._grid
        width = number(grid.width - 2)
        height = number(grid.height - 2)
        corners = map(grid.corner, range(grid.slots))
        outline = "".join(f"M{number(x + 1)} {number(y + 1)}h{width}v{height}h-{width}z" for x, y in corners)
        return el("path", d=outline, class_="dl-cells")

    def _arrows(self) -> list[Markup]:
        boxes = self._boxes
        top = _TOP - 28
        slots = boxes["slots"]
        later = boxes["later"]
        back = min(max(later.y + 14, slots.y + 14), later.y + later.height - 6)
        right = "m-5-4l5 4-5 4"
        left = "m5-4l-5 4 5 4"
        down = "m-4-5l4 5 4-5"
        routes = [
            f"M236 {_TOP + 18}h30{right}",
            f"M456 {number(slots.y - _GAP)}v{_GAP}{down}",
            f"M646 {number(slots.y + 14)}h30{right}",
            f"M266 {number(back)}h-30{left}",
            f"M860 {_TOP - 3}V{top + 8}q0-6-6-6H186q-6 0-6 6V{_TOP - 3}{down}",
            f"M456 {number(slots.y + slots.height + 2)}v14{down}",
        ]
        return [
            el("path", d="".join(routes), class_="dl-route"),
            text(661, slots.y + 4, "defer", "dl-route-name dl-middle"),
            text(560, top + 11, "TriggerEvent", "dl-route-name dl-middle"),
        ]

    def _token(self, index: int, at: float, frame: Frame) -> Markup:
        path = self._paths[index]
        step = bisect_right(path, at, key=lambda pair: pair[0].at) - 1
        move, position = path[max(step, 0)]
        parts = [icon(move.state, 0, 0)]
        if label := self._labels.get(index):
            pill = el("rect", x=-9.5, y=-9.5, width=round(text_width(label, 12)) + 29, height=19, rx=9.5)
            parts = [pill, *parts, text(12, 0, label, "dl-mono dl-small")]
        status, culprit = frame.loops.get(move.place, (None, None))
        mood = "held" if move.held_back else "culprit" if culprit == index else "frozen" if status else None
        style = f"transform:{_transform(position)}" if position and step >= 0 else "visibility:hidden"
        return el("g", parts, class_="dl-token", style=style, data_mood=mood)

    def _overview(self, at: float) -> Markup:
        """The whole run in one strip: slots in use, with the times of jams and faults marked."""
        frames = self.replay.frames
        title = _("Slots in use")
        left = round(text_width(title, 12)) + 14
        plot = Plot(WIDTH - left - 8, self._run.duration or 1)
        counts = [(frame.at, self._count("slots", frame)) for frame in frames]
        ends = [*(frame.at for frame in frames[1:]), self._run.duration]
        problems = [
            (plot.unit(frame.at), plot.unit(end))
            for frame, end in zip(frames, ends, strict=True)
            if frame.caption.tone in ("jam", "fault")
        ]
        scale = 22 / max(occupancy.peak(counts), min(self._slots, _MOST_CELLS), 1)
        return el(
            "g",
            text(-10, 20, title, "dl-small dl-muted dl-end"),
            el("rect", y=6, width=plot.width, height=24, class_="dl-panel dl-scrub"),
            plot.stretched(
                plot.area(counts, 30, scale, self._run.duration, "dl-area dl-running"),
                bars(merged(problems, UNITS // 2000), 33, 4, "dl-failed"),
            ),
            el(
                "g",
                el("path", d="M0 36V6l-4-6h8l-4 6"),
                class_="dl-playhead",
                transform=f"translate({number(plot.x(at))})",
            ),
            transform=f"translate({left} {number(self._bottom + 8)})",
            class_="dl-overview",
            data_width=plot.width,
        )

    def html(self, drawing: Markup, *extras: object, **attributes: object) -> Markup:
        """Wrap a `drawing` with its legend and the data with which cluster.js animates it."""
        frames = self.replay.frames
        places = list(self._boxes)
        captions = {caption: index for index, caption in enumerate(dict.fromkeys(f.caption for f in frames))}
        spots: dict[tuple[str, Position | None], int] = {}
        tokens = [
            {
                "task": index,
                "name": self._names[index],
                "times": gaps([move.at for move, _position in self._paths[index]]),
                "spots": [
                    spots.setdefault((move.place, position), len(spots))
                    for move, position in self._paths[index]
                ],
                "states": [CODES[move.state] for move, _position in self._paths[index]],
                "held": [step for step, (move, _position) in enumerate(self._paths[index]) if move.held_back],
            }
            for index in self._tokens
        ]
        script = {
            "times": gaps([frame.at for frame in frames]),
            "frames": [([self._count(p, f) for p in places], f.loops, captions[f.caption]) for f in frames],
            "captions": list(captions),
            "most": [self._most[place] for place in places],
            "tokens": tokens,
            "spots": [(place, position and _transform(position)) for place, position in spots],
            "states": [(state, state_name(state), icon_path(state)) for state in TaskInstanceState],
        }
        states = {move.state for move in (self.replay.moves if self._as_levels else self._moves)}
        status = el("div", class_="dl-spoken", role="status")
        return el(
            "div",
            scrollable(drawing),
            status,
            extras,
            legend(states),
            packed(script),
            data_view="cluster",
            **attributes,
        )


def _transform(position: Position) -> str:
    return f"translate({number(position.x)}px,{number(position.y)}px)scale({number(position.scale, 2)})"
