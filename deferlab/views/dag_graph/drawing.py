"""The DAG graph as it stands at the end, and each box's states over time for dag_graph.js."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

from markupsafe import Markup

from deferlab.engine.assets.catalog import assets_among
from deferlab.engine.schedules.on_assets import asset_schedule_of
from deferlab.locales import _
from deferlab.messages import some_of
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.states import FINISHED
from deferlab.views.base.assets import files_beside
from deferlab.views.base.picture import Picture
from deferlab.views.base.player import player
from deferlab.views.base.remarks import remarks
from deferlab.views.dag_graph.groups import Graph, TooLarge, grouped
from deferlab.views.svg.graph_layout import Box, lay_out
from deferlab.views.svg.graph_shapes import GRAPH_STYLE, NODE_HEIGHT, arrow_face, node_face, node_width
from deferlab.views.svg.lanes import common_start
from deferlab.views.svg.markup import (
    data,
    el,
    join,
    shorten,
    shorten_apart,
    svg,
    text,
    text_width,
)
from deferlab.views.svg.states import ASSUMED_MARK, icon_path, legend, state_class

ASSETS = (GRAPH_STYLE, *files_beside(__file__, "dag_graph.css", "dag_graph.js"))
Tally = list[tuple[str, int]]  # the state that colours the box comes first

_LONGEST_NAME = 230
_MOST_MOMENTS = 20_000  # over all the boxes
_SMALLEST_SCALE = 0.8
_HEADING = 26
_BAR = 10
# A box takes the colour of a failure, or else of its commonest unfinished state: green means all is well.
_UNFINISHED = 2
_URGENCY = {str(state): 3 for state in FINISHED} | {"failed": 0, "upstream_failed": 1}


class _Node(NamedTuple):
    title: str
    tip: str
    size: int
    moments: list[tuple[float, Tally]]


class _Drawn(NamedTuple):
    drawing: Markup
    html: Markup
    stops: list[float]


def draw_dag_graph(run: Run, graphs: Sequence[Graph]) -> Picture:
    """The graph with its player and remarks. `graphs` come from `grouped`."""
    drawn = _draw(run, graphs)
    html = join([player(run.duration, stops=drawn.stops, at=run.duration), drawn.html, remarks(run)])
    return Picture(html, drawn.drawing, repr(run), run)


def dag_graph_html(run: Run) -> Markup:
    """The graph alone, to follow a player that is already on the page."""
    try:
        return _draw(run, grouped(run.dags)).html
    except TooLarge as refusal:
        return el("p", str(refusal), class_="dl-muted")


def _heading(dag: DAG) -> str:
    """The DAG's id, between the assets that it waits for and those that it updates."""
    schedule = asset_schedule_of(dag)
    outlets = {each.label: None for task in dag.tasks for each in assets_among(task.outlets)}
    before = [f"[{schedule.asset_condition.label}]"] if schedule else []
    after = [f"[{some_of(outlets)}]"] if outlets else []
    return " → ".join([*before, dag.dag_id, *after])


def _draw(run: Run, graphs: Sequence[Graph]) -> _Drawn:
    instances: dict[tuple[str, str], list[TaskRun]] = {}
    for task in run:
        instances.setdefault((task.dag_id, task.task_id), []).append(task)
    most = _MOST_MOMENTS // max(1, sum(len(graph.boxes) for graph in graphs))
    headings = {dag.dag_id: _heading(dag) for dag in run.dags}
    parts = []
    nodes = []
    width = 1.0
    height = 0.0
    for graph in graphs:
        titles = shorten_apart((box[0].task_id for box in graph.boxes), _LONGEST_NAME)
        own = [_node(box, titles[box[0].task_id], instances, most) for box in graph.boxes]
        layout = lay_out(dict(enumerate(map(_size, own))), graph.arrows)
        if graphs[1:] or headings[graph.dag_id] != graph.dag_id:
            heading = shorten(headings[graph.dag_id], 3 * _LONGEST_NAME)
            parts.append(text(6, height + _HEADING / 2 + 2, heading, "dl-bold dl-muted"))
            width = max(width, text_width(heading) + 12)
            height = height + _HEADING
        arrows = el("g", map(arrow_face, layout.arrows.values()), class_="dl-arrow")
        parts.append(
            el("g", arrows, map(_box, own, layout.boxes.values()), transform=f"translate(0 {height:.0f})")
        )
        nodes += own
        width = max(width, layout.width)
        height = height + layout.height
    least = f"min-width:{width * _SMALLEST_SCALE:.0f}px"
    drawing = svg(width, height, _("DAG graph"), parts, class_="dl-dag", role="group", style=least)
    states = {state for node in nodes for _at, tally in node.moments for state, _count in tally}
    shared = any(node.size > 1 for node in nodes)
    explained = _("A box with a bar counts several tasks, or one task in several runs.")
    script = {"boxes": [node.moments for node in nodes], "icons": {s: icon_path(s) for s in sorted(states)}}
    html = el(
        "div",
        el("div", drawing, class_="dl-scroller", tabindex=0, role="region", aria_label=_("DAG graph")),
        legend(states, shared and el("span", explained, class_="dl-muted")),
        data(script),
        data_view="dag_graph",
    )
    return _Drawn(drawing, html, [at for node in nodes for at, _tally in node.moments])


def _node(
    box: list[BaseOperator], title: str, instances: dict[tuple[str, str], list[TaskRun]], most: int
) -> _Node:
    names = [task.task_id for task in box]
    members = [each for task in box for each in instances.get((task.dag_id, task.task_id), ())]
    if any(member.map_index >= 0 for member in members):
        title += " [ ]"  # as Airflow marks a mapped task
    if names[1:]:
        stem = common_start(names).rstrip("0123456789")
        title = f"{shorten(f'{stem}*' if stem else box[0].task_type, _LONGEST_NAME)} × {len(names)}"
    mark = f"{ASSUMED_MARK} " * any(member.assumed for member in members)
    moments = _moments(members)
    stride = len(moments) // most + 1
    kept = [*moments[:-1][::stride], moments[-1]]
    return _Node(mark + title, f"{some_of(names, 5)}\n{box[0].task_type}", len(members), kept)


def _moments(members: list[TaskRun]) -> list[tuple[float, Tally]]:
    changes = [
        (round(now.start, 3), before.state, now.state)
        for task in members
        for before, now in pairwise(task.spans)
    ]
    counts: Counter[str] = Counter({"none": len(members) or 1})
    moments = {0.0: counts.most_common()}
    for at, together in groupby(sorted(changes, key=itemgetter(0)), key=itemgetter(0)):
        for _at, before, now in together:
            counts[before] -= 1
            counts[now] += 1
        moments[at] = sorted((+counts).most_common(), key=lambda entry: _URGENCY.get(entry[0], _UNFINISHED))
    return list(moments.items())


def _subtitle(tally: Tally, size: int) -> str:
    """Keep this the same as the text that dag_graph.js writes."""
    state, count = tally[0]
    return f"{state} {count}/{size}" if size > 1 else state


def _size(node: _Node) -> tuple[float, float]:
    longest = max((tally[0][0] for _at, tally in node.moments), key=len)
    width = node_width(node.title, _subtitle([(longest, node.size)], node.size))
    return width, NODE_HEIGHT + _BAR * (node.size > 1)


def _box(node: _Node, box: Box) -> Markup:
    tally = node.moments[-1][1]
    states = sorted({state for _at, each in node.moments for state, _count in each}) if node.size > 1 else []
    segments = []
    before = 0
    for state in states:
        count = dict(tally).get(state, 0)
        classes = f"dl-fill {state_class(state)}"
        segments.append(el("rect", x=before, width=count, height=5, class_=classes, data_state=state))
        before += count
    place = f"translate({box.x + 9:.1f} {box.y + NODE_HEIGHT - 1:.1f})"
    return el(
        "g",
        node_face(box, tally[0][0], node.title, _subtitle(tally, node.size)),
        bool(segments) and el("g", segments, transform=f"{place}scale({(box.width - 18) / node.size:.6f} 1)"),
        class_=f"dl-node {state_class(tally[0][0])}",
        data_names=node.tip,
    )
