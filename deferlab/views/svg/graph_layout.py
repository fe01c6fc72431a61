"""Lay a graph out with Graphviz, in process. It sees only empty boxes, so no font affects the result."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

import graphviz

from deferlab.views.svg import dot

Key = TypeVar("Key", bound=Hashable)
Point = tuple[float, float]

_POINTS_PER_INCH = 72
_MARGIN = 6
_HEAD_HALF_WIDTH = 0.42  # of the head's length


class Box(NamedTuple):
    """A node's top left corner and size, in pixels."""

    x: float
    y: float
    width: float
    height: float


class Arrow(NamedTuple):
    """An edge's line and its head, each as SVG path data."""

    curve: str
    head: str


class Layout(NamedTuple, Generic[Key]):
    """The size of a graph and where its parts go, in the order in which they were given."""

    width: float
    height: float
    boxes: dict[Key, Box]
    arrows: dict[tuple[Key, Key], Arrow]


def lay_out(
    sizes: Mapping[Key, Point],
    edges: Iterable[tuple[Key, Key]],
    *,
    columns: Sequence[Sequence[Key]] = (),
    spine: Sequence[Key] = (),
    gaps: Point = (44, 12),
) -> Layout[Key]:
    """Left to right, in pixels. `columns` pins nodes to ranks, and `spine` is kept on one straight line."""
    names = {key: f"n{number}" for number, key in enumerate(sizes)}  # no text of the user's reaches DOT
    column_of = {key: number for number, column in enumerate(columns) for key in column}
    graph = graphviz.Digraph(
        graph_attr={"rankdir": "LR", "ranksep": _inches(gaps[0]), "nodesep": _inches(gaps[1])},
        node_attr={"shape": "box", "fixedsize": "true", "label": ""},
        edge_attr={"arrowsize": "0.9"},
    )
    for key, (width, height) in sizes.items():
        graph.node(names[key], width=_inches(width), height=_inches(height), group="spine" * (key in spine))
    for column in columns:
        with graph.subgraph(graph_attr={"rank": "same"}) as same_rank:
            for key in column:
                same_rank.node(names[key])
    pairs = list(edges)
    for number, (source, target) in enumerate(pairs):
        weight = "20" if (source, target) in pairwise(spine) else "1"
        if column_of.get(source, 0) > column_of.get(target, 0):
            graph.edge(names[target], names[source], id=str(number), dir="back")
        else:
            graph.edge(names[source], names[target], id=str(number), weight=weight)

    placed = dot.placed(graph.source)
    centres = {node["name"]: node.get("pos") for node in placed.get("objects", ())}
    left, bottom, right, top = map(float, placed["bb"].split(","))

    def point(text: str) -> Point:
        x, y = map(float, text.split(",")[-2:])
        return x - left + _MARGIN, top - y + _MARGIN

    boxes = {}
    for key, (width, height) in sizes.items():
        x, y = point(centres[names[key]])
        boxes[key] = Box(x - width / 2, y - height / 2, width, height)
    arrows = {}
    for edge in placed.get("edges", ()):
        tip, *path = edge["pos"].split()
        points = [point(text) for text in path]
        arrows[pairs[int(edge["id"])]] = _arrow(points[::-1] if tip[0] == "s" else points, point(tip))
    ordered = {pair: arrows[pair] for pair in pairs}
    return Layout(right - left + 2 * _MARGIN, top - bottom + 2 * _MARGIN, boxes, ordered)


def _inches(pixels: float) -> str:
    return f"{pixels / _POINTS_PER_INCH:.4f}"


def _arrow(points: Sequence[Point], tip: Point) -> Arrow:
    x, y = points[-1]
    across = ((y - tip[1]) * _HEAD_HALF_WIDTH, (tip[0] - x) * _HEAD_HALF_WIDTH)
    corners = [tip, (x + across[0], y + across[1]), (x - across[0], y - across[1])]
    return Arrow(f"M{_path(points[:1])}C{_path(points[1:])}", f"M{_path(corners)}Z")


def _path(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
