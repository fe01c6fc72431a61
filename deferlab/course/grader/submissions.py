"""Decide whose each handed-in notebook is.

In doubt, work is kept apart. An instructor can add two rows up, but cannot see that one row is two people.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from deferlab.course.grader import SPREADSHEET, naming
from deferlab.course.grader.unpacking import Entry, read_tree
from deferlab.course.source import BUILT_IN, Course
from deferlab.course.stamp import Notebook
from deferlab.messages import DeferlabError, Message

_DOCUMENT = re.compile(r"\.(pdf|html?|docx?|odt|rtf|pages|gdoc|url|webloc|eml)$", re.IGNORECASE)

_Names = tuple[frozenset[str], ...]  # the words that may be a person's, in each step of a path


@dataclass(frozen=True)
class Submission:
    """One notebook, or else the `problem` that kept a file from being one."""

    learner: str  # empty for a file that is no hand-in
    file: str
    problem: Message | None = None
    notebook: Notebook | None = None
    lesson: str = ""
    modules: dict[str, bytes] = field(default_factory=dict)  # the Python files beside it
    is_loose: bool = False  # so those files may be anyone's


@dataclass
class _Row:
    """What one learner handed in."""

    name: str
    distinction: str  # tells it from another row of that name
    entries: list[Entry] = field(default_factory=list)
    shared: dict[str, bytes] | None = None  # for loose notebooks, the Python files among them
    doubt: Message | None = None


def submissions(path: Path, course: Course = BUILT_IN) -> list[Submission]:
    """Everything in a folder or archive of a class's work, each with the name of its learner."""
    root = read_tree(path.resolve(), course)
    if root.problem:
        raise DeferlabError(Message("{path} cannot be opened.", path=path))
    root.children = [entry for entry in root.children or () if entry.name != SPREADSHEET]
    rows = list(_rows(root, "", is_class=path.is_file() and naming.suggests_class(root), is_root=True))
    uses = Counter(row.name for row in rows)
    taken = {""}
    found: list[Submission] = []
    for row in rows:
        if row.name:
            if uses[row.name] > 1:
                row.name = f"{row.name} ({row.distinction})"
            while row.name in taken:
                row.name += "′"
            taken.add(row.name)
        found += _submissions_of(row)
    return found


def _rows(group: Entry, prefix: str, *, is_class: bool, is_root: bool = False) -> Iterator[_Row]:
    """A row for each learner in a folder of several. Their names start with `prefix`."""
    entries = group.children or []
    hand_ins = [entry for entry in entries if _is_hand_in(entry)]
    is_alone = len(hand_ins) == 1
    own = _own_copy(entries, is_root) if is_root or not is_class else []
    if own:
        yield _Row(prefix.rstrip("/") or naming.label(group) or group.name, group.name, own)
    modules = _modules(entries)
    rows: dict[tuple[str, ...], _Row] = {}
    for entry, account in zip(entries, naming.accounts(entries), strict=True):
        if any(entry is one for one in own):
            continue
        holds_class = naming.suggests_class(entry) or (is_class and is_alone)
        holds_several = _holds_several(entry, holds_class)
        if account and (account.is_certain or not holds_several):
            row = rows.setdefault((account.person, account.id), _Row(account.person, account.id))
            # Canvas numbers a file that is handed in again.
            row.entries.append(replace(entry, name=re.sub(r"-\d+\.py$", ".py", account.file) or entry.name))
        elif holds_several:
            inner = "" if is_alone else f"{naming.label(entry) or entry.name}{naming.copy_mark(entry)}/"
            yield from _rows(entry, prefix + inner, is_class=holds_class)
        elif _is_hand_in(entry):
            name, doubt = _learner(entry, hand_ins)
            rows.setdefault((name,), _Row(prefix + name, entry.name, [], modules, doubt)).entries.append(
                entry
            )
        elif not entry.notebook:  # the course's index is nobody's work
            yield _Row("", "", [replace(entry, name=prefix + entry.name)])
    yield from rows.values()


def _is_hand_in(entry: Entry) -> bool:
    """Whether it is, or was meant to be, somebody's work."""
    return entry.children is not None or bool(entry.lesson or entry.problem or _is_printout(entry))


def _is_printout(entry: Entry) -> bool:
    """A file that may have been handed in instead of a notebook."""
    return entry.children is None and bool(_DOCUMENT.search(entry.name) or naming.names_lesson(entry))


def _own_copy(entries: list[Entry], is_root: bool) -> list[Entry]:
    """The course's own files, if the folder is one learner's copy of it. Otherwise nothing.

    Inside a hand-in, a few renamed notebooks do not speak against that. They get rows of their own.
    """
    work = [entry for entry in entries if entry.lessons]
    given = [entry for entry in work if _is_as_given(entry)]
    others = [entry for entry in work if not _is_as_given(entry)]
    edited = Counter(entry.lesson for entry in given if entry.notebook and not entry.notebook.is_unedited)
    if (
        not given
        or len(others) > (0 if is_root else len(given))
        or any(entry.children or naming.copy_mark(entry) for entry in others)
        or any(naming.accounts(others))
        or any(count > 1 for count in edited.values())
    ):
        return []
    return given + [entry for entry in entries if entry.name.endswith(".py")]


def _is_as_given(entry: Entry) -> bool:
    if naming.is_edition(entry):
        return not _holds_several(entry, False)
    return bool(entry.lesson) and not naming.label(entry) and not naming.copy_mark(entry)


def _learner(entry: Entry, neighbours: list[Entry]) -> tuple[str, Message | None]:
    """The name of an entry's row, and any doubt about it."""
    if naming.is_anonymous(entry):
        return entry.name, Message("Its name does not say whose it is.")
    name = naming.label(entry)
    mark = naming.copy_mark(entry)
    if mark and any(naming.label(other) == name and naming.copy_mark(other) != mark for other in neighbours):
        doubt = Message("It may be a copy of {name}, or another learner's. It is graded apart.", name=name)
        return f"{name} {mark.strip()}", doubt
    return name, None


def _holds_several(entry: Entry, is_class: bool) -> bool:
    """Whether the names inside a folder or archive could be those of more than one learner."""
    if entry.children is None:
        return False
    if any(any(naming.accounts(folder.children or [])) for folder in entry.walk()):
        return True
    found = list(_names_within(entry, naming.words(entry), is_class))
    graded = {names for names, inner in found if inner.lesson}
    if len(graded) != 1:
        return len(graded) > 1
    [theirs] = graded
    # One name has notebooks. Beside it there may be a learner who handed in something else.
    return bool(theirs) and any(
        names and names != theirs[: len(names)] and len(names) <= len(theirs) for names, _inner in found
    )


def _names_within(folder: Entry, outer: frozenset[str], is_class: bool) -> Iterator[tuple[_Names, Entry]]:
    """Each hand-in below a folder, with the names on the way to it."""
    entries = folder.children or []
    echoes = [echo for entry in entries if _is_hand_in(entry) and (echo := naming.words(entry) & outer)]
    if echoes and not frozenset.intersection(*echoes):  # as in "ana-and-bo.zip", with a folder for each
        outer = frozenset()
    copies = Counter(entry.lesson for entry in entries if entry.lesson)
    is_workspace = naming.is_edition(folder) and any(e.notebook and not e.lesson for e in entries)
    for entry in entries:
        if entry.children is None and not (
            entry.lesson or entry.problem or (is_class and _is_printout(entry))
        ):
            continue
        words = frozenset() if is_workspace and entry.children is None else naming.words(entry, outer)
        mark = naming.copy_mark(entry)
        if entry.children is None:
            # Google Drive numbers the files of different people so, with no space before the bracket.
            is_another = mark.startswith("(") or (
                is_class and not is_workspace and copies[entry.lesson] > 1 and not words
            )
        else:
            is_another = bool(mark) and not (naming.words(entry) & outer)
        names = (words | {entry.name},) if is_another else (words,) if words else ()
        if entry.children is None or not entry.lessons:
            yield names, entry
        else:
            is_wrapped = is_class and len(entries) == 1
            for inner, found in _names_within(
                entry, outer | words, is_wrapped or naming.suggests_class(entry)
            ):
                yield names + inner, found


def _modules(entries: list[Entry]) -> dict[str, bytes]:
    return {entry.name: entry.content for entry in entries if entry.name.endswith(".py")}


def _submissions_of(row: _Row) -> Iterator[Submission]:
    first = row.entries[0].name
    if not row.name:
        yield Submission("", first)
        return
    found = list(_work(row.name, row.entries, row.shared))
    yield from found or [Submission(row.name, first, Message("There is no lesson notebook in it."))]
    if row.doubt and any(entry.lessons for entry in row.entries):
        yield Submission(row.name, first, row.doubt)


def _work(learner: str, entries: list[Entry], shared: dict[str, bytes] | None = None) -> Iterator[Submission]:
    modules = _modules(entries) if shared is None else shared
    for entry in entries:
        if entry.children is not None:
            yield from _work(learner, entry.children)
        elif entry.lesson:
            yield Submission(
                learner, entry.name, None, entry.notebook, entry.lesson, modules, shared is not None
            )
        elif entry.problem:
            yield Submission(learner, entry.name, entry.problem)
        elif _is_printout(entry):
            yield Submission(learner, entry.name, Message("It is not a notebook."))
