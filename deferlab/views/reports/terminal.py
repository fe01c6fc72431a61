"""The timeline that ``deferlab run`` draws."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypeVar

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from deferlab.analysis.why.explanation import needing_explanation, why
from deferlab.locales import _
from deferlab.messages import printable
from deferlab.results.record import DagRunRecord, TaskRun
from deferlab.run import Run
from deferlab.sdk.states import FINISHED
from deferlab.views.base.plain_text import facts, note_lines, started_by, tally
from deferlab.views.reports.overview import overview
from deferlab.views.svg.time_axis import TimeAxis

Item = TypeVar("Item", TaskRun, DagRunRecord)

# Plain ASCII: it shows in every locale, and is one cell wide beside Japanese and Korean too.
_MARKS = {
    "none": (" ", "default"),
    "scheduled": (":", "bright_black"),
    "queued": ("q", "bright_black"),
    "running": ("#", "cyan"),
    "up_for_reschedule": (".", "blue"),
    "up_for_retry": ("r", "yellow"),
    "deferred": ("~", "magenta"),
    "awaiting_input": ("?", "red"),
    "restarting": ("!", "magenta"),
    "success": ("S", "green"),
    "failed": ("F", "red"),
    "skipped": ("K", "bright_magenta"),
    "upstream_failed": ("U", "yellow"),
    "removed": ("X", "bright_black"),
}
_POKE = "|"
_FEWEST_CELLS = 30
_MOST_LANES = 40
_MOST_RUNS = 12
_MOST_DAGS = 12  # of more, only a table is shown
_MOST_SOUGHT = 3  # of the runs that succeeded, and that only a sensor asked for
_MOST_EXPLAINED = 5
_LONGEST_NAME = 32


def print_run(run: Run, log_of: str | None = None, only: str | None = None) -> None:
    """Print a lane for each task, or for many DAGs a table; then errors and notes.

    :param log_of: a task id whose log to add.
    :param only: the id of the one DAG to draw and explain.
    """
    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
    runs = [dag_run for dag_run in run.runs if only in (None, dag_run.dag_id)]
    if len({dag_run.dag_id for dag_run in runs}) > _MOST_DAGS:
        for line in overview(run):
            console.print(line)
    else:
        _print_timelines(console, run, runs)
    for paragraph, style in _remarks(run, only):
        console.print(f"\n{printable(paragraph)}", style=style)
    for task in run.tasks:
        if log_of in (task.task_id, task.name) and only in (None, task.dag_id):
            console.print(f"\n{task.log}")


def _print_timelines(console: Console, run: Run, runs: list[DagRunRecord]) -> None:
    sought = [each for each in runs if each.is_only_sought and each.state == "success"]
    hidden = set(map(id, sought[:-_MOST_SOUGHT]))
    shown = _varied_sample([each for each in runs if id(each) not in hidden], _MOST_RUNS)
    for dag_run in shown:
        for line in _timeline(run, dag_run, console.width):
            console.print(line)
        console.print()
    if len(shown) < len(runs):
        console.print(_("All runs: {tally}", tally=tally(dag_run.state for dag_run in runs)))
    console.print(_legend([task for dag_run in shown for task in dag_run.tasks.values()]))


def _varied_sample(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` items, in their own order, with some of each outcome."""
    seen: dict[str, int] = {}
    ranks = []
    for position, item in enumerate(items):
        kind = f"{item.state} {getattr(item, 'operator', item.dag_id)}"
        seen[kind] = seen.get(kind, 0) + 1
        ranks.append((seen[kind], position))
    return [items[position] for position in sorted(position for _rank, position in sorted(ranks)[:most])]


def _timeline(run: Run, dag_run: DagRunRecord, width: int) -> Iterator[Text]:
    colour = _MARKS[dag_run.state][1]
    title = printable(f"{dag_run.dag_id}  {dag_run.run_id}  ")
    yield Text.assemble((title, "bold"), (dag_run.state, f"bold {colour}"), f"  (Airflow {run.airflow})")
    if dag_run.asset_events:
        yield Text(f"  {printable(started_by(dag_run))}", style="dim")
    if dag_run.is_only_sought:
        yield Text("  " + _("Simulated because a sensor depends on it."), style="dim")
    tasks = _varied_sample(list(dag_run.tasks.values()), _MOST_LANES)
    if not tasks:
        return
    start = tasks[0].spans[0].start
    end = max(start + 1, *(task.spans[-1].end for task in tasks))
    ids = [printable(task.name) for task in tasks]
    name_width = min(_LONGEST_NAME, max(map(cell_len, ids)))
    names = [f"  {_fitted(task_id, name_width)}  " for task_id in ids]
    details = [printable(", ".join(facts(task, with_clock=True))) for task in tasks]
    room = width - name_width - max(len(task.state) for task in tasks) - 7
    beside = room - max(map(cell_len, details)) - 2 >= _FEWEST_CELLS
    cells = max(_FEWEST_CELLS, min(80, room - (max(map(cell_len, details)) + 2) * beside))
    left = tasks[0].format_time(start)
    right = tasks[0].format_time(end)
    gap = " " * max(1, cells - cell_len(left + right))
    yield Text(f"  {' ' * name_width}  {left}{gap}{right}", style="dim")
    for task, name, detail in zip(tasks, names, details, strict=True):
        state = (f"  {task.state}", _MARKS[task.state][1])
        yield Text.assemble(
            name, _lane(task, start, end, cells), state, f", {detail}" if beside and detail else ""
        )
    if not beside:
        yield Text()
        yield from (Text(name + detail) for name, detail in zip(names, details, strict=True) if detail)
    if len(tasks) < len(dag_run.tasks):
        yield Text("  " + _("All tasks: {tally}", tally=tally(task.state for task in dag_run.tasks.values())))


def _fitted(name: str, width: int) -> str:
    return set_cell_size(f"...{name[3 - width :]}" if len(name) > width else name, width)


def _lane(task: TaskRun, start: float, end: float, cells: int) -> Text:
    axis = TimeAxis(cells, end - start)

    def cell_of(seconds: float) -> int:
        return min(cells - 1, int(axis.x(seconds - start)))

    # Each cell shows the state in which the task spent most of that time.
    shares: list[dict[str, float]] = [{} for _cell in range(cells)]
    step = (end - start) / cells
    for state, began, ended in task.spans:
        for cell in range(cell_of(began), cell_of(ended) + 1):
            overlap = min(ended, start + (cell + 1) * step) - max(began, start + cell * step)
            shares[cell][state] = shares[cell].get(state, 0) + overlap
    marks = [_MARKS[max(share, key=share.__getitem__) if share else "none"] for share in shares]
    pokes = set(map(cell_of, task.pokes))
    if len(pokes) <= sum(map(bool, shares)) / 2:  # any denser, and they would hide the states
        for cell in pokes:
            marks[cell] = (_POKE, marks[cell][1])
    if task.state in FINISHED:
        marks[cell_of(task.spans[-1].start)] = _MARKS[task.state]
    return Text.assemble(*((mark * len(list(same)), colour) for (mark, colour), same in groupby(marks)))


def _legend(tasks: list[TaskRun]) -> Text:
    states = {span.state for task in tasks for span in task.spans} - {"none"}
    entries = [(f"{mark} {state}  ", colour) for state, (mark, colour) in _MARKS.items() if state in states]
    return Text.assemble(*entries, f"{_POKE} poke" if any(task.pokes for task in tasks) else "")


def _remarks(run: Run, only: str | None) -> Iterator[tuple[str, str]]:
    stuck = [task for task in needing_explanation(run) if only in (None, task.dag_id)]
    failed = [task for task in run.tasks if task.failure and only in (None, task.dag_id)]
    # One that waits for an upstream task says least, so it is explained only if there is room.
    causes = [task for task in stuck if task.state != "none"]
    explained = _varied_sample(causes if len(stuck) > _MOST_EXPLAINED and causes else stuck, _MOST_EXPLAINED)
    for task in _varied_sample(failed, _MOST_EXPLAINED):
        assert task.failure
        where = task.failure.traceback[-1] if task.failure.traceback else task.location
        message = task.failure.message[:2000].removeprefix(f"{where}: ")
        yield f"{task.name} ({where}): {task.failure.name}: {message}", "red"
    for task in explained:
        yield str(why(run, task)), "default"
    for kind, text in note_lines(run, only)[:_MOST_LANES]:
        if kind != "stopped":  # simulate() has printed it
            yield f"! {text}", "dim" if kind in ("leniency", "settings") else "yellow"
