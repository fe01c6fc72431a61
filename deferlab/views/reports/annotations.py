"""What the checker found, as the workflow commands that GitHub Actions shows beside the code."""

import os

from deferlab.analysis.checker.findings import Finding, Findings
from deferlab.messages import printable
from deferlab.views.reports import findings as report

_IN_A_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_A_PROPERTY = _IN_A_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def as_annotations(findings: Findings) -> str:
    """A line for each finding and section, then the totals. The user's text is only ever inside a command."""
    notices = [
        _command("notice", "\n".join(map(str, items)), title=title.rstrip(":："))
        for title, items in report.sections(findings)
    ]
    return "\n".join([*map(_annotation, findings), *notices, report.summary(findings)])


def _annotation(finding: Finding) -> str:
    place: dict[str, object] = {}
    if finding.location:
        # GitHub counts paths from the checkout, whichever folder the step runs in.
        file = os.path.relpath(finding.location.file, os.environ.get("GITHUB_WORKSPACE") or ".")
        place = {"file": file.replace(os.sep, "/"), "line": finding.line}
    text = "\n".join([report.title(finding), *report.sentences(finding)])
    return _command(finding.severity, text, **place, title=f"deferlab ({finding.rule})")


def _command(name: str, message: str, **properties: object) -> str:
    listed = ",".join(f"{key}={str(value).translate(_IN_A_PROPERTY)}" for key, value in properties.items())
    return printable(f"::{name} {listed}::{message.translate(_IN_A_MESSAGE)}")
