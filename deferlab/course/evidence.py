"""A simulation as real Airflow 3.4 would show it at its end: listings and logs, and nothing else."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from html import escape

from deferlab import events
from deferlab.engine.transitions import TRIGGERER
from deferlab.locales import _
from deferlab.messages import DeferlabError, Message
from deferlab.results.record import DagRunRecord, LogLine, Record, TaskRun
from deferlab.sdk.states import DEFERRED, FINISHED, NONE, RUNNING

_STATUS_EVERY = 60  # seconds between a triggerer's counts of its triggers
_BLOCKED = "Triggerer's async thread was blocked for "
_BLOCKED_ADVICE = (
    "This is likely caused by a badly-written trigger."
    " Set PYTHONASYNCIODEBUG=1 to get more information on overrunning coroutines."
)


class Printout(str):
    """Text as a terminal shows it. In a notebook, a long line scrolls and does not wrap."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre style="white-space:pre;overflow-x:auto">{escape(self)}</pre>'


class Evidence:
    """What someone on call can see of a simulation. It gives neither the Dags nor a timeline.

    :param now: its `until`, in seconds. A record ends earlier if nothing more happens.
    """

    def __init__(self, record: Record, now: float) -> None:
        self._record = record
        self._now = now

    def __repr__(self) -> str:
        return f"<Airflow at {self._date(self._now)}: {', '.join(self._dag_ids())}>"

    def pools(self) -> Printout:
        """The output of ``airflow pools list``."""
        rows = [
            (name, pool.slots, "Default pool" if name == "default_pool" else "", pool.include_deferred, None)
            for name, pool in self._record.settings.pools.items()
        ]
        return _listing("pools list", "pool slots description include_deferred team_name", rows)

    def runs(self, dag_id: str) -> Printout:
        """The output of ``airflow dags list-runs``: the Dag's runs, the latest first."""
        rows = [
            (
                dag_id,
                run.run_id,
                run.state,
                run.run_id.partition("__")[2].partition("_")[0],  # a run's id is made from `run_after`
                _logical_date(run),
                self._date(run.started_at),
                self._date(run.ended_at),
            )
            for run in reversed(self._runs(dag_id))
        ]
        columns = "dag_id run_id state run_after logical_date start_date end_date"
        return _listing(f"dags list-runs {dag_id}", columns, rows)

    def states(self, dag_id: str) -> Printout:
        """The output of ``airflow tasks states-for-dag-run``, for the Dag's latest run."""
        run = self._runs(dag_id)[-1]
        columns = "dag_id logical_date task_id state start_date end_date"
        has_mapped = any(task.map_index >= 0 for task in run.tasks.values())
        rows = []
        for task in run.tasks.values():
            state = "" if task.state is NONE else task.state
            row = [dag_id, _logical_date(run), task.task_id, state, *map(self._date, _start_and_end(task))]
            rows.append([*row, "" if task.map_index < 0 else task.map_index] if has_mapped else row)
        command = f"tasks states-for-dag-run {dag_id} {run.run_id}"
        return _listing(command, f"{columns} map_index" if has_mapped else columns, rows)

    def log(self, dag_id: str, task_id: str, last: int = 12) -> Printout:
        """The `last` entries of a task's log, in the Dag's latest run."""
        tasks = self._runs(dag_id)[-1].tasks
        if task_id not in tasks:
            raise DeferlabError(
                Message(
                    "There is no task {task}. The tasks are: {known}.", task=task_id, known=", ".join(tasks)
                )
            )
        # deferlab tells the task that blocked the loop. Airflow cannot, and logs it for the triggerer.
        log = tasks[task_id].log
        return _tail([line for line in log if not line.text.startswith(_BLOCKED)], last)

    def triggerer_log(self, last: int = 12) -> Printout:
        """The `last` entries of the first triggerer's own log. What a trigger logs is in its task's log."""
        start = self._record.history.start
        entries = sorted(_triggerer_entries(self._record, self._now), key=lambda entry: entry[0])
        lines = [
            LogLine(at, start + timedelta(seconds=at), 0, TRIGGERER, "INFO", text) for at, text in entries
        ]
        return _tail(lines, last)

    def _dag_ids(self) -> list[str]:
        return sorted({run.dag_id for run in self._record.runs})

    def _runs(self, dag_id: str) -> list[DagRunRecord]:
        if runs := [run for run in self._record.runs if run.dag_id == dag_id]:
            return runs
        known = ", ".join(self._dag_ids())
        raise DeferlabError(Message("No Dag {dag} has run. These have: {known}.", dag=dag_id, known=known))

    def _date(self, at: float | None) -> str:
        return "" if at is None else (self._record.history.start + timedelta(seconds=at)).isoformat()


def _logical_date(run: DagRunRecord) -> str:
    return run.logical_date.isoformat() if run.logical_date else ""


def _start_and_end(task: TaskRun) -> tuple[float | None, float | None]:
    """Its `start_date` and `end_date`. Each launch sets them anew, but one that resumes keeps the start."""
    start = None
    end = None
    resumes = False
    previous = NONE
    for span in task.spans:
        if span.state is RUNNING:
            start = start if resumes and start is not None else span.start
            end = None
            resumes = False
        elif span.state is DEFERRED:
            resumes = True
        elif span.state in FINISHED or previous is RUNNING:
            start = span.start if start is None else start
            end = span.start
        previous = span.state
    return start, end


def _listing(command: str, columns: str, rows: Sequence[Sequence[object]]) -> Printout:
    cells = [columns.split(), *([str(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    head, *body = (" | ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    rule = "=+=".join("=" * width for width in widths)
    return Printout("\n".join([f"$ airflow {command}", head, rule, *body]))


def _tail(lines: Sequence[LogLine], last: int) -> Printout:
    if not isinstance(last, int) or last < 1:
        raise DeferlabError(Message("last must be a number of lines, not {value!r}.", value=last))
    shown = [*(["..."] if len(lines) > last else []), *map(str, lines[-last:])]
    return Printout("\n".join(shown) or _("(This log is empty.)"))


def _triggerer_entries(record: Record, now: float) -> Iterator[tuple[float, str]]:
    """What triggerer 0 logs about itself, each with its time. A crash leaves no line."""
    changes = [(e.at, e.value[0]) for e in events.TRIGGERER.among(record.events) if e.value[1] == 0]
    up_since = 0.0 if record.settings.triggerers else None
    for at, phase in [*changes, (now, "end")]:
        if up_since is not None:
            yield from _entries_while_up(record, up_since, at)
        up_since = at if phase == "start" else None
        if phase == "start":
            yield at, "Starting the triggerer"
        elif phase == "stop":
            yield at, "Exiting gracefully upon receiving signal 15"
            yield at, "Waiting for triggers to clean up"
            yield at, "Exited trigger loop"


def _entries_while_up(record: Record, start: float, end: float) -> Iterator[tuple[float, str]]:
    threshold = record.settings.config.blocked_main_thread_warning_threshold
    stalls = [
        (event.at, event.at + event.value.seconds)
        for event in events.BLOCKED.among(record.events)
        if event.value.triggerer == 0 and start <= event.at < end
    ]
    for began, ended in stalls:
        if ended - began > threshold and ended <= end:
            exceeding = f"exceeding the configured warning threshold of {threshold:.2f} seconds."
            yield ended, f"{_BLOCKED}{ended - began:.2f} seconds, {exceeding} {_BLOCKED_ADVICE}"
    triggers = [
        (event.at, event.task, event.value[0])
        for event in events.TRIGGER.among(record.events)
        if event.value[1] == 0 and event.at >= start
    ]
    watchers = [
        (event.at, event.value.watcher, event.value.phase)
        for event in events.WATCHER.among(record.events)
        if event.value.triggerer == 0 and event.at >= start
    ]
    at = start
    while True:
        at += _STATUS_EVERY
        at = next((ended for began, ended in stalls if began < at < ended), at)  # a blocked loop logs late
        if at >= end:
            return
        yield at, f"{_count_running(triggers, at)} triggers currently running"
        yield at, f"{_count_running(watchers, at)} watchers currently running"


def _count_running(steps: Sequence[tuple[float, object, str]], at: float) -> int:
    latest = {name: phase for when, name, phase in steps if when <= at}
    return sum(phase in ("start", "event") for phase in latest.values())
