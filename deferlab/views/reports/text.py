"""A run as plain text: what ``print(run)`` and a notebook's text output show."""

from deferlab.locales import _
from deferlab.messages import printable
from deferlab.run import Run
from deferlab.views.base.plain_text import facts, note_lines, started_by, tally

MOST_TASKS = 20
MOST_RUNS = 10


def summary(run: Run) -> str:
    """A line for each DAG run, task and note, up to `MOST_RUNS` and `MOST_TASKS`."""
    lines = []
    for dag_run in run.runs[:MOST_RUNS]:
        lines.append(f"{dag_run.dag_id} {dag_run.run_id}: {dag_run.state} (Airflow {run.airflow})")
        if dag_run.asset_events:
            lines.append(f"  {started_by(dag_run)}")
        tasks = list(dag_run.tasks.values())
        lines += [f"  {task.name}: {', '.join([task.state, *facts(task)])}" for task in tasks[:MOST_TASKS]]
        if tasks[MOST_TASKS:]:
            lines.append(f"  … {tally(task.state for task in tasks[MOST_TASKS:])}")
    if run.runs[MOST_RUNS:]:
        lines.append(
            _("Further runs: {tally}", tally=tally(dag_run.state for dag_run in run.runs[MOST_RUNS:]))
        )
    return "\n".join([*map(printable, lines), *(f"! {text}" for _kind, text in note_lines(run)[:MOST_TASKS])])
