"""What the checker reports."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from deferlab.analysis.facts import listed
from deferlab.engine.settings import Unloaded
from deferlab.machine.usercode import Location
from deferlab.masking import Secrets
from deferlab.messages import Message

ERROR = "error"
WARNING = "warning"
LESSONS = (
    *("00-start", "01-operators", "02-task-states", "03-inside-execute", "04-backoff"),
    *("05-slots", "06-deferring", "07-triggers", "08-timeouts", "09-capstone"),
)


class Finding(NamedTuple):
    """One mistake at one line. An error is certain; a warning may be a false alarm."""

    rule: str
    severity: str
    location: Location | None
    problem: Message
    consequence: Message  # what would happen in production
    fix: Message
    lesson: str  # such as "07-triggers"
    tasks: tuple[str, ...] = ()

    @property
    def file(self) -> str | None:
        """The path, relative to the current folder if it is inside it; "<cell>" in a notebook."""
        if self.location is None or self.location.in_cell:
            return self.location and "<cell>"
        path = Path(self.location.file)
        return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)

    @property
    def line(self) -> int | None:
        """The line number, or None if the finding has no place in the source."""
        return self.location.line if self.location else None

    @property
    def message(self) -> str:
        """The problem and its consequence, in the current language."""
        return f"{self.problem} {self.consequence}"

    def to_dict(self) -> dict[str, Any]:
        """Its entry in the JSON of ``deferlab check``."""
        names = ("rule", "severity", "file", "line", "message", "lesson")
        return {name: getattr(self, name) for name in names} | {
            "fix": str(self.fix),
            "tasks": list(self.tasks),
        }


@dataclass(frozen=True)
class Rule:
    """A kind of mistake, with the text that all its findings share. docs/checker.md lists them."""

    name: str
    lesson: str  # the end of a name in LESSONS, such as "triggers"
    consequence: Message
    fix: Message

    def finding(self, certain: object, at: Location | None, problem: Message, *tasks: str) -> Finding:
        """An error if `certain` is true, or else a warning. `tasks` are the ids of those affected."""
        lesson = next(name for name in LESSONS if name.endswith(self.lesson))
        severity = ERROR if certain else WARNING
        return Finding(self.name, severity, at, problem, self.consequence, self.fix, lesson, tasks)

    def error(self, at: Location | None, problem: Message, *tasks: str) -> Finding:
        """A finding that is certain."""
        return self.finding(True, at, problem, *tasks)

    def warning(self, at: Location | None, problem: Message, *tasks: str) -> Finding:
        """A finding that may be a false alarm."""
        return self.finding(False, at, problem, *tasks)


class Unexercised(NamedTuple):
    """Something that the checker could not try."""

    message: Message
    by_limit: bool = False  # whether a limit stopped the code


Results = Iterator[Finding | Unexercised | Message]  # a bare message is a remark


@dataclass(frozen=True, repr=False)
class Findings:
    """A sequence of `Finding`, errors first. It is false when there is none."""

    findings: tuple[Finding, ...]
    unexercised: tuple[Message, ...]
    remarks: tuple[Message, ...]
    was_stopped: bool = False  # by a limit, so that finding nothing says little
    tried_nothing: bool = False  # of the code that waits, so that finding nothing says little
    ignored: int = 0  # how many findings the user chose not to see
    unloaded: tuple[Unloaded, ...] = ()  # the files that were left out

    @classmethod
    def of(cls, results: Iterable[Finding | Unexercised | Message]) -> "Findings":
        """One finding for each rule and line, however many tasks or experiments showed it."""
        given = list(results)
        same: dict[tuple[str, Location | None], list[Finding]] = {}
        for finding in (result for result in given if isinstance(result, Finding)):
            same.setdefault((finding.rule, finding.location), []).append(finding)
        merged = [
            min(group, key=lambda finding: finding.severity)._replace(
                tasks=tuple(dict.fromkeys(task for finding in group for task in finding.tasks))
            )
            for group in same.values()
        ]
        return cls(
            tuple(sorted(merged, key=lambda f: (f.severity, f.file or "", f.line or 0, f.rule))),
            _said_once(result.message for result in given if isinstance(result, Unexercised)),
            _said_once(result for result in given if isinstance(result, Message)),
            any(isinstance(result, Unexercised) and result.by_limit for result in given),
        )

    def without(self, secrets: Secrets) -> "Findings":
        """With the secrets hidden. Rules read the tasks and the source too, where no record hides them."""
        hide = secrets.hide
        findings = [each._replace(location=hide(each.location), problem=hide(each.problem)) for each in self]
        return replace(
            self, findings=tuple(findings), unexercised=hide(self.unexercised), remarks=hide(self.remarks)
        )

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __len__(self) -> int:
        return len(self.findings)

    def __getitem__(self, position: int) -> Finding:
        return self.findings[position]

    @property
    def errors(self) -> list[Finding]:
        """The findings that are certain. Any of these makes ``deferlab check`` exit with 1."""
        return [finding for finding in self if finding.severity == ERROR]

    @property
    def rules(self) -> set[str]:
        """The names of the rules that found something."""
        return {finding.rule for finding in self}

    def to_dict(self) -> dict[str, Any]:
        """What ``deferlab check --json`` prints."""
        return {
            "findings": [finding.to_dict() for finding in self],
            "unexercised": list(map(str, self.unexercised)),
            "remarks": list(map(str, self.remarks)),
            "ignored": self.ignored,
            "exercised": not self.tried_nothing,
            "unloaded": [each.to_dict() for each in self.unloaded],
        }

    def __repr__(self) -> str:
        from deferlab.views.reports.findings import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from deferlab.views.reports.findings import as_html

        return as_html(self)


def _said_once(messages: Iterable[Message]) -> tuple[Message, ...]:
    """Join the messages that differ only in the tasks that they begin with."""
    alike: dict[str, list[Message]] = {}
    for message in messages:
        alike.setdefault(str(_about(message, "")), []).append(message)
    return tuple(_about(group[0], listed(map(_subject, group))) for group in alike.values())


def _subject(message: Message) -> object:
    return message.values.get("tasks", message.values.get("task"))


def _about(message: Message, subject: str) -> Message:
    if not message.template.startswith(("{tasks}:", "{task}:")):
        return message
    key = "tasks" if "tasks" in message.values else "task"
    return Message(message.template, **message.values | {key: subject})
