"""What `why` found, as text and as HTML."""

from deferlab.analysis.why.explanation import Explanation
from deferlab.messages import printable
from deferlab.views.reports import card
from deferlab.views.svg.markup import el

_LONGEST = 2000  # characters of a reason, which may quote the user's exception
_COLOURS = {"success": card.GOOD, "failed": card.ERROR, "upstream_failed": card.WARNING}


def _lines(explanation: Explanation) -> list[str]:
    return [str(reason.message)[:_LONGEST] for reason in explanation.reasons]


def as_text(explanation: Explanation) -> str:
    """The headline, then a line for each reason."""
    return printable("\n  - ".join([str(explanation.headline), *_lines(explanation)]))


def as_html(explanation: Explanation) -> str:
    """The same as `as_text`, as a card in the colour of the task's state."""
    colour = _COLOURS.get(explanation.state, card.NEUTRAL)
    headline = el("strong", str(explanation.headline))
    return card.card("why", card.aside(colour, headline, card.bullets(_lines(explanation))))
