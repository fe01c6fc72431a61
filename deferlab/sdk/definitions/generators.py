"""Call a user's function that may be written with ``yield``."""

import inspect
from collections.abc import Callable
from typing import Any


def call_to_end(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """What `function` returns. A generator function is first run to its end, as Airflow runs one."""
    result = function(*args, **kwargs)
    if inspect.isgenerator(result) and inspect.isgeneratorfunction(function):
        try:
            while True:
                next(result)
        except StopIteration as end:
            return end.value
    return result
