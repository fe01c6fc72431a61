"""The transition table as a diagram, with a note for each state, arrow and cause."""

from collections.abc import Iterable
from functools import cache
from itertools import pairwise

from markupsafe import Markup

from deferlab import events
from deferlab.engine.transitions import FROM_ANY_STATE, TRANSITIONS, Transition
from deferlab.locales import _, language
from deferlab.messages import Message, printable
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.states import TaskInstanceState
from deferlab.views.base.assets import files_beside
from deferlab.views.base.causes import CAUSES, transition
from deferlab.views.base.picture import Picture
from deferlab.views.base.player import player
from deferlab.views.base.prose import prose
from deferlab.views.base.remarks import remarks
from deferlab.views.state_machine.meanings import MEANINGS
from deferlab.views.svg.graph_layout import Layout, lay_out
from deferlab.views.svg.graph_shapes import GRAPH_STYLE, NODE_HEIGHT, arrow_face, node_face, node_width
from deferlab.views.svg.markup import data, el, join, svg
from deferlab.views.svg.states import ASSUMED_MARK, actor_name, chip, state_class, state_label, state_name

ASSETS = (GRAPH_STYLE, *files_beside(__file__, "state_machine.css", "state_machine.js"))
Move = tuple[float, Transition]

_SPINE = ["none", "scheduled", "queued", "running", "success"]
_COLUMNS = [
    ["removed", "none", "upstream_failed"],
    ["restarting", "scheduled"],
    ["awaiting_input", "up_for_reschedule", "queued", "deferred", "up_for_retry"],
    ["running"],
    ["success", "failed", "skipped"],
]
_EVERYDAY = {
    *("dependencies_met", "slot_free", "picked_up", "returned", "skip_raised", "error_raised"),
    *("reschedule_raised", "defer_called", "wait_over", "trigger_ended"),
}
_FIRST_MOVES = 300
_LAST_MOVES = 100
_MOVES_IN_TEXT = 12


def _key(row: Transition) -> str:
    """The key of a row's arrow, or of its cause if that applies from any state."""
    if row.cause not in FROM_ANY_STATE:
        return f"{row.source}>{row.target}"
    # Several causes lead only to `skipped`, and their buttons would look the same.
    return "any>skipped" if row.target is TaskInstanceState.SKIPPED else f"any>{row.cause}"


_ROWS: dict[str, list[Transition]] = {}
for _row in TRANSITIONS:
    _ROWS.setdefault(_key(_row), []).append(_row)
_ARROWS = {key: rows for key, rows in _ROWS.items() if rows[0].cause not in FROM_ANY_STATE}


def draw_state_machine(run: Run | None = None, task: TaskRun | None = None) -> Picture:
    """The diagram alone or, given a run and one of its tasks, with that task's path and a player."""
    moves = _moves(task) if task else []
    kept = _kept(moves)
    title = _("The states of a task")
    if task:
        states = ["none", *(row.target for _at, row in moves)]
        shown = (
            states if len(states) <= _MOVES_IN_TEXT else [*states[: _MOVES_IN_TEXT - 4], "…", *states[-3:]]
        )
        title = printable(f"{f'{ASSUMED_MARK} ' * task.assumed}{task.name}: {' → '.join(shown)}")
    drawing = _diagram(title, task, {_key(row) for _at, row in moves})
    rows = list(dict.fromkeys(row for _at, row in kept))
    left_out = _("{count} repeated changes in the middle are left out.", count=len(moves) - len(kept))
    html = el(
        "div",
        task and player(len(kept), at=len(kept), steps=True),
        drawing,
        _pickers(),
        el("div", _notes(), map(_move_note, rows), class_="dl-notes", aria_live="polite"),
        len(kept) < len(moves) and el("p", left_out, class_="dl-muted dl-small"),
        data([[round(at, 3), _key(row), row.target, rows.index(row)] for at, row in kept]),
        data_view="state_machine",
        data_path=task and title,
    )
    return Picture(join([html, run and remarks(run, about=task)]), drawing, title, run)


def _moves(task: TaskRun) -> list[Move]:
    changes = pairwise(task.events_of(events.STATE))
    return [(now.at, transition(before.value, now.value, now.actor)) for before, now in changes]


def _kept(moves: list[Move]) -> list[Move]:
    """Both ends of a long path, and the first use of every arrow."""
    firsts = {row: index for index, (_at, row) in reversed(list(enumerate(moves)))}
    middle = range(_FIRST_MOVES, len(moves) - _LAST_MOVES)
    return [move for index, move in enumerate(moves) if index not in middle or firsts[move[1]] == index]


def _subtitle(state: str) -> str:
    return state_label(state) if state_name(state) != state else ""


@cache
def _layout(_language: str) -> Layout[str]:
    sizes = {str(state): (node_width(state, _subtitle(state)), NODE_HEIGHT) for state in TaskInstanceState}
    pairs = [(str(rows[0].source), str(rows[0].target)) for rows in _ARROWS.values()]
    return lay_out(sizes, pairs, columns=_COLUMNS, spine=_SPINE, gaps=(50, 16))


def _diagram(title: str, task: TaskRun | None, taken: set[str]) -> Markup:
    layout = _layout(language())
    visited = {span.state for span in task.spans} if task else set()
    arrows = (
        el(
            "g",
            el("path", d=arrow.curve, class_="dl-reach"),
            arrow_face(arrow),
            class_=_classes(
                "dl-arrow", rare=not any(row.cause in _EVERYDAY for row in rows), taken=key in taken
            ),
            data_pick=key,
            data_actors=" ".join(dict.fromkeys(row.actor for row in rows)),
            data_tip=key.replace(">", " → "),
        )
        for (key, rows), arrow in zip(_ARROWS.items(), layout.arrows.values(), strict=True)
    )
    nodes = (
        el(
            "g",
            node_face(box, state, state, _subtitle(state)),
            class_=_classes(
                f"dl-node {state_class(state)}",
                taken=state in visited,
                here=bool(task and task.state == state),
            ),
            data_pick=state,
            role="button",
            tabindex=0,
            aria_label=state_name(state),
        )
        for state, box in layout.boxes.items()
    )
    classes = _classes("dl-machine", replay=bool(task))
    return svg(layout.width, layout.height, title, arrows, nodes, role="group", class_=classes)


def _classes(always: str, **wanted: bool) -> str:
    return " ".join([always, *(f"dl-{name}" for name, on in wanted.items() if on)])


def _picker(key: str, *face: object) -> Markup:
    return el("button", face, type="button", class_="dl-button dl-pick", data_pick=key)


def _targets(rows: Iterable[Transition]) -> str:
    return " / ".join(dict.fromkeys(row.target for row in rows))


def _actors() -> list[str]:
    return list(dict.fromkeys(row.actor for row in TRANSITIONS))


def _pickers() -> Markup:
    anywhere = (
        _picker(key, "→ ", el("code", _targets(rows))) for key, rows in _ROWS.items() if key not in _ARROWS
    )
    actors = (_picker(f"by>{actor}", actor_name(actor)) for actor in _actors())
    return el(
        "div",
        el("span", el("span", _("Moves made by")), actors),
        el("span", el("span", _("From almost any state")), anywhere),
        class_="dl-pickers",
    )


def _reason(row: Transition) -> Markup:
    return el("p", el("b", actor_name(row.actor), class_="dl-who"), prose(CAUSES[row.cause]))


def _note(key: str, heading: object, *body: object) -> Markup:
    return el("div", el("header", heading), body, data_note=key, hidden=key != "hint")


def _ways(label: str, keys: Iterable[str]) -> Markup | None:
    buttons = [_picker(key, el("code", key.replace(">", " → "))) for key in keys]
    return el("div", el("span", label), buttons, class_="dl-pickers") if buttons else None


def _notes() -> Markup:
    hint = Message("Select a state or an arrow to read what it means. Faint arrows are the rarer moves.")
    notes = [_note("hint", None, el("p", prose(hint), class_="dl-muted"))]
    for state in TaskInstanceState:
        ways_out = _ways(_("Ways out"), (key for key, rows in _ARROWS.items() if rows[0].source is state))
        notes.append(_note(state, chip(state), el("p", prose(MEANINGS[state])), ways_out))
    for key, rows in _ROWS.items():
        source = chip(rows[0].source) if key in _ARROWS else _("From almost any state")
        heading = [source, " → ", map(chip, dict.fromkeys(row.target for row in rows))]
        notes.append(_note(key, heading, map(_reason, {row.cause: row for row in rows}.values())))
    for actor in _actors():
        keys = [key for key, rows in _ARROWS.items() if any(row.actor == actor for row in rows)]
        notes.append(_note(f"by>{actor}", el("b", actor_name(actor)), _ways("", keys)))
    return join(notes)


def _move_note(row: Transition) -> Markup:
    heading = el("header", el("b", class_="dl-clock"), chip(row.source), " → ", chip(row.target))
    return el("div", heading, _reason(row), el("p", prose(MEANINGS[row.target])), data_move=True, hidden=True)
