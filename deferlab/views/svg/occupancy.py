"""How many tasks are where, over time: the numbers behind the timeline, the cluster and the three modes."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import accumulate, pairwise
from typing import NamedTuple

from deferlab import events
from deferlab.engine import settings
from deferlab.engine.slots import Limit
from deferlab.results.record import Span, TaskRun
from deferlab.run import Run
from deferlab.sdk.states import DEFERRED, HOLDS_SLOT, SCHEDULED

Series = list[tuple[float, int]]  # each new count, with the time from which it holds
# A task stays scheduled for up to one scheduler loop even when slots are free.
_USUAL_SCHEDULING = 1 + settings.SCHEDULED_TO_QUEUED + 0.05


class Outage(NamedTuple):
    """A time during which the triggerer with that number was not running."""

    triggerer: int
    start: float
    end: float


def series(spans: Iterable[Span]) -> Series:
    """How many spans cover each moment."""
    changes: defaultdict[float, int] = defaultdict(int, {0.0: 0})
    for _state, start, end in spans:
        changes[start] += 1
        changes[end] -= 1
    times = [at for at in sorted(changes) if at < math.inf and (changes[at] or not at)]
    return list(zip(times, accumulate(map(changes.__getitem__, times)), strict=True))


def spans_by_state(tasks: Iterable[TaskRun]) -> defaultdict[str, list[Span]]:
    """The spans of all these tasks, by state. Each task's last span is extended for ever."""
    found: defaultdict[str, list[Span]] = defaultdict(list)
    for task in tasks:
        *earlier, (state, start, _end) = task.spans
        for span in earlier:
            found[span.state].append(span)
        found[state].append(Span(state, start, math.inf))
    return found


def slots_in_use(spans: Mapping[str, list[Span]]) -> Series:
    """How many tasks hold a slot over time, from the result of `spans_by_state`."""
    return series(span for state in HOLDS_SLOT for span in spans.get(state, ()))


def is_held_back(span: Span) -> bool:
    """Whether this is a stay in `scheduled` that a full limit made longer."""
    return span.state is SCHEDULED and span.end - span.start > _USUAL_SCHEDULING


def averaged(counts: Series, end: float, cells: int) -> list[tuple[float, float]]:
    """The mean count in each of so many equal parts of the time."""
    width = end / cells
    sums = [0.0] * cells
    for (start, count), (until, _next) in pairwise([*counts, (end, 0)]):
        for cell in range(int(start / width), min(int(until / width) + 1, cells)) if count else ():
            sums[cell] += count * (min(until, (cell + 1) * width) - max(start, cell * width))
    return [(cell * width, total / width) for cell, total in enumerate(sums)]


def peak(counts: Series) -> int:
    """The highest count at any time."""
    return max(count for _at, count in counts)


def tightest_shared_limit(run: Run) -> Limit | None:
    """The smallest limit of which every task takes one slot, not counting deferred tasks. Or None."""
    claimed: Counter[Limit] = Counter()
    for claims, tasks in Counter(task.claims for task in run.tasks).items():
        claimed.update(
            {limit: tasks for limit, weight in claims if weight == 1 and DEFERRED not in limit.counts}
        )
    shared = [limit for limit, tasks in claimed.items() if tasks == len(run.tasks)]
    return min(shared, key=lambda limit: limit.size, default=None)


def limit_name(limit: Limit) -> str:
    """A limit's label, such as ``parallelism`` or ``pool db``."""
    if limit.kind != "pool":
        return limit.kind
    return limit.scope[0] if "pool" in limit.scope[0] else f"pool {limit.scope[0]}"


def outages(run: Run) -> list[Outage]:
    """When each triggerer was not running."""
    down: dict[int, float] = {}
    found = []
    for event in events.TRIGGERER.among(run.history.by_task.get(None, ())):
        phase, number = event.value
        if phase != "start":
            down[number] = event.at
        elif number in down or event.at:
            found.append(Outage(number, down.pop(number, 0.0), event.at))
    return found + [Outage(number, since, run.duration) for number, since in down.items()]
