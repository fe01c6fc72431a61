"""The playhead's controls. player.js makes them work, with no kernel."""

import json
from collections.abc import Iterable

from markupsafe import Markup

from deferlab import events
from deferlab.durations import unit_templates
from deferlab.locales import _
from deferlab.looks import LOOK
from deferlab.run import Run
from deferlab.views.svg.markup import decoration, el, number

_MOST_STOPS = 2000
_NO_STOP_AT = frozenset({events.LOG, events.CALL, LOOK})
_SIGNS = {
    "start": "M3 3h2v10H3zM13 3v10L6 8z",
    "back": "M10.5 2.5l1.4 1.4L7.8 8l4.1 4.1-1.4 1.4L5 8z",
    "play": "M4.5 2.5v11l9-5.5z",
    "forward": "M5.5 2.5L4.1 3.9 8.2 8l-4.1 4.1 1.4 1.4L11 8z",
}


def button(action: str, label: str, sign: str | None = None, **attributes: object) -> Markup:
    """With `sign`, a path in a 16 by 16 box, the label becomes the button's accessible name."""
    if sign:
        attributes |= {"aria_label": label, "title": label}
    face = decoration(16, 16, el("path", d=sign)) if sign else label
    return el("button", face, type="button", class_="dl-button", data_action=action, **attributes)


def player(
    end: float, *extras: object, stops: Iterable[float] = (), at: float = 0, steps: bool = False
) -> Markup:
    """Play, step and scrub from 0 to `end` seconds, starting `at`. The step buttons go between `stops`.

    With `steps`, the position is a whole number that counts steps. `extras` follow the buttons.
    """
    times = sorted({number(stop, 3) for stop in stops}, key=float)
    return el(
        "div",
        button("start", _("To the start"), _SIGNS["start"]),
        button("back", _("Step back"), _SIGNS["back"]),
        button("play", _("Play"), _SIGNS["play"], data_play=_("Play"), data_pause=_("Pause")),
        button("forward", _("Step forward"), _SIGNS["forward"]),
        extras,
        el(
            "input",
            type="range",
            min=0,
            max=end,
            step=1 if steps else "any",
            aria_label=_("Step") if steps else _("Virtual time"),
        ),
        el("span", class_="dl-clock"),
        class_="dl-player",
        role="group",
        aria_label=_("Playback"),
        data_units=json.dumps(unit_templates(), ensure_ascii=False),
        data_end=end,
        data_at=at,
        data_steps=steps,
        data_stops=" ".join(times[:: len(times) // _MOST_STOPS + 1]),
    )


def event_times(run: Run) -> set[float]:
    """The times at which the step buttons stop."""
    return {event.at for event in run.events if event.kind not in _NO_STOP_AT}
