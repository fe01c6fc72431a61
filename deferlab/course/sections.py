"""The format of a lesson's files: Markdown, cut into sections by lines such as ``<!-- code: first -->``."""

import hashlib
import re
from dataclasses import dataclass, replace
from pathlib import Path

from deferlab.course import codetext
from deferlab.messages import DeferlabError

_MARKER = re.compile(
    r"^<!-- (?:(?P<kind>\w+): )?(?P<name>[\w-]+)(?: (?P<detail>[^@\n].*?))?(?: @(?P<stamp>\w+))? -->[ \t]*$",
    re.MULTILINE,
)
_FENCE = re.compile(r"```python\n(?:(.*)\n)?```", re.DOTALL)
_PROSE = ("prose", "hint")
_SHOWN_CODE = ("code", "exercise", "solution")
_HIDDEN_CODE = ("predict", "check")  # the learner reads its marked strings, but not its comments
_TEST_CODE = ("fact", "right", "wrong")
_MARKER_ONLY = ("minutes", "needs", "download", "progress")


class SourceError(DeferlabError):
    """A mistake in a lesson's source. Only authors meet it."""


@dataclass(frozen=True)
class Section:
    """What follows one ``<!-- kind: name detail @stamp -->`` line. Code is held without its fence."""

    kind: str
    name: str
    detail: str
    stamp: str
    body: str

    @property
    def key(self) -> str:
        """Its id within the lesson, by which a translation is matched to it."""
        label = self.name if self.kind == "prose" else f"{self.kind}: {self.name}"
        return f"{label} {self.detail}" if self.kind == "hint" else label

    @property
    def is_translated_by_line(self) -> bool:
        """Whether it is code, whose translation is a list of phrases."""
        return self.kind in (*_SHOWN_CODE, *_HIDDEN_CODE)

    @property
    def words(self) -> str:
        """What a translator works from; empty if there is nothing to translate."""
        if self.is_translated_by_line:
            phrases = codetext.phrases(self.body, comments=self.kind in _SHOWN_CODE)
            return "\n".join(f"- {text}" for text in phrases)
        return self.body if self.kind in _PROSE else ""

    @property
    def digest(self) -> str:
        """A hash of `words`. A translation stores it, which shows when the original has changed."""
        return hashlib.sha256(self.words.encode()).hexdigest()[:8]

    def with_words(self, words: str) -> "Section":
        """A copy with these words in place of its own: all the prose, or the phrases in the code."""
        if not self.is_translated_by_line:
            return replace(self, body=words or self.body)
        comments = self.kind in _SHOWN_CODE
        return replace(self, body=codetext.reworded(self.body, items(words), comments=comments))


def items(words: str) -> list[str]:
    """The phrases of a list that has one on each line."""
    return [line.removeprefix("- ") for line in words.splitlines() if line]


def read_text(path: Path) -> str:
    """A source file's text, or nothing if there is no such file.

    :raises SourceError: if it is not UTF-8.
    """
    try:
        return path.read_text(encoding="utf-8-sig") if path.exists() else ""
    except UnicodeDecodeError:
        raise SourceError(f"{path}: save this file as UTF-8") from None


def read_sections(path: Path) -> list[Section]:
    """The sections of a file, as they are written."""
    text = read_text(path)
    markers = list(_MARKER.finditer(text))
    first, *ends = *(marker.start() for marker in markers), len(text)
    if text[:first].strip():
        raise SourceError(f"{path}: the file must begin with a marker, such as <!-- intro -->")
    return [
        Section(
            m["kind"] or "prose", m["name"], m["detail"] or "", m["stamp"] or "", text[m.end() : end].strip()
        )
        for m, end in zip(markers, ends, strict=True)
    ]


def read_original(path: Path) -> list[Section]:
    """The sections of a file that holds code, each checked against its kind.

    :raises SourceError: if one is malformed.
    """
    return [_checked(section, f"{path}: <!-- {section.key} -->") for section in read_sections(path)]


def _checked(section: Section, place: str) -> Section:
    if section.kind in (*_SHOWN_CODE, *_HIDDEN_CODE, *_TEST_CODE):
        if not (fenced := _FENCE.fullmatch(section.body)):
            raise SourceError(f"{place} must hold one ```python block and no more")
        section = replace(section, body=fenced[1] or "")
        if section.is_translated_by_line and (problem := codetext.unreadable(section.body)):
            raise SourceError(f"{place} {problem}")
    elif section.kind in _MARKER_ONLY:
        if section.body:
            raise SourceError(f"{place} holds no text; put a marker before what follows it")
        if section.kind == "minutes" and not section.name.isdecimal():
            raise SourceError(f"{place} takes a whole number")
    elif section.kind not in _PROSE:
        raise SourceError(f"{place}: there is no kind of section called {section.kind!r}")
    return section
