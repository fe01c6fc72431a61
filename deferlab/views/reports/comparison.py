"""The three modes side by side, as text and as HTML."""

from markupsafe import Markup
from rich.cells import cell_len

from deferlab.analysis.comparison.result import Comparison, ModeResult, hours
from deferlab.analysis.facts import listed
from deferlab.durations import format_duration
from deferlab.locales import _
from deferlab.messages import printable
from deferlab.views.reports import card
from deferlab.views.svg.markup import el

_MOST_CHANGES = 10


def _table(comparison: Comparison) -> list[list[str]]:
    """The header, then a row for each mode."""
    header = [_("Mode"), _("Slot-hours"), _("Launches"), _("Lateness"), _("Finish time"), _("Outcome")]
    rows = [_row(result, result.mode == comparison.recommended) for result in comparison]
    return [header, *rows, *([mode, "-", "-", "-", "-", _("not run")] for mode in comparison.not_run)]


def _row(result: ModeResult, recommended: bool) -> list[str]:
    lateness = (
        "-"
        if result.lateness is None
        else "<= " * result.lateness_is_bound + format_duration(result.lateness)
    )
    marks = {
        _("stopped early"): bool(result.run.stop_note),
        _("estimate"): result.estimated,
        _("differs"): bool(result.differences),
        _("recommended"): recommended,
    }
    return [
        result.mode,
        hours(result.slot_hours),
        f"{result.launches}",
        lateness,
        "-" if result.finished_at is None else format_duration(result.finished_at),
        ", ".join([result.run.state, *(mark for mark, applies in marks.items() if applies)]),
    ]


def _warnings(comparison: Comparison) -> list[tuple[str, list[str]]]:
    return [
        (_("In {mode} mode the outcome differs:", mode=result.mode), list(map(str, result.differences)))
        for result in comparison
        if result.differences
    ]


def _changes(comparison: Comparison) -> list[tuple[str, str]]:
    changes = [
        (f"{at or '?'} ({listed(task_ids)}): {message}", at.source if at else "")
        for at, task_ids, message in comparison.changes[:_MOST_CHANGES]
    ]
    if rest := comparison.changes[_MOST_CHANGES:]:
        changes.append((_("Further changes: {count}. --json lists them all.", count=len(rest)), ""))
    return changes


def _key() -> str:
    return _(
        "Slot-hours and launches are those of the waiting tasks. Lateness is the longest time from a"
        " condition"
        " coming true to its task's success."
    )


def as_text(comparison: Comparison) -> str:
    """The table, then any differences in outcome, the advice and the remarks."""
    rows = _table(comparison)
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for mode, *figures, outcome in rows:
        cells = [
            " " * (width - cell_len(cell)) + cell for cell, width in zip(figures, widths[1:], strict=False)
        ]
        lines.append("  ".join([mode + " " * (widths[0] - cell_len(mode)), *cells, outcome]))
    paragraphs = ["\n".join(lines), _key()]
    paragraphs += ["\n  - ".join([title, *items]) for title, items in _warnings(comparison)]
    changes = [f"  {change}\n      {source}".rstrip() for change, source in _changes(comparison)]
    paragraphs.append("\n".join([str(comparison.advice), *changes]))
    paragraphs.append("\n".join(f"! {remark}" for remark in comparison.remarks))
    return printable("\n\n".join(paragraphs).rstrip())


def as_html(comparison: Comparison) -> str:
    """The same as `as_text`, as a card for a notebook."""
    header, *rows = _table(comparison)
    head = el("thead", _html_row("th", header, bold=True))
    body = el("tbody", [_html_row("td", row, bold=row[0] == comparison.recommended) for row in rows])
    changes = [el("div", change, card.source_line(line)) for change, line in _changes(comparison)]
    colour = card.GOOD if comparison.recommended else card.NEUTRAL
    return card.card(
        "comparison",
        el(
            "table",
            head,
            body,
            style="border-collapse:collapse;margin:0;font:inherit;color:inherit;table-layout:auto",
        ),
        el("p", _key(), style="opacity:.75;font-size:.9em;margin:.4em 0"),
        [card.aside(card.WARNING, title, card.bullets(items)) for title, items in _warnings(comparison)],
        card.aside(colour, el("strong", str(comparison.advice)), changes),
        card.bullets(comparison.remarks),
    )


def _html_row(tag: str, row: list[str], *, bold: bool) -> Markup:
    sides = ["left", *["right"] * (len(row) - 2), "left"]
    style = f"padding:.3em .8em;border-bottom:{card.RULE};text-align:"
    cells = [el(tag, cell, style=style + side) for cell, side in zip(row, sides, strict=True)]
    return el("tr", cells, style="font-weight:bold" if bold else None)
