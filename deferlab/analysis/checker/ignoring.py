"""The findings that the user has chosen not to see: by rule, by file, or by a comment in the source."""

import ast
import difflib
import linecache
import re
import tokenize
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import NamedTuple

from deferlab.analysis.checker.findings import Finding, Findings, Rule
from deferlab.analysis.source import tree_of
from deferlab.machine.usercode import Location
from deferlab.messages import DeferlabError, Message

BAD_IGNORE = Rule(
    "bad-ignore",
    "start",
    Message("The comment does not silence what it was meant to."),
    Message("Write # deferlab: ignore[rule], with the name that the finding has in brackets."),
)

_MARK = re.compile(r"#\s*deferlab:\s*ignore(.*)")
_NAMES = re.compile(r"\s*\[([^\]]*)\].*")
_EVERY_RULE = re.compile(r"\s*(#.*)?")


class _Comment(NamedTuple):
    line: int
    covers: range  # of lines
    rules: list[str] | None  # None stands for all


class Ignored:
    """What to leave out of a check.

    :param known: the name of every rule.
    :param rules: those to leave out everywhere. One item may hold several, with commas between them.
    :param per_file: those to leave out in the files that match a pattern, which counts from `folder`.
    :raises DeferlabError: if a name is that of no rule.
    """

    def __init__(
        self,
        known: Collection[str],
        rules: Iterable[str] = (),
        per_file: Mapping[str, list[str]] | None = None,
        folder: Path = Path(),
    ) -> None:
        self._known = known
        self._rules = _split([rules] if isinstance(rules, str) else rules)
        self._per_file = {pattern: _split(names) for pattern, names in (per_file or {}).items()}
        self._folder = folder.absolute()
        for names in (self._rules, *self._per_file.values()):
            for name in names:
                if name not in known:
                    raise DeferlabError(self._no_such_rule(name))

    def _no_such_rule(self, name: str) -> Message:
        if close := difflib.get_close_matches(name, self._known, n=1):
            return Message("There is no rule {name!r}. Did you mean {rule}?", name=name, rule=close[0])
        known = ", ".join(sorted(self._known))
        return Message("There is no rule {name!r}. The rules are: {known}.", name=name, known=known)

    def applied_to(self, findings: Findings, files: Iterable[str]) -> Findings:
        """The findings that are left, and one for each comment in `files` that names no rule."""
        with_findings = (finding.location.file for finding in findings if finding.location)
        comments = {file: list(_comments(file)) for file in dict.fromkeys([*files, *with_findings])}
        wrong = [
            BAD_IGNORE.error(Location(file, comment.line), self._no_such_rule(name))
            for file, found in comments.items()
            for comment in found
            for name in comment.rules or ()
            if name not in self._known
        ]
        everything = Findings.of([*findings, *wrong])
        kept = tuple(finding for finding in everything if not self._hides(finding, comments))
        return replace(findings, findings=kept, ignored=len(everything) - len(kept))

    def _hides(self, finding: Finding, comments: Mapping[str, list[_Comment]]) -> bool:
        if finding.rule in self._rules or finding.location is None:
            return finding.rule in self._rules
        file, line = finding.location
        return any(
            finding.rule in rules and self._matches(Path(file), pattern)
            for pattern, rules in self._per_file.items()
        ) or any(
            line in comment.covers and (comment.rules is None or finding.rule in comment.rules)
            for comment in comments[file]
        )

    def _matches(self, file: Path, pattern: str) -> bool:
        """By the file's name, by its path, or by that of a folder above it."""
        path = file.relative_to(self._folder) if file.is_relative_to(self._folder) else file
        names = (file.name, *(part.as_posix() for part in (path, *path.parents)))
        return any(fnmatchcase(name, Path(pattern).as_posix()) for name in names)


def _split(items: Iterable[str]) -> list[str]:
    return [name.strip() for item in items for name in item.split(",") if name.strip()]


def _comments(file: str) -> Iterator[_Comment]:
    lines = linecache.getlines(file)
    if not any(map(_MARK.search, lines)):
        return
    with suppress(SyntaxError, tokenize.TokenError):  # a cell with magics
        for token in tokenize.generate_tokens(partial(next, iter(lines), "")):
            if token.type == tokenize.COMMENT and (mark := _MARK.search(token.string)):
                line = token.start[0]
                names = _NAMES.fullmatch(mark[1])
                rules = _split([names[1] if names else mark[1]]) or [""]
                covers = _covered(file, line, is_alone=token.line.lstrip().startswith("#"))
                yield _Comment(line, covers, None if _EVERY_RULE.fullmatch(mark[1]) else rules)


def _covered(file: str, line: int, *, is_alone: bool) -> range:
    """The statement that the comment is in or, if it has a line to itself, the next. Never a block's body."""
    spans = []
    for node in ast.walk(tree_of(file)):
        if isinstance(node, ast.stmt | ast.ExceptHandler):
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            body = getattr(node, "body", None)
            last = max(node.lineno, body[0].lineno - 1) if body else node.end_lineno or first
            while last > first and linecache.getline(file, last).strip()[:1] in ("", "#"):
                last -= 1
            spans.append(range(first, last + 1))
    around = [span for span in spans if line in span]
    following = sorted((span for span in spans if is_alone and span.start > line), key=lambda s: s.start)
    return next(iter([*around, *following]), range(line, line + 1))
