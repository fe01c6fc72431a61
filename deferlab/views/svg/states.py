"""How states and actors look and what they are called. The colours are in base/theme.css."""

from collections.abc import Iterable

from markupsafe import Markup

from deferlab.messages import Message
from deferlab.sdk.states import TaskInstanceState
from deferlab.views.svg.markup import decoration, el, number

ASSUMED_MARK = "≈"
# Scripts get a state as this number, which packs smaller than its name.
CODES: dict[str, int] = {state: code for code, state in enumerate(TaskInstanceState)}
_RING = "M6 1.5a4.5 4.5 0 1 0 .01 0"
# Each state's label, and an outline in a 12 by 12 box that tells it apart without colour.
_STATES = {
    "none": (Message("No Status"), "M3.5 6h5"),
    "scheduled": (Message("Scheduled"), f"{_RING}M6 3.5V6l2 1.2"),
    "queued": (Message("Queued"), "M2.5 3h7M2.5 6h7M2.5 9h7"),
    "running": (Message("Running"), "M3.5 2.3v7.4L9.7 6z"),
    "up_for_reschedule": (Message("Up For Reschedule"), "M3 2h6L3 10h6z"),
    "up_for_retry": (Message("Up For Retry"), "M9.6 7.4A3.8 3.8 0 1 1 9 3.6M9.5 1.5v2.6H6.9"),
    "deferred": (Message("Deferred"), "M4.2 2.5v7M7.8 2.5v7"),
    "awaiting_input": (Message("Awaiting Input"), "M3.8 4.2A2.2 2.2 0 1 1 6 6.4v.8M6 9.8v.1"),
    "restarting": (Message("Restarting"), "M6 1.8v4M3.5 3.5a3.8 3.8 0 1 0 5 0"),
    "success": (Message("Success"), "M2.5 6.3l2.4 2.5 4.6-5.4"),
    "failed": (Message("Failed"), "M3 3l6 6M9 3l-6 6"),
    "skipped": (Message("Skipped"), "M2.5 3l3 3-3 3M6.5 3l3 3-3 3"),
    "upstream_failed": (Message("Upstream Failed"), "M6 2.2v4.6M6 9.7v.1"),
    "removed": (Message("Removed"), f"{_RING}M3 9l6-6"),
}
_ACTORS = {
    "scheduler": Message("Scheduler"),
    "worker": Message("Worker"),
    "triggerer": Message("Triggerer"),
    "user": Message("User"),
    "world": Message("Outside world"),
}


def state_label(state: str) -> str:
    """As Airflow's UI words it. Show it only beside the identifier."""
    return str(_STATES[state][0])


def state_name(state: str) -> str:
    """The identifier, with its label where that says something more."""
    label = state_label(state)
    return str(state) if label.lower() == state.replace("_", " ") else f"{state} ({label})"


def actor_name(actor: str) -> str:
    """An event's actor, such as the scheduler, in the current language."""
    return str(_ACTORS.get(actor, actor))


def state_class(state: str) -> str:
    """The CSS class that sets ``--dl-state`` to the state's colour."""
    return f"dl-{state}"


def icon_path(state: str) -> str:
    """SVG path data for the state's sign, in a 12 by 12 box."""
    return _STATES[state][1]


def icon(state: str, x: float, y: float, size: float = 16) -> Markup:
    """SVG: the state's sign on a disc of its colour, centred on the point."""
    return el(
        "g",
        el("circle", cx=6, cy=6, r=8),
        el("path", d=icon_path(state)),
        class_=f"dl-icon {state_class(state)}",
        transform=f"translate({number(x)} {number(y)})scale({number(size / 16, 2)})translate(-6 -6)",
    )


def chip(state: str) -> Markup:
    """HTML: sign, identifier and label."""
    sign = decoration(16, 16, icon(state, 8, 8))
    label = state_name(state) != state and el("span", state_label(state))
    return el(
        "span", sign, el("code", state), label, class_=f"dl-chip {state_class(state)}", data_state=state
    )


def legend(states: Iterable[str], *more: object) -> Markup:
    """HTML: a chip for each of these states, in Airflow's order, and then `more`."""
    shown = set(states)
    return el("div", (chip(state) for state in TaskInstanceState if state in shown), more, class_="dl-legend")
