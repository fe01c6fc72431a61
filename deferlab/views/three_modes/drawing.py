"""The three modes side by side: what each did over time, and what it cost."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from markupsafe import Markup

from deferlab.analysis.comparison.result import Comparison, ModeResult
from deferlab.durations import format_duration
from deferlab.locales import _
from deferlab.machine.garbage import uncollected
from deferlab.results.record import TaskRun
from deferlab.views.base.assets import files_beside
from deferlab.views.base.picture import Picture
from deferlab.views.base.player import event_times, player
from deferlab.views.base.remarks import remarks
from deferlab.views.svg import occupancy
from deferlab.views.svg.markup import (
    WIDTH,
    el,
    join,
    scrollable,
    shorten,
    shorten_apart,
    svg,
    text,
    text_width,
)
from deferlab.views.svg.outside_events import outside_events
from deferlab.views.svg.plot import PLOT_STYLE, Plot, marks
from deferlab.views.svg.states import ASSUMED_MARK, icon, legend, state_class
from deferlab.views.svg.tracks import Painter

ASSETS = (PLOT_STYLE, *files_beside(__file__, "three_modes.css", "three_modes.js"))
_LEFT = 200
_COLUMN = 240
_PAD = 12
_MOST_LANES = 6
_MOST_ROWS = 128
_ROW = 36
_STATE_OF = {"poke": "running", "reschedule": "up_for_reschedule", "deferred": "deferred"}


class _Measure(NamedTuple):
    """One row of the table: how to read a figure from a mode, and how to write it."""

    key: str
    title: str
    note: str
    value: Callable[[ModeResult], float | None]
    formatted: Callable[[float, ModeResult], str]


def _amount(value: float) -> str:
    """Enough digits to tell small amounts apart, and never an exponent."""
    if value >= 100:
        return f"{value:.0f}"
    return f"{value:.2f}" if value >= 0.1 or not value else f"{value:.4f}" if value >= 0.0001 else "< 0.0001"


def _measures(important: str, price: float, currency: str) -> list[_Measure]:
    return [
        _Measure(
            "slot_hours",
            _("Slot-hours"),
            _("held by the waiting tasks"),
            lambda mode: mode.slot_hours,
            lambda hours, mode: f"{_amount(hours)}  ({format_duration(mode.slot_seconds)})",
        ),
        _Measure(
            "cost",
            _("Cost of those slots"),
            _("for 30 such runs"),
            lambda mode: mode.slot_hours * price * 30,
            lambda cost, _mode: f"{_amount(cost)} {currency}",
        ),
        _Measure(
            "launches",
            _("Worker launches"),
            _("processes started"),
            lambda mode: mode.launches,
            lambda count, _mode: f"{count}",
        ),
        _Measure(
            "lateness",
            _("Detection delay"),
            _("of the slowest to notice"),
            lambda mode: mode.lateness,
            lambda late, mode: "≤ " * mode.lateness_is_bound + format_duration(late),
        ),
        _Measure(
            "finish",
            _("Finished at"),
            shorten(important, _LEFT - 16, 11),
            lambda mode: mode.finish_of(important),
            lambda at, mode: " · ".join([format_duration(at), *_bad_endings(mode, important)]),
        ),
    ]


def _bad_endings(mode: ModeResult, task_id: str) -> list[str]:
    return sorted({task.state for task in mode.run.tasks if task.task_id == task_id} - {"success"})


class _Row(NamedTuple):
    """One lane of the small timelines."""

    name: str
    task_ids: set[str]
    height: int


def _rows(comparison: Comparison, important: str) -> list[_Row]:
    first = next(iter(comparison))
    tasks = first.run.tasks
    waiting = {task.task_id for task in first.waiting}
    if len(tasks) <= _MOST_LANES:
        groups = [(task_id, {task_id}) for task_id in dict.fromkeys(task.task_id for task in tasks)]
    else:
        groups = [(_("Waiting tasks"), waiting - {important}), (important, {important})]
    rows = []
    names = [name for name, _ids in groups]
    for name, ids in groups:
        if members := [task for task in tasks if task.task_id in ids]:
            mark = f"{ASSUMED_MARK} " * any(task.assumed for task in members)
            count = f" × {len(members)}" * (len(members) > 1)
            label = mark + shorten_apart(names, _LEFT - 24 - text_width(mark + count))[name] + count
            rows.append(_Row(label, ids, 26 if len(members) == 1 else 72))
    return rows


@uncollected()
def draw_three_modes(comparison: Comparison, important: str, price: float, currency: str) -> Picture:
    """A column for each mode: a small timeline above its figures. `price` is for one slot-hour."""
    modes = list(comparison)
    rows = _rows(comparison, important)
    measures = _measures(important, price, currency)
    plot = Plot(_COLUMN - 2 * _PAD - 24, max(mode.run.duration for mode in modes) or 1)
    exact = [occupancy.slots_in_use(occupancy.spans_by_state(mode.run.tasks)) for mode in modes]
    # At this width the brief peaks of many reschedules would merge into a solid block.
    slots = [occupancy.averaged(counts, plot.end, round(plot.width / 3)) for counts in exact]
    most = max(max(level for counts in slots for _at, level in counts), 1)
    titles = []
    y = 72.0
    for row in rows:
        titles.append(text(2, y + row.height / 2, row.name, "dl-mono"))
        y += row.height
    titles.append(text(2, y + 22, _("Average slots in use"), "dl-muted"))
    table_top = y + 44
    height = table_top + _ROW * len(measures) + 4
    for index, measure in enumerate(measures):
        top = table_top + index * _ROW
        titles += [
            el("path", d=f"M0 {top}H{WIDTH - 4}", class_="dl-rule"),
            text(2, top + 12, measure.title, "dl-bold"),
            text(2, top + 27, measure.note, "dl-muted dl-fine"),
        ]
    columns = [
        el(
            "g",
            _card(mode, comparison, height),
            el(
                "g",
                _lanes(
                    mode,
                    rows,
                    plot,
                    plot.area(counts, y + 34, 26 / most, mode.run.duration, "dl-area dl-running"),
                    y + 34,
                ),
                (_cell(measure, mode, modes, table_top + row * _ROW) for row, measure in enumerate(measures)),
                transform=f"translate({_PAD + 2})",
            ),
            transform=f"translate({_LEFT + index * _COLUMN})",
            class_=state_class(_STATE_OF[mode.mode]),
            data_mode=mode.mode,
        )
        for index, (mode, counts) in enumerate(zip(modes, slots, strict=True))
    ]
    columns += [_not_run(mode, index, height) for index, mode in enumerate(comparison.not_run, len(modes))]
    drawing = svg(
        WIDTH, height, _("The three modes compared"), columns, titles, role="group", class_="dl-wide"
    )
    runs = [mode.run for mode in modes]
    noted = [note.message for run in runs for note in run.notes]  # `remarks` shows these
    html = [
        player(plot.end, stops=set().union(*map(event_times, runs)), at=plot.end),
        el("div", scrollable(drawing), data_view="three_modes", data_width=plot.width),
        legend({span.state for run in runs for task in run.tasks for span in task.spans[1:]}),
        el("p", str(comparison.advice), class_="dl-advice"),
        (_difference(mode.mode, str(difference)) for mode in modes for difference in mode.differences),
        (el("div", str(remark), class_="dl-hint") for remark in comparison.remarks if remark not in noted),
        remarks(*runs),
    ]
    finishes = ((mode.mode, mode.finish_of(important)) for mode in modes)
    times = ", ".join(f"{name} {'-' if at is None else format_duration(at)}" for name, at in finishes)
    summary = _("When {task} finishes: {times}", task=important, times=times)
    return Picture(join(html), drawing, f"{summary}\n\n{comparison}")


def _not_run(mode: str, column: int, height: float) -> Markup:
    return el(
        "g",
        _frame(mode, mode, height, best=False),
        text(_PAD + 1, 38, _("not run"), "dl-fine dl-muted"),
        transform=f"translate({_LEFT + column * _COLUMN})",
        class_=state_class(_STATE_OF[mode]),
        data_mode=mode,
    )


def _frame(mode: str, title: str, height: float, *, best: bool) -> list[Markup]:
    classes = "dl-mode" + " dl-mode-best" * best
    return [
        el("rect", x=2, y=1, width=_COLUMN - 6, height=height - 2, rx=10, class_=classes),
        icon(_STATE_OF[mode], _PAD + 9, 18),
        text(_PAD + 23, 18, title, "dl-mono dl-bold"),
    ]


def _difference(mode: str, words: str) -> Markup:
    return el("div", el("strong", mode), el("div", words), class_="dl-remark dl-remark-error")


def _caption(mode: ModeResult) -> str:
    """An operator that is no sensor never pokes, and may defer or keep its slot whatever the mode."""
    started = [task for task in mode.waiting if task.launches]
    if started and all("deferred" in task.states for task in started):
        return _("waits in the triggerer")
    if started and mode.mode != "deferred" and not any(task.pokes for task in started):
        return _("keeps its slot while it waits")
    return {
        "poke": _("sleeps in its slot"),
        "reschedule": _("gives the slot back between pokes"),
        "deferred": _("waits in the triggerer"),
    }[mode.mode]


def _card(mode: ModeResult, comparison: Comparison, height: float) -> list[object]:
    best = mode.mode == comparison.recommended
    badge = ""
    tone = ""
    if mode.run.stop_note and not mode.differences:
        badge = _("stopped early")
        tone = "dl-danger"
    elif mode.differences:
        badge = _("ends differently")
        tone = "dl-danger"
    elif best:
        badge = _("recommended")
        tone = "dl-good"
    return [
        *_frame(mode.mode, f"{ASSUMED_MARK} " * mode.estimated + mode.mode, height, best=best),
        bool(badge) and text(_COLUMN - _PAD, 18, badge, f"dl-fine dl-bold dl-end {tone}"),
        text(_PAD + 1, 38, _caption(mode), "dl-fine dl-muted"),
    ]


def _lanes(mode: ModeResult, rows: Sequence[_Row], plot: Plot, slots: Markup, bottom: float) -> list[object]:
    painter = Painter(plot, 150)
    y = 72.0
    for row in rows:
        tasks: list[TaskRun] = [task for task in mode.run.tasks if task.task_id in row.task_ids]
        if len(tasks) == 1:
            painter.single(tasks[0], y + row.height / 2, 12, labelled=False)
        elif len(tasks) > _MOST_ROWS:
            painter.shares(tasks, y + 4, row.height - 8, mode.run.duration)
        elif tasks:
            painter.stack(tasks, y + 4, (row.height - 8) / len(tasks))
        y += row.height
    outside = [plot.unit(one.at) for one in outside_events(mode.run)[:20]]
    flags = marks(outside, (bottom + 68) / 2, bottom - 68, "dl-flag dl-outside")
    return [
        plot.axis(59, bottom, most=3),
        plot.stretched(painter.paths, slots, flags),
        painter.pins,
        plot.playhead(70, bottom + 1),
    ]


def _cell(measure: _Measure, mode: ModeResult, modes: Sequence[ModeResult], top: float) -> Markup:
    value = measure.value(mode)
    known = [found for one in modes if (found := measure.value(one)) is not None]
    if value is None:
        return el("g", text(0, top + 14, "—", "dl-muted"), data_measure=measure.key)
    formatted = "≈ " * mode.estimated + measure.formatted(value, mode)
    length = max((_COLUMN - 2 * _PAD - 6) * value / (max(known) or 1), 2)
    return el(
        "g",
        text(
            0,
            top + 13,
            formatted,
            "dl-amount",
            aria_label=f"{mode.mode}, {measure.title}: {formatted}",
            role="img",
        ),
        el("rect", y=top + 24, width=length, height=6, rx=2, class_="dl-fill"),
        data_measure=measure.key,
    )
