"""A course's folder, and its lessons' sources. The built-in course is one such folder."""

import os
import re
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import deferlab
from deferlab import locales
from deferlab.course.sections import Section, SourceError, items, read_original, read_sections, read_text
from deferlab.course.writing import write_whole
from deferlab.messages import DeferlabError, Message

_PACKAGE = Path(deferlab.__file__).parent
# Inside the package in a wheel; beside it in a checkout.
NOTEBOOKS = _PACKAGE / "notebooks" if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent / "notebooks"

_LESSON_NAME = re.compile(r"(?:\d\d|p\d)-[\w-]+")  # "p" marks a primer
_LANGUAGE = re.compile(r"[a-z]{2,3}([-_][A-Za-z]{2,4})?")
_SETTINGS = "source/course.toml"


@dataclass(frozen=True)
class LessonSource:
    """One folder of a course's ``source``: a lesson, or a page such as the index."""

    folder: Path

    @cached_property
    def course(self) -> "Course":
        """The course that it belongs to."""
        return Course(self.folder.parent.parent)

    @property
    def name(self) -> str:
        """Such as "03-inside-execute"."""
        return self.folder.name

    @property
    def is_lesson(self) -> bool:
        """False for a page."""
        return bool(_LESSON_NAME.fullmatch(self.name))

    @property
    def number(self) -> str:
        """Such as "03", or "p1" for a primer; for a page, its name."""
        return self.name[:2] if self.is_lesson else self.name

    @property
    def is_primer(self) -> bool:
        """Whether it is an optional lesson, which lies outside the course's order."""
        return self.is_lesson and self.number.startswith("p")

    def notebook_path(self, language: str) -> Path:
        """Where the built notebook in that language is kept."""
        return self.course.folder / language / f"{self.name}.ipynb"

    @cached_property
    def sections(self) -> list[Section]:
        """The sections of the original: the file in the course's own language, which holds the code.

        :raises SourceError: if there are none, one is malformed, or two have the same id.
        """
        path = self.folder / f"{self.course.language}.md"
        if not (sections := read_original(path)):
            raise SourceError(f"{path} is missing or empty")
        keys = [section.key for section in sections]
        if twice := {key for key in keys if keys.count(key) > 1}:
            raise SourceError(f"{path}: these ids occur twice: {sorted(twice)}")
        return sections

    @cached_property
    def answers(self) -> list[Section]:
        """Other right answers and typical mistakes, for the tests."""
        return read_original(self.folder / "answers.md")

    def names_of(self, kind: str) -> list[str]:
        """The names of its sections of one kind, such as "exercise", in order."""
        return [section.name for section in self.sections if section.kind == kind]

    @property
    def minutes(self) -> int | None:
        """The time that it says it takes."""
        return next(map(int, self.names_of("minutes")), None)

    @property
    def prerequisites(self) -> list[str] | None:
        """The numbers of the lessons that it builds on. None if it does not say."""
        stated = (f"{s.name} {s.detail}".split() for s in self.sections if s.kind == "needs")
        return next(([] if numbers == ["none"] else numbers for numbers in stated), None)

    def title(self, language: str) -> str:
        """Its first heading, in Markdown."""
        heading = re.search(r"^# (.+)", self.edition(language)[0].body, re.MULTILINE)
        return heading[1] if heading else self.name

    def edition(self, language: str) -> list[Section]:
        """The sections in that language. Any that has no translation stays as it is."""
        words = {section.key: section.body for section in self._translation(language)}
        return [section.with_words(words.get(section.key, section.words)) for section in self.sections]

    def translation_problems(self, language: str) -> list[str]:
        """Each section that is missing, stale or left over."""
        if language == self.course.language:
            return []
        given = {section.key: section for section in self._translation(language)}
        problems = []
        for original in (section for section in self.sections if section.words):
            wanted = f"<!-- {original.key} @{original.digest} -->\n{original.words}"
            found = given.pop(original.key, None)
            if found is None or not found.body:
                problems.append(f"missing:\n{wanted}")
            elif found.stamp != original.digest:
                problems.append(f"stale; bring it up to date with this original:\n{wanted}")
            elif original.is_translated_by_line and len(items(found.body)) != len(items(original.words)):
                problems.append(f"give one line for each of these:\n{wanted}")
            elif original.kind == "check" and _fields(found.body) != _fields(original.words):
                problems.append(f"keep each line's names in braces:\n{wanted}")
        problems += [f"left over: <!-- {key} -->" for key in given]
        return [f"{self.name}/{language}.md: {problem}" for problem in problems]

    def stamp(self, language: str) -> None:
        """Record in each translated section that has no stamp that it is made from today's original."""
        path = self.folder / f"{language}.md"
        text = stamped = read_text(path)
        for section in self.sections:
            stamped = stamped.replace(f"<!-- {section.key} -->", f"<!-- {section.key} @{section.digest} -->")
        if language != self.course.language and stamped != text:
            path.write_text(stamped, encoding="utf-8", newline="\n")

    def _translation(self, language: str) -> list[Section]:
        return [] if language == self.course.language else read_sections(self.folder / f"{language}.md")


def _fields(words: str) -> list[set[str]]:
    return [set(re.findall(r"\{\w+", phrase)) for phrase in items(words)]


@dataclass(frozen=True)
class Course:
    """A folder that holds ``source/``, and a folder of built notebooks for each language."""

    folder: Path

    @staticmethod
    def at(folder: str | os.PathLike[str] | None) -> "Course":
        """The course in that folder; with None, the built-in one.

        :raises DeferlabError: if the folder holds no course.
        """
        if folder is None:
            return BUILT_IN
        course = Course(Path(folder).expanduser().resolve())
        if not (course.folder / _SETTINGS).is_file():
            raise DeferlabError(
                Message("{path} is not a course: it has no {file}.", path=course.folder, file=_SETTINGS)
            )
        return course

    @cached_property
    def _settings(self) -> dict[str, str]:
        path = self.folder / _SETTINGS
        try:
            settings = {"language": "en"} | tomllib.loads(read_text(path))
        except tomllib.TOMLDecodeError as error:
            raise SourceError(f"{path}: {error}") from None
        forms = {"name": re.compile(r"\w[\w-]*"), "language": _LANGUAGE}
        if settings.keys() != forms.keys() or not all(
            isinstance(settings[key], str) and form.fullmatch(settings[key]) for key, form in forms.items()
        ):
            raise SourceError(f'{path} must hold two lines, such as name = "my-course" and language = "de"')
        return settings

    @property
    def name(self) -> str:
        """What its notebooks are stamped with, so that they are never graded as another course's."""
        return self._settings["name"]

    @property
    def language(self) -> str:
        """The language that it is written in."""
        return self._settings["language"]

    @cached_property
    def languages(self) -> list[str]:
        """Its own language, then those that its index is translated into."""
        found = {path.stem for path in self.index.folder.glob("*.md") if _LANGUAGE.fullmatch(path.stem)}
        return [self.language, *sorted(found - {self.language})]

    def edition_for(self, code: str) -> str:
        """Which of its languages a code such as "ja" or "ja_JP.UTF-8" asks for.

        :raises DeferlabError: if it has no such edition.
        """
        for language in (code, locales.edition_for(code)):
            if language and language in self.languages:
                return language
        raise locales.no_edition(code, self.languages)

    @property
    def is_built_in(self) -> bool:
        """Whether it comes with deferlab, so that its notebooks need no copy of its source."""
        return self.folder.resolve() == NOTEBOOKS.resolve()

    @property
    def index(self) -> LessonSource:
        """The page that lists the lessons."""
        return LessonSource(self.folder / "source" / "index")

    def sources(self) -> list[LessonSource]:
        """Every lesson and page, in the order of their names."""
        folders = {path.parent for path in self.folder.glob("source/[!.]*/*.md")}
        return [LessonSource(folder) for folder in sorted(folders)]

    def lessons(self) -> list[LessonSource]:
        """Every lesson in numerical order, then the primers."""
        return [source for source in self.sources() if source.is_lesson]

    def lesson_named(self, name: str) -> LessonSource:
        """Find a lesson or a page by its number, as in "03", or by its whole name.

        :raises DeferlabError: if there is none.
        """
        for source in self.sources():
            if name in (source.number, source.name):
                return source
        raise DeferlabError(Message("There is no lesson {name!r}.", name=name))

    def outline(self) -> list[str]:
        """The lessons' names, in the order in which the index links to them."""
        text = "\n".join(section.body for section in self.index.sections)
        return list(dict.fromkeys(re.findall(rf"\]\(({_LESSON_NAME.pattern})\.ipynb\)", text)))

    def notebooks(self, language: str) -> list[Path]:
        """The built notebooks of one edition.

        :raises DeferlabError: if it has not been built.
        """
        if not (found := sorted(self.folder.glob(f"{language}/*.ipynb"))):
            raise DeferlabError(
                Message("There are no notebooks in {path}. Run deferlab build.", path=self.folder / language)
            )
        return found

    def source_files(self) -> list[Path]:
        """What its notebooks read as they run. A copy of the course needs each at the same relative path."""
        if self.is_built_in:
            return []
        written = (s.folder / f"{language}.md" for s in self.sources() for language in self.languages)
        return [self.folder / _SETTINGS, *filter(Path.is_file, written)]

    def copy_source(self, folder: Path) -> None:
        """Put `source_files` in a folder, for the notebooks in its subfolders."""
        for path in self.source_files():
            copy = folder / path.relative_to(self.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            write_whole(copy, path.read_bytes())


BUILT_IN = Course(NOTEBOOKS)
lessons = BUILT_IN.lessons
lesson_named = BUILT_IN.lesson_named
