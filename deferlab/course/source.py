"""Read a lesson's source: ``en.md`` with the code and the English, and one Markdown file a translation."""

import hashlib
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import deferlab
from deferlab.course import codetext
from deferlab.messages import DeferlabError, Message

_PACKAGE = Path(deferlab.__file__).parent
# Inside the package in a wheel; beside it in a checkout.
NOTEBOOKS = _PACKAGE / "notebooks" if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent / "notebooks"

_MARKER = re.compile(
    r"^<!-- (?:(?P<kind>\w+): )?(?P<name>[\w-]+)(?: (?P<detail>[^@\n].*?))?(?: @(?P<stamp>\w+))? -->$",
    re.MULTILINE,
)
_FENCE = re.compile(r"```python\n(.*)\n```", re.DOTALL)
_PROSE = ("prose", "hint")
_SHOWN_CODE = ("code", "exercise", "solution")
_TEST_CODE = ("fact", "right", "wrong")


class SourceError(Exception):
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
    def words(self) -> str:
        """What a translator works from; empty if there is nothing to translate."""
        if self.kind in _SHOWN_CODE:
            return "\n".join(f"- {text}" for text in codetext.phrases(self.body))
        return self.body if self.kind in _PROSE else ""

    @property
    def digest(self) -> str:
        """A hash of `words`. A translation stores it, which shows when the English has changed."""
        return hashlib.sha256(self.words.encode()).hexdigest()[:8]

    def with_words(self, words: str) -> "Section":
        """A copy with these words in place of its own: all the prose, or the phrases in the code."""
        if self.kind not in _SHOWN_CODE:
            return replace(self, body=words or self.body)
        return replace(self, body=codetext.reworded(self.body, _items(words)))


def _items(words: str) -> list[str]:
    return [line.removeprefix("- ") for line in words.splitlines() if line]


def _read(path: Path) -> list[Section]:
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    markers = list(_MARKER.finditer(text))
    ends = [*(marker.start() for marker in markers), len(text)][1:]
    return [
        Section(
            m["kind"] or "prose", m["name"], m["detail"] or "", m["stamp"] or "", text[m.end() : end].strip()
        )
        for m, end in zip(markers, ends, strict=True)
    ]


def _read_master(path: Path) -> list[Section]:
    sections = []
    for section in _read(path):
        if section.kind in (*_SHOWN_CODE, *_TEST_CODE):
            if not (fenced := _FENCE.fullmatch(section.body)):
                raise SourceError(f"{path}: <!-- {section.key} --> must hold one ```python block and no more")
            section = replace(section, body=fenced[1])
        elif section.kind not in _PROSE:
            raise SourceError(f"{path}: there is no kind of section called {section.kind!r}")
        sections.append(section)
    return sections


@dataclass(frozen=True)
class LessonSource:
    """One folder of notebooks/source."""

    folder: Path

    @property
    def name(self) -> str:
        """Such as "03-inside-execute"."""
        return self.folder.name

    @property
    def number(self) -> str:
        """Such as "03"; for the index, "index"."""
        return self.name.partition("-")[0]

    def notebook_path(self, language: str) -> Path:
        """Where the built notebook in that language is kept."""
        return self.folder.parent.parent / language / f"{self.name}.ipynb"

    @cached_property
    def sections(self) -> list[Section]:
        """The sections of ``en.md``.

        :raises SourceError: if one is malformed, or two have the same id.
        """
        sections = _read_master(self.folder / "en.md")
        keys = [section.key for section in sections]
        if twice := {key for key in keys if keys.count(key) > 1}:
            raise SourceError(f"{self.name}/en.md: these ids occur twice: {sorted(twice)}")
        return sections

    @cached_property
    def answers(self) -> list[Section]:
        """Other right answers and typical mistakes, for the tests."""
        return _read_master(self.folder / "answers.md")

    def edition(self, language: str) -> list[Section]:
        """The sections in that language. Any that has no translation stays in English."""
        words = {} if language == "en" else {s.key: s.body for s in self._translation(language)}
        return [section.with_words(words.get(section.key, section.words)) for section in self.sections]

    def translation_problems(self, language: str) -> list[str]:
        """Each section that is missing, stale or left over."""
        if language == "en":
            return []
        given = {section.key: section for section in self._translation(language)}
        problems = []
        for english in (section for section in self.sections if section.words):
            marker = f"<!-- {english.key} @{english.digest} -->"
            found = given.pop(english.key, None)
            if found is None or not found.body:
                problems.append(f"missing:\n{marker}\n{english.words}")
            elif found.stamp != english.digest:
                problems.append(f"stale; bring it up to date with this English:\n{marker}\n{english.words}")
            elif english.kind in _SHOWN_CODE and len(_items(found.body)) != len(_items(english.words)):
                problems.append(f"give one line for each of these:\n{marker}\n{english.words}")
        problems += [f"left over: <!-- {key} -->" for key in given]
        return [f"{self.name}/{language}.md: {problem}" for problem in problems]

    def stamp(self, language: str) -> None:
        """Record in each translated section that has no stamp that it is made from today's English."""
        path = self.folder / f"{language}.md"
        if language != "en" and path.exists():
            text = path.read_text(encoding="utf-8")
            for english in self.sections:
                text = text.replace(f"<!-- {english.key} -->", f"<!-- {english.key} @{english.digest} -->")
            path.write_text(text, encoding="utf-8", newline="\n")

    def _translation(self, language: str) -> list[Section]:
        return _read(self.folder / f"{language}.md")


INDEX = LessonSource(NOTEBOOKS / "source" / "index")


def lessons() -> list[LessonSource]:
    """Every lesson in numerical order, without the index."""
    return [LessonSource(path.parent) for path in sorted(NOTEBOOKS.glob("source/[0-9][0-9]-*/en.md"))]


def lesson_named(name: str) -> LessonSource:
    """Find a lesson by its number, as in "03", or by its whole name.

    :raises DeferlabError: if there is none.
    """
    for source in (*lessons(), INDEX):
        if name in (source.number, source.name):
            return source
    raise DeferlabError(Message("There is no lesson {name!r}.", name=name))


def outline() -> list[str]:
    """The lessons' names, in the order in which the index links to them."""
    text = "\n".join(section.body for section in INDEX.sections)
    return list(dict.fromkeys(re.findall(r"\]\((\d\d-[\w-]+)\.ipynb\)", text)))
