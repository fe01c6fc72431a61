"""The backoff explorer's figures and three charts: the pokes, the waits in their bands, and the load."""

import math
from collections import Counter
from itertools import pairwise

from markupsafe import Markup

from deferlab import events
from deferlab.analysis.readiness import Ready, lateness
from deferlab.analysis.why.explanation import why
from deferlab.durations import format_duration, seconds
from deferlab.locales import _
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.states import FINISHED, SUCCESS
from deferlab.views.backoff_explorer.experiment import MOST_WAITS, WAIT, Experiment, Load, Wait
from deferlab.views.base.assets import files_beside
from deferlab.views.base.picture import Picture
from deferlab.views.base.remarks import remarks
from deferlab.views.svg.markup import WIDTH, el, join, scrollable, svg, text, text_width
from deferlab.views.svg.ruler import RULER_STYLE, Ruler, poke_marks
from deferlab.views.svg.states import ASSUMED_MARK, icon

ASSETS = (RULER_STYLE, *files_beside(__file__, "backoff_explorer.css"))
_ARCS_TOP = 92
_ARCS_FLOOR = 152
_TITLES = 202
_TOP = 240
_FLOOR = 372
_HEIGHT = 394
_WAITS_LEFT = 52  # room for the longest mark of the scale, "10 min"
_WAITS_RIGHT = 490
_LOAD_LEFT = 556
_SCALE_MARKS = [seconds(mark) for mark in ("1s", "10s", "1m", "10m", "1h", "6h", "1d", "7d")]


def draw_backoff(
    experiment: Experiment, run: Run, task: TaskRun, ready: Ready | None, load: Load, *, is_copy: bool
) -> Picture:
    """Draw one sensor of a run, and the load of many. `is_copy` if it stands for a sensor of the user's."""
    figures = _figures(experiment, task, ready, load)
    waits = [event.value for event in task.events_of(WAIT)]
    listed = ", ".join([format_duration(wait.seconds) for wait in waits[:8]] + ["…"] * bool(waits[8:]))
    summary = "\n".join(f"{label}: {value}" for label, value in [*figures, (_("Each wait"), listed or "-")])
    drawing = svg(
        WIDTH,
        _HEIGHT,
        summary,
        _tiles(figures, task),
        _poke_arcs(experiment, task, ready),
        _waits(waits, experiment.arguments["max_wait"]),
        _load(load, experiment.start),
        class_="dl-wide dl-backoff",
    )
    hints = [f"{ASSUMED_MARK} {experiment.doubt}"] if experiment.doubt else []
    if is_copy:
        hints.append(
            _(
                "This is not your run, but a sensor alone that starts when {task} did, and pokes with these"
                " values.",
                task=task.task_id,
            )
        )
    html = [
        scrollable(drawing),
        [el("div", hint, class_="dl-hint") for hint in hints],
        remarks(run, about=task),
    ]
    return Picture(join(html), drawing, "\n".join([summary, *hints]), run)


def draw_no_waits(run: Run, task: TaskRun) -> Picture:
    """In place of the figures, for a sensor that never started or whose run was stopped: why that is."""
    explanation = why(run, task)
    sentences = [explanation.headline, *(reason.message for reason in explanation.reasons)]
    html = [[el("p", str(sentence)) for sentence in sentences], remarks(run, about=task)]
    return Picture(join(html), None, f"{explanation!r}\n{run!r}", run)


def _figures(experiment: Experiment, task: TaskRun, ready: Ready | None, load: Load) -> list[tuple[str, str]]:
    rough = f"{ASSUMED_MARK} " * bool(experiment.doubt)
    late = "-"
    if delay := lateness(task, ready):
        late = ("≤ " if delay.is_bound else rough) + format_duration(delay.seconds)
    outcome = task.error or _("Outcome")
    if task.state not in FINISHED:
        outcome = _("Simulated only up to {time}", time=format_duration(task.history.duration))
    is_assumed = task.assumed or (rough and ready and not ready.is_bound)
    return [
        (outcome, f"{ASSUMED_MARK} " * bool(is_assumed) + task.state),
        (_("Pokes"), f"{len(task.pokes)}{'+' * (task.state not in FINISHED)}"),
        (_("Noticed late by"), late),
        (_("Slot held for"), format_duration(task.slot_seconds)),
        (_("Pokes of all the sensors"), f"{rough}{len(load.pokes)}{'+' * (load.until is not None)}"),
    ]


def _tiles(figures: list[tuple[str, str]], task: TaskRun) -> Markup:
    widths = (236, 120, 172, 160, 200)
    left = 0
    tiles = []
    for index, ((label, value), width) in enumerate(zip(figures, widths, strict=True)):
        tiles.append(
            el(
                "g",
                el("rect", x=left, width=width, height=54, rx=8, class_="dl-panel"),
                text(left + 12, 15, label, "dl-small dl-muted"),
                not index and icon(task.state, left + 21, 37, 18),
                text(left + (12 if index else 36), 37, value, "dl-figure"),
                data_figure=index,
            )
        )
        left += width + 8
    return join(tiles)


def _poke_arcs(experiment: Experiment, task: TaskRun, ready: Ready | None) -> Markup:
    pokes = task.pokes
    arrival = experiment.arrival
    limit = experiment.arguments["timeout"]
    began = [event.at for event in task.events_of(events.DEADLINE) if event.value[0] == "timeout"]
    span = max(1.04 * (pokes[-1] - experiment.start), 1)
    ruler = Ruler.between(14, WIDTH - 24, span, experiment.start)
    places = list(dict.fromkeys(round(ruler.x(at)) for at in pokes))
    arcs = "".join(
        f"M{a} {_ARCS_FLOOR}Q{(a + b) / 2} {_ARCS_FLOOR - min(92, 6 + (b - a) // 2)} {b} {_ARCS_FLOOR}"
        for a, b in pairwise(places)
    )
    late = None
    if task.state is SUCCESS and ready:
        x = ruler.x(ready.at)
        width = max(0, ruler.x(pokes[-1]) - x)
        late = el("rect", x=x, y=_ARCS_TOP, width=width, height=_ARCS_FLOOR - _ARCS_TOP, class_="dl-late")
    timeout = (began or pokes)[-1] + limit
    flags = [_flag(f"timeout {format_duration(limit)}", timeout, ruler, _ARCS_TOP - 24, "dl-caution")]
    if arrival is not None:
        sign = "≤ " if ready and ready.is_bound else f"{ASSUMED_MARK} " * bool(experiment.doubt)
        label = _("arrives at {time}", time=sign + format_duration(arrival))
        flags.append(_flag(label, arrival, ruler, _ARCS_TOP - 8, "dl-good"))
    return join(
        [
            ruler.draw(_ARCS_FLOOR + 8, _ARCS_TOP),
            late,
            flags,
            el("path", d=arcs, class_="dl-hop"),
            poke_marks(task, ruler, _ARCS_FLOOR),
        ]
    )


def _flag(label: str, at: float, ruler: Ruler, y: float, tone: str) -> Markup:
    if at > ruler.start + ruler.end:
        return text(WIDTH - 2, y, f"{label} →", f"dl-small dl-end {tone}")
    x = ruler.x(at)
    fits_left = x > text_width(label, 12) + 8
    return join(
        [
            el("path", d=f"M{x} {y - 6}V{_ARCS_FLOOR + 8}", class_=f"dl-moment {tone}"),
            text(x + (-5 if fits_left else 5), y, label, f"dl-small {tone}{' dl-end' * fits_left}"),
        ]
    )


def _heading(x: float, title: str, explanation: str) -> Markup:
    return text(x, _TITLES, title, "dl-bold") + text(x, _TITLES + 18, explanation, "dl-small dl-muted")


def _waits(all_waits: list[Wait], max_wait: float | None) -> Markup:
    waits = all_waits[:MOST_WAITS]
    title = _("Each wait")
    if all_waits[MOST_WAITS:]:
        title = _("The first {shown} of {count} waits", shown=MOST_WAITS, count=len(all_waits))
    if not waits:
        return _heading(0, title, _("The first poke was the last."))
    jittered = waits[0].base is not None
    explanation = (
        _("Shaded: where jitter can put it. Square: cut short. Log scale.")
        if jittered
        else _("Without backoff, every wait is poke_interval and max_wait is ignored.")
    )
    low = math.log(max(min(wait.seconds for wait in waits), 0.5) / 3.6)
    high = math.log(max(1, *(wait.seconds for wait in waits)) * 2.6)

    def y(value: float) -> float:
        share = (math.log(value) - low) / (high - low) if value else 0
        return round(_FLOOR - (_FLOOR - _TOP) * max(0, min(1, share)), 1)

    marks = [mark for mark in _SCALE_MARKS if low < math.log(mark) < high]
    grid = "".join(f"M{_WAITS_LEFT} {level}H{_WAITS_RIGHT}" for level in [*map(y, marks), _FLOOR])
    parts = [
        _heading(0, title, explanation),
        el("path", d=grid, class_="dl-rule"),
        join(
            text(_WAITS_LEFT - 6, y(mark), format_duration(mark), "dl-small dl-muted dl-end")
            for mark in marks
        ),
    ]
    if jittered and max_wait and math.log(max_wait) < high:
        parts.append(el("path", d=f"M{_WAITS_LEFT} {y(max_wait)}H{_WAITS_RIGHT}", class_="dl-ceiling"))
        parts.append(text(_WAITS_LEFT + 2, y(max_wait) - 9, "max_wait", "dl-small dl-caution"))
    pitch = (_WAITS_RIGHT - _WAITS_LEFT) / max(len(waits), 6)
    for index, wait in enumerate(waits):
        x = _WAITS_LEFT + pitch * (index + 0.5)
        level = y(wait.seconds)
        half = min(pitch * 0.4, 20)
        tip = format_duration(wait.seconds)
        band = None
        label_y = level + 14
        if wait.base and y(wait.base) > _TOP:
            tip += f"\n{format_duration(wait.base)} – {format_duration(2 * wait.base)}"
            top = y(2 * wait.base)
            height = y(wait.base) - y(2 * wait.base)
            band = el("rect", x=x - half, y=top, width=2 * half, height=height, rx=3, class_="dl-band")
            label_y = label_y if wait.is_capped else top + height + 9
        dot = (
            el("rect", x=x - 4, y=level - 4, width=8, height=8, class_="dl-caution")
            if wait.is_capped
            else el("circle", cx=x, cy=level, r=4, class_="dl-wait-dot")
        )
        label = pitch >= 44 and text(x, label_y, format_duration(wait.seconds), "dl-small dl-middle")
        number = (pitch > 22 or index % 2 == 0) and text(
            x, _FLOOR + 12, index + 1, "dl-small dl-muted dl-middle"
        )
        parts.append(el("g", band, dot, label, number, class_="dl-wait", data_tip=tip))
    return join(parts)


def _load(crowd: Load, start: int) -> Markup:
    sensors = crowd.sensors
    load = Counter(map(int, crowd.pokes))
    span = (crowd.until or max(crowd.pokes)) - start
    ruler = Ruler.between(_LOAD_LEFT, WIDTH - 24, max(1.02 * span, 1), start)
    peaks: dict[int, int] = {}
    for second, pokes in load.items():
        x = 2 * round(ruler.x(second) / 2)
        peaks[x] = max(pokes, peaks.get(x, 0))
    most = max(sensors, *peaks.values())
    spikes = "".join(
        f"M{x} {_FLOOR}v{-max(2, (_FLOOR - _TOP) * peak / most):.0f}" for x, peak in sorted(peaks.items())
    )
    later = max((pokes for second, pokes in load.items() if second > start), default=0)
    explanation = _("Pokes a second. After the shared start, at most {count}.", count=later)
    title = _("Load on one service")
    if crowd.until is not None:
        title = _("Load on one service, in the first {time}", time=format_duration(span))
    return join(
        [
            _heading(_LOAD_LEFT - 28, title, explanation),
            ruler.draw(_FLOOR, _TOP),
            text(_LOAD_LEFT - 7, _TOP + 2, most, "dl-small dl-muted dl-end"),
            text(_LOAD_LEFT - 7, _FLOOR - 4, 0, "dl-small dl-muted dl-end"),
            el("path", d=spikes, class_="dl-spikes"),
        ]
    )
