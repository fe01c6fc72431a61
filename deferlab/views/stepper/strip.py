"""The stepper's small picture: one task's states, pokes and trigger events along the clock."""

from markupsafe import Markup

from deferlab import events
from deferlab.analysis.tracing.trace import Trace
from deferlab.durations import format_duration
from deferlab.locales import _
from deferlab.results.record import TaskRun
from deferlab.sdk.states import FINISHED, HOLDS_SLOT
from deferlab.views.svg.markup import WIDTH, el, join, text, text_width
from deferlab.views.svg.ruler import Ruler, poke_marks
from deferlab.views.svg.states import icon, state_class, state_name

HEIGHT = 68
_CAPTION = 8
_MARKS = 24
_BAR = 39
_AXIS = 49
_FARTHEST_TIMEOUT = 4  # times the task's own length; a later one is named but not drawn


def strip(trace: Trace) -> tuple[Markup, Ruler]:
    """The strip, and the ruler on which stepper.js places the playhead."""
    task = trace.task
    end = max(trace.run.duration if task.ended_at is None else task.ended_at, 1)
    deadline = next(reversed(task.events_of(events.DEADLINE)), None)
    due = deadline.at + deadline.value[1] if deadline else 0
    ruler = Ruler.between(14, WIDTH - 24, max(end, due if due <= _FARTHEST_TIMEOUT * end else 0))
    caption = "  ·  ".join(
        [_("pokes: {count}", count=len(task.pokes))] * bool(task.pokes)
        + [_("slot held: {time}", time=format_duration(task.slot_seconds))]
    )
    limit = (
        deadline
        and f"{deadline.value[0].replace('defer', 'defer timeout')} {format_duration(deadline.value[1])}"
    )
    parts = [
        ruler.draw(_AXIS, _MARKS - 7),
        text(ruler.left - 4, _CAPTION, caption, "dl-small dl-muted"),
        _bars(task, ruler),
        limit and _deadline(limit, due, ruler, text_width(caption, 12)),
        poke_marks(task, ruler, _MARKS),
        task.state in FINISHED and icon(task.state, ruler.x(task.ended_at or 0), _BAR),
    ]
    return join(parts), ruler


def _bars(task: TaskRun, ruler: Ruler) -> Markup:
    """A bar is thick while a slot is held. Spans that share a pixel are drawn once."""
    stretches: dict[str, dict[int, str]] = {}
    for state, start, end in task.spans:
        if end > start:
            half = 6 if state in HOLDS_SLOT else 2
            x = ruler.x(start)
            shape = f"M{x} {_BAR - half}H{max(ruler.x(end), round(x + 1, 1))}v{2 * half}H{x}z"
            stretches.setdefault(state, {})[int(x)] = shape
    return join(
        el(
            "path",
            d="".join(shapes.values()),
            class_=f"dl-fill {state_class(state)}",
            data_tip=state_name(state),
        )
        for state, shapes in sorted(stretches.items(), key=lambda item: item[0] in HOLDS_SLOT)
    )


def _deadline(label: str, due: float, ruler: Ruler, caption_width: float) -> Markup:
    if due > ruler.end:
        return text(WIDTH - 2, _CAPTION, f"{label} →", "dl-small dl-caution dl-end")
    x = ruler.x(due)
    label_end = max(x + 12, caption_width + text_width(label, 12) + 30)
    return join(
        [
            el("path", d=f"M{x} {_CAPTION + 8}V{_AXIS}", class_="dl-ceiling"),
            text(label_end, _CAPTION, label, "dl-small dl-caution dl-end"),
        ]
    )
