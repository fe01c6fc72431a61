"""The table that ``deferlab run`` prints in place of timelines, when there are many DAGs."""

from collections.abc import Iterator
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from deferlab.durations import format_duration
from deferlab.locales import _
from deferlab.messages import printable
from deferlab.results.record import DagRunRecord
from deferlab.run import Run
from deferlab.views.base.plain_text import tally

_MOST_ROWS = 20
_COLOURS = {"success": "green", "failed": "red"}


class _Row(NamedTuple):
    """A DAG, by its latest run that did not succeed, or else its latest."""

    shown: DagRunRecord
    tasks: int
    waiting: float  # the time for which its sensors held slots

    def cells(self) -> tuple[str, ...]:
        run = self.shown
        first = next(iter(run.tasks.values()), None)
        began = run.started_at
        return (
            printable(run.dag_id),
            str(run.state),
            "-" if first is None or began is None else first.clock_time(began),
            "-" if began is None or run.ended_at is None else format_duration(run.ended_at - began),
            str(self.tasks),
            format_duration(self.waiting) if self.waiting else "-",
        )


def overview(run: Run) -> Iterator[Text]:
    """A row for each DAG, up to a limit: those that did not succeed, then by sensors' slot time."""
    latest: dict[str, DagRunRecord] = {}
    for each in sorted(run.runs, key=lambda each: (each.state != "success", not each.is_only_sought)):
        latest[each.dag_id] = each
    rows = [
        _Row(each, len(each.tasks), sum(task.slot_seconds for task in each.tasks.values() if task.mode))
        for each in latest.values()
    ]
    rows.sort(key=lambda row: (row.shown.state == "success", -row.waiting, row.shown.dag_id))
    heading = (_("DAG"), _("State"), _("Start"), _("Duration"), _("Tasks"), _("Sensors' slot time"))
    table = [heading, *(row.cells() for row in rows[:_MOST_ROWS])]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        name, state, *rest = (set_cell_size(*pair) + "  " for pair in zip(cells, widths, strict=True))
        line = Text.assemble(name, (state, _COLOURS.get(cells[1], "")), "".join(rest).rstrip())
        line.stylize("bold" if cells is heading else "")
        yield line
    if rest_of_rows := rows[_MOST_ROWS:]:
        yield Text(_("Other DAGs: {tally}", tally=tally(row.shown.state for row in rest_of_rows)))
    yield Text()
    yield Text(_("All runs: {tally}", tally=tally(each.state for each in run.runs)))
    yield Text(_("All tasks: {tally}", tally=tally(task.state for task in run.tasks)))
    yield Text(
        _(
            "Simulated as Airflow {release}. To draw one DAG, add --show {dag}",
            release=run.airflow,
            dag=printable(rows[0].shown.dag_id),
        )
    )
