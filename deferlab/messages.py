"""Text for learners: written in English where it arises, translated when it is shown."""

import re
from collections.abc import Callable, Iterable
from typing import ClassVar

# Control characters but for tab and line feed, and those that reverse the direction of a line.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Escape control characters, so that a user's text cannot move a terminal's cursor or recolour it."""
    return _CONTROLS.sub(_escaped, text)


def _escaped(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}"


def some_of(names: Iterable[str], most: int = 3) -> str:
    """The first few names and a count of the rest: ``a, b, c +2``."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" +{len(listed) - most}" if len(listed) > most else "")


class Message:
    """An English template with its values. ``str()`` gives it in the current language."""

    translate: ClassVar[Callable[[str], str]] = str  # deferlab.locales replaces this

    def __init__(self, template: str, /, **values: object) -> None:
        self.template = template
        self.values = values

    def __str__(self) -> str:
        return printable(Message.translate(self.template).format(**self.values))

    def __repr__(self) -> str:
        return repr(str(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message) and (self.template, self.values) == (other.template, other.values)

    def __hash__(self) -> int:
        return hash(self.template)


class DeferlabError(Exception):
    """deferlab cannot use what it was given, and the message says why.

    A task that fails in a simulation does not raise this. It ends as `failed` in the `Run`.

    Example::

        from deferlab import DAG, DeferlabError, simulate

        try:
            simulate(DAG("example"), until="soon")
        except DeferlabError as error:
            print(error)  # 'soon' is not a duration ...
    """

    def __str__(self) -> str:
        return printable(super().__str__())


class Unsupported(DeferlabError):
    """The code uses a part of Airflow that would change the waiting, and that deferlab does not simulate.

    The message names the feature and the line. The code may be perfectly good in Airflow.

    Example::

        from deferlab import DAG, Unsupported

        try:
            DAG("example", fail_fast=True)
        except Unsupported as error:
            print(error)  # ...: deferlab does not simulate DAG(fail_fast=...).
    """

    @classmethod
    def at(cls, where: object, feature: str) -> "Unsupported":
        """The error for `feature`, used at `where`: a file and line, or else the id of a DAG or task."""
        return cls(Message("{where}: deferlab does not simulate {feature}.", where=where, feature=feature))
