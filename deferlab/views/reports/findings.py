"""What the checker found, as text and as HTML."""

from collections import Counter
from collections.abc import Iterator

from markupsafe import Markup

from deferlab.analysis.checker.findings import ERROR, Finding, Findings
from deferlab.analysis.facts import listed
from deferlab.analysis.merged_notes import left_out
from deferlab.locales import _
from deferlab.messages import Message, printable
from deferlab.views.reports import card
from deferlab.views.svg.markup import el

_LONGEST_SOURCE = 200
_LONGEST_NAMES = 120
_MOST_ALIKE = 8
_EXAMPLES = 3  # that are shown when there are more


def title(finding: Finding) -> str:
    """Its place, severity, rule and tasks."""
    severity = _("error") if finding.severity == ERROR else _("warning")
    names = listed(finding.tasks)
    if len(names) > _LONGEST_NAMES and finding.tasks[1:]:  # ids in nested groups
        names = f"{finding.tasks[0]} … (+{len(finding.tasks) - 1})"
    tasks = f" ({names})" if names else ""
    return f"{finding.file or '?'}:{finding.line or '?'}: {severity} [{finding.rule}]{tasks}"


def _source(finding: Finding) -> str:
    return finding.location.source[:_LONGEST_SOURCE] if finding.location else ""


def sentences(finding: Finding) -> list[str]:
    """The fault, its effect, the fix and the lesson."""
    return [
        str(finding.problem),
        _("In production: {text}", text=finding.consequence),
        _("Fix: {text}", text=finding.fix),
        _("Lesson: {lesson}", lesson=finding.lesson),
    ]


def _shown(findings: Findings) -> Iterator[tuple[Finding, list[str]]]:
    """Each finding with its sentences. Of many that are alike, the first few stand for the rest."""
    alike: dict[object, list[Finding]] = {}
    for finding in findings:
        alike.setdefault(_kind(finding), []).append(finding)
    seen: Counter[object] = Counter()
    for finding in findings:
        group = alike[_kind(finding)]
        seen[_kind(finding)] += 1
        if len(group) <= _MOST_ALIKE or seen[_kind(finding)] < _EXAMPLES:
            yield finding, sentences(finding)
        elif seen[_kind(finding)] == _EXAMPLES:
            rest = group[_EXAMPLES:]
            more = _(
                "{count} more like this: {places}. --json lists them all.",
                count=len(rest),
                places=listed(f"{each.file or '?'}:{each.line or '?'}" for each in rest),
            )
            yield finding, [*sentences(finding), more]


def _kind(finding: Finding) -> object:
    return finding.rule, finding.severity, finding.problem.template


def sections(findings: Findings) -> list[tuple[str, tuple[Message, ...]]]:
    """What is said besides the findings, by heading."""
    parts = [
        (_("Not exercised:"), findings.unexercised),
        (_("Remarks:"), findings.remarks),
        (_("Not loaded:"), tuple(left_out(findings.unloaded))),
    ]
    return [(heading, items) for heading, items in parts if items]


def summary(findings: Findings) -> str:
    """The report's last line."""
    ignored = [_("Ignored: {count}.", count=findings.ignored)] if findings.ignored else []
    unloaded = [_("Files not loaded: {count}.", count=len(findings.unloaded))] if findings.unloaded else []
    return " ".join([_verdict(findings), *ignored, *unloaded])


def _verdict(findings: Findings) -> str:
    if not findings and findings.was_stopped:
        return _("The check is incomplete: a limit stopped some of the code. Nothing was found in the rest.")
    if not findings and findings.tried_nothing:
        return _(
            "Nothing was found by reading, but none of your waiting code could be run. That proves little."
        )
    if not findings:
        return _("No waiting mistakes were found.")
    errors = len(findings.errors)
    return _("Errors: {errors}. Warnings: {warnings}.", errors=errors, warnings=len(findings) - errors)


def as_text(findings: Findings) -> str:
    """A paragraph for each finding, then what was not exercised, the remarks and the totals."""
    paragraphs = [
        "\n  ".join([title(finding), *([f"| {line}"] if (line := _source(finding)) else []), *lines])
        for finding, lines in _shown(findings)
    ]
    paragraphs += ["\n  - ".join([heading, *map(str, items)]) for heading, items in sections(findings)]
    return printable("\n\n".join([*paragraphs, summary(findings)]))


def as_html(findings: Findings) -> str:
    """The same as `as_text`, as a card with the totals first."""
    return card.card(
        "findings",
        card.aside(
            card.NEUTRAL if findings or findings.tried_nothing else card.GOOD, el("strong", summary(findings))
        ),
        [_html_finding(finding, lines) for finding, lines in _shown(findings)],
        [card.aside(card.NEUTRAL, heading, card.bullets(items)) for heading, items in sections(findings)],
    )


def _html_finding(finding: Finding, lines: list[str]) -> Markup:
    return card.aside(
        card.ERROR if finding.severity == ERROR else card.WARNING,
        el("strong", title(finding)),
        card.source_line(_source(finding)),
        [el("div", sentence) for sentence in lines],
    )
