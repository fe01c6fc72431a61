"""The stamp in a notebook's metadata: which lesson it is. Later releases must still read this."""

import hashlib
import json
from typing import Any, NamedTuple

FORMAT = 2
BUILT_IN_NAME = "deferlab"
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"

Json = dict[str, Any]


class Stamp(NamedTuple):
    """The value of the key ``deferlab`` in a lesson notebook's metadata."""

    format: int
    lesson: str  # its number, or "index"
    language: str
    digest: str  # of the cells as they were handed out
    course: str  # its name; format 1 had only the built-in one


def digest(cells: list[Json]) -> str:
    """A hash of the cells' text. Running a notebook does not change it, nor does adding an empty cell."""
    written = [(cell["cell_type"], "".join(cell["source"])) for cell in cells]
    return hashlib.sha256(json.dumps([cell for cell in written if cell[1]]).encode()).hexdigest()[:12]


class Notebook(NamedTuple):
    """What is read from a notebook file: its code cells, their present digest, and its stamp if any."""

    code: list[str]
    digest: str
    stamp: Stamp | None
    ids: list[str]  # of the code cells; empty where there is none

    @property
    def is_unedited(self) -> bool:
        """Whether its cells are still as they were handed out."""
        return self.stamp is not None and self.stamp.format <= FORMAT and self.stamp.digest == self.digest


def read_notebook(content: bytes) -> Notebook | None:
    """Parse a notebook file's content. None if it is not a notebook."""
    try:
        document = json.loads(content)
        cells = document["cells"]
        entry = document.get("metadata", {}).get("deferlab")
        entry = entry and {"course": BUILT_IN_NAME} | entry
        code_cells = [cell for cell in cells if cell["cell_type"] == "code"]
        code = ["".join(cell["source"]) for cell in code_cells]
        stamp = entry and Stamp(int(entry["format"]), *(str(entry.get(key, "")) for key in Stamp._fields[1:]))
        return Notebook(code, digest(cells), stamp or None, [str(cell.get("id", "")) for cell in code_cells])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
