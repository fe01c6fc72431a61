"""A button that downloads all of a learner's work as one zip file."""

import io
import zipfile
from html import escape
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from deferlab.locales import LANGUAGES, _

MOST_MEGABYTES = 100


def zipped(folder: Path) -> bytes | None:
    """The files of a notebook's folder, and of the other editions beside it. None if they are too large."""
    roots = [folder.parent / language for language in LANGUAGES] if folder.name in LANGUAGES else [folder]
    content = io.BytesIO()
    size = 0
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in (path for root in roots for path in root.rglob("*")):
            name = path.relative_to(folder.parent)
            if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts[1:]):
                if (size := size + path.stat().st_size) > MOST_MEGABYTES * 10**6:
                    return None
                archive.write(path, name)
    return content.getvalue()


class DownloadButton(anywidget.AnyWidget):
    """Makes the zip file when it is clicked, so the file holds what was saved after the cell ran."""

    _esm = Path(__file__).with_name("download.js").read_text(encoding="utf-8")
    labels: Any = traitlets.Dict().tag(sync=True)

    def __init__(self) -> None:
        super().__init__(
            labels={
                "name": _("Your name"),
                "button": _("Download all my work"),
                "waiting": _("Packing… If nothing happens, run this cell again."),
                "saved": _("Downloaded, with your latest edits."),
                "done": _("Downloaded. It holds each notebook as it was last saved."),
                "too_large": _("It is larger than {size} MB.", size=MOST_MEGABYTES),
            }
        )
        self._folder = Path.cwd()
        self.on_msg(self._send_work)

    def _send_work(self, *message: object) -> None:
        content = zipped(self._folder)
        self.send({}, [content] if content else [])

    def _repr_mimebundle_(self, **options: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        text = _("Run this cell to get the download button.")
        html = f'<p class="deferlab-still">{escape(text)}</p>'
        return data | {"text/plain": text, "text/html": html}, metadata
