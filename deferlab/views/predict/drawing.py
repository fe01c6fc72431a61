"""A question, its choices, and the timeline that stays hidden until one is picked."""

from string import ascii_uppercase
from typing import NamedTuple

from markupsafe import Markup

from deferlab.locales import _
from deferlab.messages import Message, printable
from deferlab.run import Run
from deferlab.views.base.assets import files_beside
from deferlab.views.base.picture import Picture
from deferlab.views.base.prose import plain, prose
from deferlab.views.base.timeline.drawing import ASSETS as TIMELINE_ASSETS
from deferlab.views.base.timeline.drawing import draw_timeline
from deferlab.views.svg.markup import el

ASSETS = (*TIMELINE_ASSETS, *files_beside(__file__, "predict.css", "predict.js"))


class Answer(NamedTuple):
    """One choice, and the explanation that picking it reveals."""

    label: str | Message
    is_right: bool
    explanation: Markup


def draw_prediction(question: str | Message, answers: list[Answer], run: Run, timeouts: bool) -> Picture:
    """The question as HTML and as text. It has no still picture, which would give the answer away."""
    lettered = list(zip(ascii_uppercase, answers, strict=False))
    choices = (
        el(
            "li",
            el("button", el("b", letter), el("span", prose(answer.label)), el("em"), type="button"),
            el("p", answer.explanation, hidden=True),
            data_right=answer.is_right,
        )
        for letter, answer in lettered
    )
    html = el(
        "div",
        el("header", el("small", _("Predict")), el("p", prose(question))),
        el("ol", choices, aria_live="polite"),
        el(
            "section",
            el("h6", _("What really happens")),
            draw_timeline(run, timeouts=timeouts).html,
            hidden=True,
        ),
        class_="dl-prediction",
        data_view="prediction",
        data_hit=_("Your prediction is right"),
        data_miss=_("Not this time"),
        data_truth=_("This is what happens"),
    )
    lines = [plain(question), *(f"  {letter}. {plain(answer.label)}" for letter, answer in lettered)]
    return Picture(html, None, printable("\n".join(lines)), run)
