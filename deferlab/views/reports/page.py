"""A run as one HTML file that replays with no kernel and no network."""

from markupsafe import Markup

from deferlab.locales import _, language
from deferlab.machine.garbage import uncollected
from deferlab.messages import some_of
from deferlab.run import Run
from deferlab.views.base.assets import files_beside, scripts, styles
from deferlab.views.base.player import event_times, player
from deferlab.views.base.remarks import remarks
from deferlab.views.base.timeline.drawing import ASSETS as TIMELINE_ASSETS
from deferlab.views.base.timeline.drawing import Timeline, zoom_buttons
from deferlab.views.cluster.drawing import ASSETS as CLUSTER_ASSETS
from deferlab.views.cluster.drawing import Cluster
from deferlab.views.dag_graph.drawing import ASSETS as GRAPH_ASSETS
from deferlab.views.dag_graph.drawing import dag_graph_html
from deferlab.views.svg.markup import el, xml_safe

_ASSETS = (*TIMELINE_ASSETS, *CLUSTER_ASSETS, *GRAPH_ASSETS, *files_beside(__file__, "page.css", "page.js"))
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"


@uncollected()
def page(run: Run) -> str:
    """The timeline, the cluster and the DAG graph under one playhead, as a whole HTML document."""
    title = some_of(dict.fromkeys(dag_run.dag_id for dag_run in run.runs))
    cluster = Cluster(run)
    sections = {
        _("Timeline"): Timeline(run).html(),
        _("Where the tasks are"): cluster.html(cluster.drawing(run.duration)),
        _("Dependencies"): dag_graph_html(run),
    }
    head = el(
        "head",
        el("meta", charset="utf-8"),
        el("meta", name="viewport", content="width=device-width, initial-scale=1"),
        el("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        el("title", f"{title} · deferlab"),
        el("style", Markup(styles(_ASSETS))),
    )
    picture = el(
        "div",
        player(run.duration, zoom_buttons(), stops=event_times(run), at=run.duration),
        remarks(run),
        (el("section", el("h2", heading), view) for heading, view in sections.items()),
        class_="dl-picture",
    )
    about = _("{state} · simulated by deferlab as Airflow {version}", state=run.state, version=run.airflow)
    main = el("main", el("h1", title), el("p", about, class_="dl-muted"), picture, class_="deferlab")
    body = el("body", main, el("script", Markup(scripts(_ASSETS)), type="module"), class_="dl-page")
    return xml_safe(f"<!doctype html>\n{el('html', head, body, lang=language())}\n")
