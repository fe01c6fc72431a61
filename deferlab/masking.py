"""Secrets: which texts Airflow counts as such, and how they are kept out of what is shown.

Code under simulation always has the real values. They are only collected while it runs, and hidden when the
record is made, so a secret is hidden even in what was written before it became known.
"""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import is_dataclass
from enum import Enum
from pathlib import PurePath
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from deferlab.machine.usercode import Location
from deferlab.messages import DeferlabError, Message, printable

Value = TypeVar("Value")

MASK = "***"
_SHORTEST = 5
_SHORTEST_STUMP = 3  # of a secret that an ellipsis cuts off
_PARTS = re.compile(
    "access_token|api_key|apikey|authorization|keyfile_dict|passphrase|passwd|password|private_key|proxies|proxy"
    "|secret|service_account|token"
)
_NEWER_PARTS = re.compile(
    f"{_PARTS.pattern}|access_key|auth_header|bearer|connection_string|dsn|service_key|webhook_url"
    # These count only as a whole name.
    "|(^|__)(app_key|certificate|credential|keytab|kube_config|oauth|routing_key|thumbprint|write_key)$"
)
_CAMEL_HUMP = re.compile("(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class Secrets:
    """The secrets of one simulation, or of one file as it is parsed. It is false while there is none.

    :param masks_short: whether a text of under five characters, or the word "airflow", can be a secret.
    :param newer_names: whether the names that Airflow 3 added are sensitive too.
    """

    def __init__(self, *, masks_short: bool = False, newer_names: bool = True) -> None:
        self._masks_short = masks_short
        self._newer_names = newer_names
        self._offered: set[tuple[str, str]] = set()  # each text with its name, be it a secret or not
        self._forms: set[str] = set()
        self._pattern: re.Pattern[str] | None = None

    def __bool__(self) -> bool:
        return bool(self._forms)

    def is_sensitive(self, name: object) -> bool:
        """Whether the value of a Variable or key with this name is a secret."""
        if not isinstance(name, str):
            return False
        if not self._newer_names:
            return bool(_PARTS.search(name.lower()))
        spellings = (name.strip(), _CAMEL_HUMP.sub("_", name.strip()))
        return any(_NEWER_PARTS.search(re.sub(r"\W+", "_", each.lower())) for each in spellings)

    def add(self, secret: object, name: object = None) -> None:
        """Hide each text in `secret` that has no name or a sensitive one. In a dict, the key is the name."""
        if isinstance(secret, str):
            self._add_text(secret, str(name or ""))
        elif isinstance(secret, Mapping):
            for key, value in secret.items():
                self.add(value, key)
        elif isinstance(secret, list | tuple | set | frozenset):
            for value in secret:
                self.add(value, name)

    def add_variable(self, key: str, text: str) -> None:
        """Hide a Variable if its key is sensitive, and what has a sensitive key in it if it is JSON."""
        if (text, key) not in self._offered:
            self.add(text, key)
            if text.lstrip().startswith(("{", "[", '"')):
                with suppress(ValueError, RecursionError):
                    self.add(json.loads(text), key)

    def update(self, others: Iterable["Secrets"]) -> None:
        """Hide all that `others` were asked to hide."""
        for other in set(others):
            for text, name in other._offered - self._offered:
                self._add_text(text, name)

    def _add_text(self, text: str, name: str) -> None:
        if (text, name) in self._offered:
            return
        self._offered.add((text, name))
        if (
            text.strip()
            and (self._masks_short or _is_distinctive(text))
            and (not name or self.is_sensitive(name))
        ):
            # A log has an entry for each printed line, so a key of many lines is never there whole.
            lines = filter(_is_distinctive, map(str.strip, text.splitlines()))
            self._forms.update(form for part in (text, *lines) for form in _written_forms(part))
            self._pattern = None

    def hide(self, value: Value) -> Value:
        """`value` with `MASK` for each secret: a text, or plain data, messages and locations at any depth."""
        return self._hidden(value) if self else value

    def _hidden(self, value: Any) -> Any:
        if isinstance(value, Enum):
            return value
        if isinstance(value, str):
            return self._in_text(value)
        if isinstance(value, bytes):
            return self._in_text(value.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if isinstance(value, Message):
            return Message(
                value.template, **{name: self._hidden(each) for name, each in value.values.items()}
            )
        if isinstance(value, Location):
            source = self._in_text(value.source)
            return value if source == value.source else _MaskedLine(value, source)
        if isinstance(value, Mapping):
            return {self._hidden(key): self._hidden(each) for key, each in value.items()}
        if isinstance(value, tuple):
            return tuple.__new__(
                type(value) if hasattr(value, "_fields") else tuple, map(self._hidden, value)
            )
        if isinstance(value, list | deque):
            return list(map(self._hidden, value))
        if isinstance(value, set | frozenset):
            return set(map(self._hidden, value))
        if is_dataclass(value) and not isinstance(value, type) and hasattr(value, "__dict__"):
            twin = copy(value)
            vars(twin).update({name: self._hidden(each) for name, each in vars(value).items()})
            return twin
        if isinstance(value, PurePath | BaseException) and (text := self._in_text(str(value))) != str(value):
            return text
        return value

    def _in_text(self, text: str) -> str:
        if self._pattern is None:  # the longest first, since one secret may begin with another
            self._pattern = re.compile("|".join(map(re.escape, sorted(self._forms, key=len, reverse=True))))
        *cut, last = self._pattern.sub(MASK, text).split("…")
        return "…".join([*map(self._without_stump, cut), last])

    def _without_stump(self, text: str) -> str:
        """Text that was shortened before it got here may end in the first part of a secret."""
        earliest = max(0, len(text) - max(map(len, self._forms)))
        for start in range(earliest, len(text) - _SHORTEST_STUMP + 1):
            if any(form.startswith(text[start:]) for form in self._forms):
                return text[:start] + MASK
        return text

    @contextmanager
    def hidden_in_errors(self) -> Iterator[None]:
        """Hide the secrets in a `DeferlabError` that leaves the block, and in the errors that caused it."""
        try:
            yield
        except DeferlabError as error:
            chain: list[BaseException] = [error] if self else []
            for each in chain:  # it grows as it is read
                with suppress(AttributeError):  # a frozen dataclass
                    each.args = self.hide(each.args)
                chain += [
                    cause for cause in (each.__cause__, each.__context__) if cause and cause not in chain
                ]
            raise


class _MaskedLine(Location):
    """A line of the user's code in which a secret is written out."""

    _source: str

    def __new__(cls, location: Location, source: str) -> "_MaskedLine":
        line = tuple.__new__(cls, location)
        line._source = source
        return line

    def __getnewargs__(self) -> tuple[Location, str]:
        return Location(*self), self._source

    @property
    def source(self) -> str:
        return self._source


def _is_distinctive(text: str) -> bool:
    return len(text) >= _SHORTEST and text.lower() != "airflow"


def _written_forms(text: str) -> set[str]:
    """The text, and how it looks inside a `repr`, JSON, a URL and a shell's quotes."""
    raw = text.encode(errors="backslashreplace")
    return {
        text,
        printable(text),
        repr(text)[1:-1],
        repr(f'"{text}')[2:-1],  # where the text around it decides the kind of quote
        repr(raw)[2:-1],
        json.dumps(text)[1:-1],
        json.dumps(text, ensure_ascii=False)[1:-1],
        quote(raw),
        quote(raw, safe=""),
        quote_plus(raw),
        text.replace("'", "'\"'\"'"),
    }
