"""What the timeline says on hover and on a click: each task's states, marks and log."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from deferlab import events
from deferlab.events import Event
from deferlab.locales import _
from deferlab.results.record import LogLine, TaskRun
from deferlab.views.base.plain_text import facts
from deferlab.views.svg.markup import gaps
from deferlab.views.svg.occupancy import series, spans_by_state
from deferlab.views.svg.states import CODES
from deferlab.views.svg.tracks import Track

MOST_LOG_LINES = 6000  # over all tasks
_FEWEST_LOG_LINES = 12
_LONGEST_LOG = 1000
_LONGEST_LINE = 2000


def task_details(task: TaskRun, track: Track, name: str, log_lines: int) -> dict[str, Any]:
    """One task's data for timeline.js, with about `log_lines` lines of its log."""
    return {
        "name": name,
        "facts": " · ".join([task.operator, *facts(task)]),
        "times": gaps([span.start for span in track.spans]),
        "states": [CODES[span.state] for span in track.spans],
        "markTimes": gaps([at for _name, at in track.marks]),
        "marks": [name for name, _at in track.marks],
        "log": _log(task, min(max(log_lines, _FEWEST_LOG_LINES), _LONGEST_LOG)),
    }


def _log(task: TaskRun, most: int) -> list[tuple[float, str, str]]:
    def row(event: Event[tuple[str, str]]) -> tuple[float, str, str]:
        when = task.history.start + timedelta(seconds=event.at)
        line = LogLine(event.at, when, task.try_number, event.actor, *event.value)
        shown = str(line)
        return line.at, line.level, shown if len(shown) <= _LONGEST_LINE else f"{shown[:_LONGEST_LINE]}…"

    log = task.events_of(events.LOG)  # task.log would format a time for every line, shown or not
    if len(log) <= most:
        return list(map(row, log))
    head = log[: most // 2]
    tail = log[-(most // 2) :]
    code = f"run.tasks[{task.index}].log"
    left_out = _(
        "… {count} lines are left out here. {code} has them all.",
        count=len(log) - len(head) - len(tail),
        code=code,
    )
    return [*map(row, head), (head[-1].at, "GAP", left_out), *map(row, tail)]


def state_counts(tasks: Sequence[TaskRun]) -> dict[int, list[list[int]]]:
    """For a lane of many tasks: how many are in each state over time, by the state's code."""
    return {CODES[state]: packable(series(spans)) for state, spans in spans_by_state(tasks).items()}


def packable(counts: Sequence[tuple[float, int]]) -> list[list[int]]:
    """A series of counts as two lists, which compress well: the `gaps` between times, and the counts."""
    return [gaps([at for at, _count in counts]), [count for _at, count in counts]]
