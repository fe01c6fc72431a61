"""What the name of a file or folder says about whose it is."""

import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from deferlab.course.grader.unpacking import ARCHIVE, OTHER_ARCHIVE, Entry
from deferlab.course.source import Course

_PLATFORMS = [
    # Moodle, as a folder or as the start of a file's name.
    re.compile(r"(?P<person>.+?)_(?P<id>\d+)_assignsubmission_[a-z]+_?(?P<file>.*)"),
    # Canvas. The second number is the file's own, so it is no year or date.
    re.compile(
        r"(?P<person>[^_ ]*)_(LATE_|late_)?(?P<id>\d{3,})_"
        r"((?!20\d\d([01]\d[0-3]\d)?_)(?P<serial>\d{3,})_|(?=(text|link)\.html))(?P<file>.+)"
    ),
    # Blackboard.
    re.compile(r".+?_(?P<person>(?P<id>[^_]+))_attempt_\d{4}(?:-\d\d){5}_?(?P<file>.*)"),
]
_COPY = re.compile(
    r"\b(copy of|copia de) | ?\(\d+\)"
    r"|[ _-]+(copy|copia|コピー|복사본) ?\d*(?=$|[.(]| (?!of |de ))|のコピー ?\d*|의 사본",
    re.IGNORECASE,
)
_EXTENSION = re.compile(r"(\.new-\w+)?\.ipynb(\.[a-z]+)*", re.IGNORECASE)
# Words with which one learner sorts their own work. None is likely to be a person's name.
_FILLER = re.compile(
    r"(?<![^\W_])"
    r"((lesson|week|version|v|part|attempt|try|untitled|homework|hw|exercise|notebook|lección|leccion|semana"
    r"|día|tarea|ejercicio|レッスン|課題|演習|레슨|과제)s?[ _-]?\d*|day[ _-]?\d+|\d+(日目|일차|주차)"
    r"|deferlab|course|final|old|new|backup|draft|solved|fixed|answers?|solutions?|scratch|my|mine)"
    r"(?![^\W_])",
    re.IGNORECASE,
)
_CLASS = re.compile(
    r"class(?!e)|submissions|hand(ed)?.?in|export|downloads|clase|entregas|提出|제출|\d{8}T\d{6}Z",
    re.IGNORECASE,
)


class Account(NamedTuple):
    """A learner as a course platform names them, and the name that they gave their file."""

    person: str
    id: str
    file: str
    is_certain: bool  # a person might type a name that looks like one of Canvas's


def accounts(entries: list[Entry]) -> list[Account | None]:
    """Whose each entry of a folder is, if a course platform named it."""
    matches = [next(filter(None, (p.fullmatch(entry.name) for p in _PLATFORMS)), None) for entry in entries]
    serials = [match and match.groupdict().get("serial") for match in matches]
    # Two names such as "cs_101_002_ana" share a number that Canvas would never repeat.
    repeated = {serial for serial, uses in Counter(serials).items() if serial and uses > 1}
    return [
        Account(match["person"] or match["id"], match["id"], match["file"], is_certain=not serial)
        if match and serial not in repeated
        else None
        for match, serial in zip(matches, serials, strict=True)
    ]


def copy_mark(entry: Entry) -> str:
    """What a browser or a file manager added because the name was taken, such as " (1)" or " - Copy"."""
    return "".join(match[0] for match in _COPY.finditer(_stem(entry)))


def label(entry: Entry) -> str:
    """The name, less its extension, its lesson and its `copy_mark`. That often leaves a person."""
    name = _COPY.sub("", _stem(entry)).removeprefix("deferlab-")
    name = _lesson_names(entry.course).sub(" ", name).strip()
    return "" if entry.lessons == {name} else name


def words(entry: Entry, outer: frozenset[str] = frozenset()) -> frozenset[str]:
    """The words of its name that may be a person's, other than the `outer` ones of the folders around it."""
    found = frozenset(re.findall(r"[^\W_]+", _FILLER.sub(" ", label(entry)).casefold())) - outer
    return frozenset() if found == entry.lessons or is_edition(entry) else found


def is_anonymous(entry: Entry) -> bool:
    """Whether it is named after its lesson alone, as "08-timeouts (1)" and "08-timeouts-final" are."""
    # Safari and the Finder number a copy with no brackets.
    return not label(entry) or (names_lesson(entry) and words(entry) <= set("123456789"))


def is_edition(entry: Entry) -> bool:
    """Whether it is named as a language's folder in a learner's copy of the course is."""
    return entry.children is not None and entry.name in entry.course.languages


def suggests_class(entry: Entry) -> bool:
    """Whether it is named as a collection of hand-ins often is. Google Drive adds the time."""
    return bool(_CLASS.search(entry.name))


def names_lesson(entry: Entry) -> bool:
    """Whether a lesson's name is part of its name."""
    return bool(_lesson_names(entry.course).search(entry.name))


@cache
def _lesson_names(course: Course) -> re.Pattern[str]:
    names = "|".join(source.name.replace("-", "[-_ ]") for source in course.lessons())
    return re.compile(rf"[ _-]*({names})[ _-]*", re.IGNORECASE)  # Colab writes "_" for "-"


def _stem(entry: Entry) -> str:
    for extension in (ARCHIVE, OTHER_ARCHIVE, _EXTENSION):
        if extension.search(entry.name):
            return _EXTENSION.sub("", extension.sub("", entry.name))
    return entry.name if entry.children is not None else entry.name.rsplit(".", 1)[0]
