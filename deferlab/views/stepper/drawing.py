"""The stepper's page. Every listing and step is made here; stepper.js only picks among them."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import lru_cache

from markupsafe import Markup
from pygments.lexers import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String

from deferlab.analysis.tracing.listings import Listing
from deferlab.analysis.tracing.trace import Line, Trace
from deferlab.engine.transitions import SCHEDULER, TRIGGERER, WORKER
from deferlab.locales import _
from deferlab.messages import printable
from deferlab.sdk.states import HOLDS_SLOT
from deferlab.views.base.assets import files_beside
from deferlab.views.base.picture import Picture
from deferlab.views.base.plain_text import facts
from deferlab.views.base.player import button, player
from deferlab.views.base.prose import split_code
from deferlab.views.base.remarks import remarks
from deferlab.views.stepper.steps import Recording, Step, steps_of
from deferlab.views.stepper.strip import HEIGHT, strip
from deferlab.views.svg.markup import WIDTH, data, el, join, scrollable, shorten, svg, text
from deferlab.views.svg.ruler import RULER_STYLE
from deferlab.views.svg.states import ASSUMED_MARK, actor_name, chip

ASSETS = (RULER_STYLE, *files_beside(__file__, "stepper.css", "stepper.js"))
_TOKEN_CLASSES = (
    (Keyword, "dl-keyword"),
    (Operator.Word, "dl-keyword"),
    (String, "dl-literal"),
    (Number, "dl-literal"),
    (Comment, "dl-muted"),
    (Name.Function, "dl-bold"),
)
_STILL_LINES = 26
_STILL_LINE_HEIGHT = 17


def draw_stepper(trace: Trace) -> Picture:
    """The strip, the source and the side pane, with the data of every step."""
    task = trace.task
    recorded = steps_of(trace)
    steps = recorded.steps
    listings = list(dict.fromkeys(line.listing for step in steps for line in _stack(step.line)))
    shown = [replace(each, lines=task.history.secrets.hide(each.lines)) for each in listings]
    name = f"{ASSUMED_MARK} " * task.assumed + task.name
    summary = printable(f"{name}: {', '.join([task.state, *facts(task)])}")
    drawing, ruler = strip(trace)
    pokes = any(step.is_poke for step in steps)
    jump_targets = [index for index, step in enumerate(steps) if (step.is_poke if pokes else step.is_wait)]
    script = _script(recorded, listings) | {
        "beats": jump_targets,
        "ruler": [ruler.left, ruler.right, ruler.end],
    }
    playhead = el("path", d="M0 17V49M-3 50h6l-3-4z", class_="dl-head")
    html = el(
        "div",
        scrollable(svg(WIDTH, HEIGHT, summary, drawing, playhead, class_="dl-wide dl-strip")),
        player(
            len(steps) - 1,
            button("beat", _("Next poke") if pokes else _("Next wait")),
            at=next((index for index, step in enumerate(steps) if step.line), 0),
            steps=True,
        ),
        el("p", class_="dl-says", aria_live="polite"),
        el("div", _code_pane(shown), _side_pane(name, steps), class_="dl-panes"),
        data(script),
        data_view="stepper",
        data_task=task.task_id,
    )
    return Picture(
        join([html, remarks(trace.run, about=task)]), _still(summary, drawing, shown), summary, trace.run
    )


def _stack(line: Line | None) -> Iterator[Line]:
    """Outermost first."""
    if line:
        yield from _stack(line.caller)
        yield line


def _script(recorded: Recording, listings: list[Listing]) -> dict[str, object]:
    """Steps repeat one another, so they point into one list of shared parts."""
    shared: dict[Hashable, int] = {}
    numbers = {listing: number for number, listing in enumerate(listings)}

    def share(part: Hashable) -> int:
        return shared.setdefault(part, len(shared))

    def row(step: Step) -> list[object]:
        stack = [
            (numbers[each.listing], each.statement.first, each.statement.last) for each in _stack(step.line)
        ]
        variables = step.line.variables.items() if step.line else ()
        return [
            round(step.at, 3),
            round(step.line.seconds, 3) if step.line else 0,
            share((step.actor, step.state, step.try_number, step.operators, step.tone)),
            share(tuple(stack)),
            share(tuple(split_code(step.says))),
            [share(variable) for variable in variables],
            step.log_size,
        ]

    return {"steps": [row(step) for step in recorded.steps], "shared": list(shared), "log": recorded.log}


def _code_pane(listings: list[Listing]) -> Markup:
    processes = (
        el("span", actor_name(actor), el("small"), class_="dl-process", data_actor=actor)
        for actor in (SCHEDULER, WORKER, TRIGGERER)
    )
    operator = _("operator #{number}", number="{number}")
    nothing = el("p", _("This task runs no Python code of its own."), class_="dl-muted")
    return el(
        "div",
        el("div", processes, class_="dl-processes", data_operator=operator),
        el(
            "div",
            not listings and nothing,
            class_="dl-code",
            tabindex=0,
            role="region",
            aria_label=_("Source code"),
        ),
        el("template", map(_listing, listings)),
        class_="dl-source",
    )


def _listing(listing: Listing) -> Markup:
    first = listing.location.line
    origin = _("your code") if listing.is_users else _("Airflow, as deferlab models it")
    rows = (
        el("div", tokens, class_="dl-row", data_line=number)
        for number, tokens in enumerate(_highlighted(listing.lines, "span"), first)
    )
    heading = el("header", el("b", listing.name), el("span", origin), title=str(listing.location))
    return el("section", heading, rows, class_="dl-listing dl-yours" if listing.is_users else "dl-listing")


@lru_cache(maxsize=128)
def _highlighted(lines: tuple[str, ...], tag: str) -> list[Markup]:
    rows: list[list[object]] = [[]]
    for kind, piece in PythonLexer(stripnl=False).get_tokens("\n".join(lines)):
        style = next((name for family, name in _TOKEN_CLASSES if kind in family), None)
        for index, part in enumerate(piece.split("\n")):
            if index:
                rows.append([])
            rows[-1].append(el(tag, part, class_=style) if style and part else part)
    return [join(row) for row in rows[: len(lines)]]


def _side_pane(name: str, steps: list[Step]) -> Markup:
    states = dict.fromkeys(step.state for step in steps)
    slots = (
        el(
            "span",
            _("held") if state in HOLDS_SLOT else _("free"),
            data_state=state,
            data_held=state in HOLDS_SLOT,
        )
        for state in states
    )
    rows = [
        (_("Task"), el("code", name), "dl-task"),
        (_("Virtual clock"), [el("b"), el("span")], "dl-time"),
        (_("State"), map(chip, states), "dl-state"),
        (_("Worker slot"), slots, "dl-slot"),
    ]
    return el(
        "div",
        el(
            "dl",
            ([el("dt", label), el("dd", value, class_=kind)] for label, value, kind in rows),
            class_="dl-facts",
        ),
        el("h6", _("Variables")),
        el("dl", class_="dl-variables"),
        el("h6", _("Log"), el("span", class_="dl-try", data_text=_("try {number}", number="{number}"))),
        el("div", class_="dl-logged", tabindex=0, role="region", aria_label=_("Log")),
        class_="dl-side",
    )


def _still(summary: str, drawing: Markup, listings: list[Listing]) -> Markup:
    rows = _highlighted(listings[0].lines, "tspan")[:_STILL_LINES] if listings else []
    top = HEIGHT + 52
    height = top + _STILL_LINE_HEIGHT * len(rows)
    return svg(
        WIDTH,
        height,
        summary,
        text(10, 10, shorten(summary, WIDTH - 20), "dl-bold"),
        el("g", drawing, transform="translate(0 26)"),
        bool(rows) and el("rect", y=top - 16, width=WIDTH, height=height - top + 16, rx=8, class_="dl-panel"),
        (
            text(14, top + _STILL_LINE_HEIGHT * index, row, "dl-mono dl-small", style="white-space:pre")
            for index, row in enumerate(rows)
        ),
    )
