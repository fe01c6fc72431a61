"""The words in which web services report the status of a job."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from deferlab.machine.http.exchange import Response

Path = tuple[str | int, ...]  # the keys and positions that lead to a value in a JSON document

JOB_DONE = r"done|success(ful)?|succeeded|completed?|finished"
# The words for each status of a simulated job.
_WORDS = {
    "running": r"running|pending|queued|in.?progress|processing|waiting|submitted|start(ed|ing)|not.?ready",
    "success": rf"{JOB_DONE}|ready|available|ok",
    "failed": r"fail(ed|ure)?|error(ed)?",
    "cancelled": r"cancell?ed|aborted|killed",
}


def meaning(word: object) -> str | None:
    """The status of a job that a word stands for, or None."""
    return next((name for name, words in _WORDS.items() if re.fullmatch(words, str(word).lower())), None)


def json_of(response: Response) -> Any:
    """Its body as data, or None if that is not JSON."""
    with suppress(ValueError):
        return json.loads(response.body)
    return None


def statuses_in(document: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Each word in a JSON document that names a status, with its path."""
    if isinstance(document, dict | list):
        for key, value in document.items() if isinstance(document, dict) else enumerate(document):
            yield from statuses_in(value, (*path, key))
    elif meaning(document):
        yield path, document
