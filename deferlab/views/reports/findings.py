"""What the checker found, as text and as HTML."""

from markupsafe import Markup

from deferlab.analysis.checker.findings import ERROR, Finding, Findings
from deferlab.analysis.facts import listed
from deferlab.locales import _
from deferlab.messages import Message, printable
from deferlab.views.reports import card
from deferlab.views.svg.markup import el

_LONGEST_SOURCE = 200


def _title(finding: Finding) -> str:
    severity = _("error") if finding.severity == ERROR else _("warning")
    tasks = f" ({listed(finding.tasks)})" if finding.tasks else ""
    return f"{finding.file or '?'}:{finding.line or '?'}: {severity} [{finding.rule}]{tasks}"


def _source(finding: Finding) -> str:
    return finding.location.source[:_LONGEST_SOURCE] if finding.location else ""


def _sentences(finding: Finding) -> list[str]:
    return [
        str(finding.problem),
        _("In production: {text}", text=finding.consequence),
        _("Fix: {text}", text=finding.fix),
        _("Lesson: {lesson}", lesson=finding.lesson),
    ]


def _sections(findings: Findings) -> list[tuple[str, tuple[Message, ...]]]:
    sections = [(_("Not exercised:"), findings.unexercised), (_("Remarks:"), findings.remarks)]
    return [(title, items) for title, items in sections if items]


def _summary(findings: Findings) -> str:
    if not findings and findings.was_stopped:
        return _("The check is incomplete: a limit stopped some of the code. Nothing was found in the rest.")
    if not findings:
        return _("No waiting mistakes were found.")
    errors = len(findings.errors)
    return _("Errors: {errors}. Warnings: {warnings}.", errors=errors, warnings=len(findings) - errors)


def as_text(findings: Findings) -> str:
    """A paragraph for each finding, then what was not exercised, the remarks and the totals."""
    paragraphs = [
        "\n  ".join(
            [_title(finding), *([f"| {line}"] if (line := _source(finding)) else []), *_sentences(finding)]
        )
        for finding in findings
    ]
    paragraphs += ["\n  - ".join([title, *map(str, items)]) for title, items in _sections(findings)]
    return printable("\n\n".join([*paragraphs, _summary(findings)]))


def as_html(findings: Findings) -> str:
    """The same as `as_text`, as a card with the totals first."""
    return card.card(
        "findings",
        card.aside(card.NEUTRAL if findings else card.GOOD, el("strong", _summary(findings))),
        map(_html_finding, findings),
        [card.aside(card.NEUTRAL, title, card.bullets(items)) for title, items in _sections(findings)],
    )


def _html_finding(finding: Finding) -> Markup:
    return card.aside(
        card.ERROR if finding.severity == ERROR else card.WARNING,
        el("strong", _title(finding)),
        card.source_line(_source(finding)),
        [el("div", sentence) for sentence in _sentences(finding)],
    )
