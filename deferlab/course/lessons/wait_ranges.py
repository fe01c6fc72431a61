"""The shortest and the longest that each wait of a task can be.

One simulation has one jitter, which depends on the Dag's id. A limit that must hold on every day is checked
against these ranges.
"""

import math
from typing import Any, NamedTuple

from deferlab.durations import seconds
from deferlab.sdk.backoff import poke_base

_WAITS = 64  # more than any exercise allows, and enough for a backoff to reach its ceiling


class WaitRange(NamedTuple):
    """The bounds of one wait, in seconds."""

    shortest: float
    longest: float


def poke_waits(sensor: Any) -> list[WaitRange]:
    """A sensor's first waits between pokes, if its `timeout` does not cut them short."""
    if not sensor.exponential_backoff:
        return [WaitRange(sensor.poke_interval, sensor.poke_interval)] * _WAITS
    bases = (poke_base(sensor.poke_interval, count) for count in range(1, _WAITS + 1))
    return [_with_any_jitter(base, sensor.max_wait) for base in bases]


def retry_waits(task: Any) -> list[WaitRange]:
    """A task's first waits between tries, as if it had retries without end."""
    delay = seconds(task.retry_delay)
    multiplier = retry_multiplier(task)
    if multiplier == 1:
        return [WaitRange(delay, delay)] * _WAITS
    bases = (max(1, math.ceil(delay * multiplier**count)) for count in range(_WAITS))
    return [_with_any_jitter(base, task.max_retry_delay) for base in bases]


def retry_multiplier(task: Any) -> float:
    """By how much each retry's delay grows: 1 if it does not."""
    multiplier = task.retry_exponential_backoff
    return 2 if multiplier is True else multiplier or 1


def longest_wait(waits: list[WaitRange]) -> float:
    """The longest that any of these waits can be."""
    return max((wait.longest for wait in waits), default=0)


def shortest_total(waits: list[WaitRange]) -> float:
    """The least time that these waits can take together."""
    return sum(wait.shortest for wait in waits)


def begun_before(moment: float, waits: list[WaitRange]) -> list[WaitRange]:
    """The waits that can begin before `moment`, which counts from the start of the first."""
    return [wait for count, wait in enumerate(waits) if shortest_total(waits[:count]) < moment]


def _with_any_jitter(base: int, ceiling: Any) -> WaitRange:
    most = seconds(ceiling) if ceiling else math.inf
    return WaitRange(min(base, most), min(2 * base - 1, most))
