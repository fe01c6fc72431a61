"""The boxes and arrows of the DAG graph and the state machine."""

from pathlib import Path

from markupsafe import Markup

from deferlab.views.svg.graph_layout import Arrow, Box
from deferlab.views.svg.markup import el, join, text, text_width
from deferlab.views.svg.states import icon

GRAPH_STYLE = Path(__file__).with_name("graph_shapes.css")
NODE_HEIGHT = 42
_TEXT_LEFT = 32
_TEXT_RIGHT = 9


def node_width(title: str, subtitle: str) -> int:
    """The width in pixels that `node_face` needs for these two lines."""
    return round(_TEXT_LEFT + max(text_width(title, 13), text_width(subtitle, 12)) + _TEXT_RIGHT)


def node_face(box: Box, state: str, title: str, subtitle: str) -> Markup:
    """A rounded box with the state's icon, a title and, unless it is empty, a subtitle."""
    middle = box.y + NODE_HEIGHT / 2
    left = box.x + _TEXT_LEFT
    return join(
        [
            el("rect", x=box.x, y=box.y, width=box.width, height=box.height, rx=8, class_="dl-box"),
            icon(state, box.x + 17, middle, 18),
            text(left, middle - 8 * bool(subtitle), title, "dl-mono dl-bold"),
            bool(subtitle) and text(left, middle + 9, subtitle, "dl-small dl-muted dl-subtitle"),
        ]
    )


def arrow_face(arrow: Arrow) -> Markup:
    """An arrow's line and head, in the colour of the group around them."""
    return el("path", d=arrow.curve, class_="dl-shaft") + el("path", d=arrow.head, class_="dl-point")
