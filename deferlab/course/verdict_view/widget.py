"""A verdict, and under it the hints and the solution, hidden until they are asked for."""

from collections.abc import Callable, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

from deferlab.course import feedback
from deferlab.course.judging import Verdict
from deferlab.locales import _, language, speaking
from deferlab.views.base.assets import files_beside
from deferlab.views.base.live import View
from deferlab.views.base.picture import Picture
from deferlab.views.svg.markup import el, join, xml_safe

_ASSETS = files_beside(__file__, "verdict.css", "verdict.js")


class VerdictView(View):
    """`shown` hints are open at first. `on_hint` is told when the learner opens another."""

    def __init__(
        self, verdict: Verdict, hints: Sequence[str], solution: str, shown: int, on_hint: Callable[[], object]
    ) -> None:
        box = Markup(feedback.as_html(verdict))
        html = join([box, _help([] if verdict.status == "passed" else hints, solution, shown)])
        picture = Picture(html, None, feedback.as_text(verdict))
        # The script opens a hint by itself, so the picture stays the same, and works with no kernel.
        super().__init__(lambda _values: picture, assets=_ASSETS, on_action=lambda _action: on_hint())
        self._box = box
        self._verdict_language = language()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """What a saved notebook keeps holds neither the hints nor the solution."""
        with speaking(self._verdict_language):
            note = el("p", el("small", _("Run the cell to get the buttons for hints and the solution.")))
        return super()._repr_mimebundle_(**options) | {"text/html": xml_safe(join([self._box, note]))}


def _help(hints: Sequence[str], solution: str, shown: int) -> Markup:
    markdown = MarkdownIt("js-default")  # it has tables, and leaves HTML as text
    labels = [feedback.hint_label(number, len(hints)) for number in range(1, len(hints) + 1)]
    opened = (
        el("div", el("b", label), Markup(markdown.render(hint)), class_="dl-help-hint", hidden=index >= shown)
        for index, (label, hint) in enumerate(zip(labels, hints, strict=True))
    )
    code = Markup(highlight(solution, PythonLexer(), HtmlFormatter(nowrap=True)))
    return el(
        "div",
        el("div", opened, aria_live="polite"),
        el(
            "p",
            el("button", type="button", class_="dl-button", data_help="hint"),
            el("button", _("Show the solution"), type="button", class_="dl-button", data_help="solution"),
        ),
        el("section", el("p", feedback.solution_remark()), el("pre", code), hidden=True),
        class_="dl-help",
        data_view="help",
    )
