"""Airflow's two backoff formulas: one for the waits between pokes, one for the waits between tries.

Both grow a base and add jitter, so that tasks which started together do not keep calling a service at the
same moment. The jitter is a hash rather than a random number. Any process can therefore work out the same
wait again, and nothing has to be stored.
"""

import math
from hashlib import sha1

from deferlab.sdk.config import Config


def with_jitter(base: int, *identity: object) -> int:
    """A whole number from `base` up to, but not including, twice `base`.

    The same `identity`, such as the ids of the DAG and the task, always gives the same number.
    """
    digest = sha1("#".join(map(str, identity)).encode(), usedforsecurity=False).digest()
    return base + int.from_bytes(digest) % base


def poke_base(poke_interval: float, poke_count: int) -> int:
    """The shortest wait after a poke, in seconds: half of `poke_interval` at first, then doubling."""
    return max(1, int(poke_interval * 2 ** (poke_count - 2)))


def retry_delay(
    delay: float,
    multiplier: float,
    ceiling: float | None,
    failed_try: int,
    *identity: object,
    longest: int = Config.max_task_retry_delay,
) -> float:
    """The seconds to wait after a failed try.

    :param delay: the task's `retry_delay`, in seconds.
    :param multiplier: its `retry_exponential_backoff`. With 0 or 1 every wait is exactly `delay`.
    :param ceiling: its `max_retry_delay` in seconds, or None.
    :param failed_try: the number of the try that has just failed, counted from 1.
    :param identity: what the jitter is computed from.
    :param longest: the deployment's own ceiling, [core] max_task_retry_delay.
    """
    if multiplier is True:
        multiplier = 2.0
    if multiplier <= 0 or multiplier == 1:
        return delay  # not even the ceiling applies
    try:
        base = max(1, math.ceil(delay * float(multiplier) ** (failed_try - 1)))
    except OverflowError:
        base = longest
    return min(with_jitter(base, *identity, failed_try), longest, ceiling or math.inf)
