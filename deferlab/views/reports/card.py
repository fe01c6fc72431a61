"""The frame in which a notebook shows an explanation, a comparison or findings."""

from collections.abc import Iterable

from markupsafe import Markup

from deferlab.views.svg.markup import el

# No colour of text or background is set, so the notebook's own theme shows through.
RULE = "1px solid rgba(128,128,128,.35)"
ERROR = "#e7000b"
WARNING = "#d08700"
GOOD = "#00a63e"
NEUTRAL = "rgba(128,128,128,.6)"


def card(kind: str, *children: object) -> str:
    """The outer frame, with the CSS class ``dl-<kind>``."""
    classes = f"deferlab dl-{kind} mathjax_ignore tex2jax_ignore"  # a user's `$` is not mathematics
    return str(
        el("div", *children, class_=classes, style="max-width:60em;line-height:1.5;overflow-wrap:anywhere")
    )


def aside(colour: str, *children: object) -> Markup:
    """A block with a coloured bar at its left."""
    return el("div", *children, style=f"border-left:4px solid {colour};padding:.1em .8em;margin:.6em 0")


def bullets(items: Iterable[object]) -> Markup | None:
    """A bulleted list, or None if there are no items."""
    listed = [el("li", str(item)) for item in items]
    return el("ul", listed, style="margin:.3em 0;padding-left:1.4em") if listed else None


def source_line(source: str) -> Markup | None:
    """A line of the user's code, or None if it is empty."""
    style = (
        "display:block;white-space:pre-wrap;background:rgba(128,128,128,.12);padding:.2em .5em;margin:.3em 0"
    )
    return el("code", source, style=style) if source else None
