"""Build SVG and HTML. Anything that is not already `Markup` is escaped, so users' text stays text."""

import json
import re
import zlib
from base64 import b64encode
from collections.abc import Iterable, Sequence
from unicodedata import combining, east_asian_width

from markupsafe import Markup, escape

WIDTH = 920  # a drawing's width: a notebook's output area on a 1366-pixel laptop
FONT_SIZE = 13
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def el(tag: str, /, *children: object, **attributes: object) -> Markup:
    """One element. ``class_`` gives ``class``, ``data_at`` gives ``data-at``; None and False are left out."""
    written = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for name, value in attributes.items()
        if value is not None and value is not False
    )
    closed = f"{join(children)}</{tag}>" if tag not in ("input", "br", "img", "meta") else ""
    return Markup(f"<{tag}{written}>{closed}")


def _attribute(value: object) -> str:
    return number(value, 3) if isinstance(value, float) else "" if value is True else escape(value)


def join(parts: Iterable[object]) -> Markup:
    """Lists and generators are flattened; None and False are left out."""
    return Markup(
        "".join(
            join(part) if isinstance(part, Iterable) and not isinstance(part, str) else escape(part)
            for part in parts
            if part is not None and part is not False
        )
    )


def number(value: float, places: int = 1) -> str:
    """The shortest text for `value` at so many decimal places: 2.5, or 2 for 2.0."""
    return f"{value:.{places}f}".rstrip("0").rstrip(".")


def svg(width: float, height: float, label: str, /, *children: object, **attributes: object) -> Markup:
    """A drawing that scales to its container. `label` is its accessible name."""
    defaults: dict[str, object] = {"role": "img", "aria_label": label, "width": width, "height": height}
    box = f"0 0 {number(width)} {number(height)}"
    return el("svg", *children, xmlns="http://www.w3.org/2000/svg", viewBox=box, **defaults | attributes)


def scrollable(drawing: Markup) -> Markup:
    """A full-width drawing that scrolls sideways where the window is too narrow for its text."""
    return el("div", drawing, class_="dl-sideways")


def decoration(width: float, height: float, *children: object) -> Markup:
    """A small drawing that a screen reader passes over."""
    return svg(width, height, "", *children, role=None, aria_label=None, aria_hidden="true")


def text(x: float, y: float, content: object, /, class_: str | None = None, **attributes: object) -> Markup:
    """SVG text, centred vertically on `y`."""
    return el("text", content, x=x, y=y, dy=".35em", class_=class_, **attributes)


def data(value: object) -> Markup:
    """JSON for a view's script, which reads it with ``deferlab.data(root)``."""
    encoded = json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return el("script", Markup(encoded), type="application/json")


def packed(value: object) -> Markup:
    """`data` for long, repetitive records such as logs. ``await deferlab.unpack(root)`` reads it."""
    squeezed = zlib.compress(json.dumps(value, separators=(",", ":"), allow_nan=False).encode(), 3)
    return el("script", Markup(b64encode(squeezed).decode()), type="application/zlib")


def text_width(content: str, size: float = FONT_SIZE) -> float:
    """A generous estimate that needs no font, so that a drawing is the same on every machine."""
    if content.isascii():
        return 0.61 * size * len(content)
    return size * sum(0 if combining(c) else 1 if east_asian_width(c) in "WF" else 0.61 for c in content)


def shorten(content: str, width: float, size: float = FONT_SIZE) -> str:
    """Cut the middle out of a name that is too wide: numbered tasks differ at the end."""
    keep = min(len(content), int(width / size))
    short = content
    while keep > 1 and text_width(short, size) > width:
        short = f"{content[:keep]}…{content[len(content) - keep // 2 :]}"
        keep -= 1
    return short


def shorten_apart(names: Iterable[str], width: float, size: float = FONT_SIZE) -> dict[str, str]:
    """Each name shortened. Names that would then look alike keep the words that they do not all share."""
    alike: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        alike.setdefault(shorten(name, width, size), []).append(name)
    labels = {group[0]: label for label, group in alike.items()}
    for group in (group for group in alike.values() if group[1:]):
        words = [re.split(r"[_.-]", name) for name in group]
        shared = set(words[0]).intersection(*words)
        kept = [
            "…".join([first, *(word for word in rest if word not in shared), ""]) for first, *rest in words
        ]
        if len({shorten(one, width, size) for one in kept}) < len(group):
            kept = [f"{one}({place})" for place, one in enumerate(kept, 1)]
        labels |= {name: shorten(one, width, size) for name, one in zip(group, kept, strict=True)}
    return labels


def gaps(times: Sequence[float]) -> list[int]:
    """Milliseconds from each time to the next. They compress well; ``deferlab.times`` reads them."""
    whole = [round(at * 1000) for at in times]
    return [at - before for before, at in zip([0, *whole], whole, strict=False)]


def xml_safe(markup: str) -> str:
    """Replace the characters that XML or UTF-8 cannot carry."""
    return _NOT_IN_XML.sub("\ufffd", markup)
