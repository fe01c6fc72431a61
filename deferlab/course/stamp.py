"""What a notebook says about itself, in its metadata. Later releases must still read this."""

import hashlib
import json
from typing import Any, NamedTuple

FORMAT = 1
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"

Json = dict[str, Any]


class Stamp(NamedTuple):
    format: int
    lesson: str  # its number, or "index"
    language: str
    digest: str  # of the cells as they were handed out


def digest(cells: list[Json]) -> str:
    """Of what a person wrote. Running a notebook does not change it, nor does an empty cell."""
    written = [(cell["cell_type"], "".join(cell["source"])) for cell in cells]
    return hashlib.sha256(json.dumps([cell for cell in written if cell[1]]).encode()).hexdigest()[:12]


class Notebook(NamedTuple):
    code: list[str]
    digest: str
    stamp: Stamp | None

    @property
    def is_unedited(self) -> bool:
        return self.stamp is not None and self.stamp.format <= FORMAT and self.stamp.digest == self.digest


def read_notebook(content: bytes) -> Notebook | None:
    """None if this is not a notebook."""
    try:
        document = json.loads(content)
        cells, entry = document["cells"], document.get("metadata", {}).get("deferlab")
        code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
        stamp = entry and Stamp(int(entry["format"]), *(str(entry.get(key, "")) for key in Stamp._fields[1:]))
        return Notebook(code, digest(cells), stamp or None)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
