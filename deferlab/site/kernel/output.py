"""Send Jupyter's messages to the page."""

import io
import json
from base64 import b64encode
from collections.abc import Iterable
from time import perf_counter
from typing import Any

import deferlab_worker
from pyodide.ffi import to_js

from deferlab.locales import _

# Of one request. An endless loop that prints must not freeze the page as well.
_MOST_CHARACTERS = 500_000
_MOST_OUTPUTS = 1000
_FLUSH_SECONDS = 0.1


def as_json(value: object) -> str:
    """Bytes, such as a picture's, become Base64, as Jupyter expects."""
    return json.dumps(
        value, default=lambda one: b64encode(one).decode() if isinstance(one, bytes) else [*one]
    )


class Output:
    """Joins what is printed into few messages, and keeps it in order with the others."""

    def __init__(self) -> None:
        self._stream = ""
        self._text: list[str] = []
        self._flushed_at = 0.0
        self.begin()

    def begin(self) -> None:
        """Call it at the start of each request."""
        self._characters_left = _MOST_CHARACTERS
        self._outputs_left = _MOST_OUTPUTS

    def send(self, kind: str, content: object, metadata: object = None, buffers: Iterable[Any] = ()) -> None:
        """Send a message of that ``msg_type``."""
        self.flush()
        if kind != "display_data" or self._has_room():
            _post(kind, content, metadata, buffers)

    def write(self, stream: str, text: str) -> None:
        """Add text to "stdout" or "stderr"."""
        if self._characters_left < 0:
            return
        if stream != self._stream:
            self.flush()
            self._stream = stream
        self._text.append(text[: self._characters_left])
        self._characters_left -= len(text)
        if self._characters_left < 0:
            self.flush()
            _say_left_out()
        elif text.endswith("\n") and perf_counter() - self._flushed_at > _FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Send what has been printed."""
        text = "".join(self._text)
        self._text.clear()
        if text and self._has_room():
            self._flushed_at = perf_counter()
            _post("stream", {"name": self._stream, "text": text})

    def _has_room(self) -> bool:
        self._outputs_left -= 1
        if self._outputs_left == -1:
            _say_left_out()
        return self._outputs_left >= 0


def _say_left_out() -> None:
    _post("stream", {"name": "stderr", "text": "\n" + _("The rest of the output is left out.") + "\n"})


def _post(kind: str, content: object, metadata: object = None, buffers: Iterable[Any] = ()) -> None:
    deferlab_worker.send(as_json([kind, content, metadata or {}]), to_js([bytes(one) for one in buffers]))


class Stream(io.TextIOBase):
    """Stands for ``sys.stdout`` or ``sys.stderr``."""

    encoding = "utf-8"

    def __init__(self, name: str, output: Output) -> None:
        self.name = name
        self._output = output

    def write(self, text: str) -> int:
        """The text is sent within a tenth of a second."""
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        self._output.write(self.name, text)
        return len(text)

    def writable(self) -> bool:
        """Always."""
        return True
