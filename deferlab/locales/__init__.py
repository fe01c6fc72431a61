"""The learner's language. Each folder here holds one language's gettext catalogues."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from deferlab.messages import DeferlabError, Message

FOLDER = Path(__file__).parent
LANGUAGES = ("en", *sorted({file.parent.name for file in FOLDER.glob("*/*.po")}))
_current = "en"


@cache
def catalogue(language: str) -> dict[str, str]:
    """Each English template, with its translation."""
    from babel.messages.pofile import read_po  # English needs no Babel

    entries: dict[str, str] = {}
    for path in sorted(FOLDER.glob(f"{language}/*.po")):
        with path.open("rb") as file:
            entries |= {
                str(entry.id): str(entry.string) for entry in read_po(file) if entry.id and entry.string
            }
    return entries


def language() -> str:
    """The code of the language in use, such as "en"."""
    return _current


def edition_for(name: str) -> str | None:
    """The edition for a language or locale such as "ja", "ja-JP" or "ja_JP.UTF-8". None if there is none."""
    code = re.split(r"[-_.@:]", name.strip().lower())[0]
    if code in ("c", "posix"):
        return "en"
    return code if code in LANGUAGES else None


def set_language(code: str) -> None:
    """Show labels, hints and errors in another language. Task logs stay in English, as Airflow's are.

    The environment variable DEFERLAB_LANG sets the language to begin with.

    :param code: "en", "es", "ja" or "ko". A region and an encoding, as in "ja_JP.UTF-8", are ignored.
    :raises DeferlabError: for a language that has no edition.

    Example::

        from deferlab import set_language

        set_language("ja")
    """
    global _current
    if not (edition := edition_for(code)):
        raise no_edition(code, LANGUAGES)
    _current = edition


def no_edition(code: str, known: Iterable[str]) -> DeferlabError:
    """The error for a language that is not among the `known` ones."""
    return DeferlabError(
        Message("There is no edition in {code!r}. Choose from: {known}.", code=code, known=", ".join(known))
    )


@contextmanager
def speaking(code: str) -> Iterator[None]:
    """Use that language inside a ``with`` block, and go back to the present one afterwards."""
    before = _current
    set_language(code)
    try:
        yield
    finally:
        set_language(before)


def _(template: str, /, **values: object) -> str:
    """Translate now. Use `Message` for text that is made before the language is known."""
    return str(Message(template, **values))


def _follow_environment() -> None:
    """A variable left in a shell's profile must not stop an import or a command."""
    try:
        set_language(os.environ.get("DEFERLAB_LANG", "").strip() or "en")
    except DeferlabError as error:
        print(f"deferlab: DEFERLAB_LANG is ignored. {error}", file=sys.stderr)


Message.translate = lambda template: (
    template if _current == "en" else catalogue(_current).get(template, template)
)
_follow_environment()
