"""Put a verdict into words, as text and as HTML."""

import re
from html import escape

from deferlab.course.judging import Verdict
from deferlab.locales import _
from deferlab.run import Run

_COLOURS = {"passed": "#2e9e44", "wrong": "#e7000b", "untouched": "#8a8a93", "missing": "#d08700"}
MARKS = {"passed": "✓", "wrong": "✗", "untouched": "○", "missing": "·"}


def _headline(verdict: Verdict) -> str:
    if verdict.status == "passed":
        return _("Correct!")
    if verdict.cell_failed:
        return _("The exercise's cell stopped with an error, so nothing was checked.")
    if verdict.status == "wrong":
        return _("Not yet.")
    if verdict.status == "missing":
        return _(
            "`{name}` is not defined. Run the exercise's cell first, and keep that name.", name=verdict.absent
        )
    if verdict.absent:
        return _("Not started. Define `{name}` in the cell above, and run both cells.", name=verdict.absent)
    return _("Not started. Edit the cell above and run it, then run this check again.")


def details(verdict: Verdict) -> list[tuple[str, str]]:
    """Labelled lines. An untouched exercise gives nothing away, except the fault that is to be repaired."""
    miss = verdict.miss
    if miss is None:
        situations = dict.fromkeys(trial.situation for trial in verdict.trials)
        return [(_("Tried"), situation) for situation in situations]
    if _hides_details(verdict):
        return []
    return [
        *([(_("Situation"), miss.trial.situation)] if miss.trial else []),
        (_("What happened"), miss.happened),
        (_("What was wanted"), miss.wanted),
        *([(_("Likely cause"), miss.cause)] if verdict.status == "wrong" and miss.cause else []),
    ]


def evidence(verdict: Verdict) -> Run | None:
    """The run to draw under the verdict, or None if there is none or it would give the answer away."""
    if verdict.miss is None:
        return verdict.trials[0].run if verdict.trials else None
    return verdict.miss.trial.run if verdict.miss.trial and not _hides_details(verdict) else None


def _hides_details(verdict: Verdict) -> bool:
    return verdict.status == "untouched" and verdict.exercise.kind != "repair"


def hint_label(number: int, count: int) -> str:
    """The heading of a hint."""
    return _("Hint {number} of {count}", number=number, count=count)


def solution_remark() -> str:
    """What stands above a solution."""
    return _("One right answer; any code that behaves alike passes too.")


def as_text(verdict: Verdict) -> str:
    """The verdict for a terminal or a test: a mark, a headline and labelled lines."""
    lines = [f"{label}: {text}" for label, text in details(verdict)]
    return "\n".join([f"{MARKS[verdict.status]} {_headline(verdict)}", *lines])


def as_html(verdict: Verdict) -> str:
    """The verdict as a coloured box. Text between backticks becomes code."""
    lines = "".join(
        f"<div><b>{escape(label)}:</b> {_marked_up(text)}</div>" for label, text in details(verdict)
    )
    colour = _COLOURS[verdict.status]
    return (
        f'<div class="deferlab-verdict" data-status="{verdict.status}" role="status"'
        f' style="border-left:4px solid {colour};background:{colour}14;padding:.5em .8em;line-height:1.7">'
        f"<b>{MARKS[verdict.status]} {_marked_up(_headline(verdict))}</b>{lines}</div>"
    )


def _marked_up(text: str) -> str:
    # JupyterLab would typeset what stands between two dollar signs.
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text).replace("$", "<span>$</span>"))
