"""One lesson as a page of slides: its code, pictures, tables and exercises, with the prose as notes."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from markdown_it import MarkdownIt
from markupsafe import Markup
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

from deferlab.course.source import LessonSource
from deferlab.course.stamp import Json
from deferlab.locales import _, edition_for, speaking
from deferlab.views.svg.markup import el, join

_MARKDOWN = MarkdownIt("js-default").disable("link")  # tables, and HTML left as text
_LINK = re.compile(r"\[([^\]]+)\]\([^)\s]+\)")
_NOT_SHOWN = ("navigation-", "setup", "check-", "download-", "progress-")
_ON_A_SLIDE = re.compile(r"\||[-*] |\d+\. |> |```")  # a table, list, quotation or listing
_IMPORTS = re.compile(r"\A(?:(?:from [\w.]+ )?import [\w., ]+\n+)+")
_MOST_LINES = 22  # longer code is shown without its imports
_LINES_BESIDE_OUTPUT = 8  # longer code gets a slide of its own


@dataclass
class _Slide:
    title: str
    body: list[Markup] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def deck(source: LessonSource, language: str) -> str:
    """The slides of a built lesson, as a page that needs no other file."""
    notebook = json.loads(source.notebook_path(language).read_bytes())
    with speaking(edition_for(language) or "en"):
        keys = _("← → move · N shows the notes · print for a PDF")
    slides = (
        el(
            "section",
            el("h1", Markup(_MARKDOWN.renderInline(slide.title))),
            el("div", slide.body),
            el("aside", _rendered("\n\n".join(slide.notes))) if slide.notes else None,
        )
        for slide in _slides(notebook["cells"])
    )
    style, script = (Path(__file__).with_suffix(kind).read_text(encoding="utf-8") for kind in (".css", ".js"))
    head = el(
        "head",
        Markup('<meta charset="utf-8">'),
        el("title", source.title(language)),
        el("style", Markup(style + HtmlFormatter().get_style_defs("pre"))),  # type: ignore[no-untyped-call]
    )
    body = el("body", slides, el("footer", keys), el("script", Markup(script)))
    return f"<!doctype html>\n{el('html', head, body, lang=language)}\n"


def _slides(cells: list[Json]) -> list[_Slide]:
    """Prose is the notes of the slide that follows it under the same heading, or else of the one before."""
    slides: list[_Slide] = []
    title = ""
    prose: list[str] = []

    def add(*body: Markup) -> None:
        slides.append(_Slide(title, list(body), prose.copy()))
        prose.clear()

    def end_section() -> None:
        if slides and slides[-1].title == title:
            slides[-1].notes += prose
            prose.clear()
        elif prose:
            add(_rendered(prose.pop(0)))

    for cell in (cell for cell in cells if not cell["id"].startswith(_NOT_SHOWN)):
        text = "".join(cell["source"])
        if cell["id"] == "about-this-lesson":
            add(*map(_rendered, [*prose[:1], text]))
        elif cell["cell_type"] == "markdown":
            for block in _blocks(text):
                if heading := re.match(r"#+ (.+)", block):
                    end_section()
                    title = heading[1]
                elif _ON_A_SLIDE.match(block):
                    add(_rendered(block))
                else:
                    prose.append(block)
        elif cell["id"].startswith("exercise-"):
            add(*map(_rendered, prose[-1:]), _listing(text))
        elif cell["id"].startswith("predict-"):
            add(*_outputs(cell))
        elif text.startswith("%%writefile"):
            add(_listing(text))
        elif text.count("\n") < _LINES_BESIDE_OUTPUT:
            add(_listing(text), *_outputs(cell))
        else:
            add(_listing(text))
            if outputs := list(_outputs(cell)):
                add(*outputs)
    end_section()
    return slides


def _blocks(text: str) -> Iterator[str]:
    """The source of each outermost block of Markdown."""
    lines = text.split("\n")
    for token in _MARKDOWN.parse(text):
        if token.level == 0 and token.map:
            yield "\n".join(lines[slice(*token.map)])


def _rendered(markdown: str) -> Markup:
    return Markup(_MARKDOWN.render(_LINK.sub(r"\1", markdown)))  # a link to a notebook would lead nowhere


def _listing(code: str) -> Markup:
    if code.count("\n") > _MOST_LINES:
        code = _IMPORTS.sub("", code)
    return el("pre", Markup(highlight(code, PythonLexer(), HtmlFormatter(nowrap=True))))


def _outputs(cell: Json) -> Iterator[Markup]:
    for output in cell["outputs"]:
        data = {kind: "".join(parts) for kind, parts in output.get("data", {}).items()}
        if html := data.get("text/html") or data.get("image/svg+xml"):
            yield el("figure", Markup(html))  # it comes from the course's own code
        elif "text/markdown" in data:
            yield _rendered(data["text/markdown"])
        else:
            yield el("pre", join(data.get("text/plain") or output.get("text", "")), class_="output")
