"""Call a user's function that may be written with ``yield``."""

import inspect
from collections.abc import Callable, Generator
from typing import Any

from deferlab.sdk.definitions.assets import Metadata
from deferlab.sdk.runtime import CONTEXT, Context


def call_to_end(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """What `function` returns. A generator function is first run to its end, as Airflow runs one."""
    result = function(*args, **kwargs)
    if inspect.isgenerator(result) and inspect.isgeneratorfunction(function):
        return run_to_end(result, CONTEXT.get() or args[0])  # a hook has its context only as an argument
    return result


def run_to_end(generator: Generator[Any, Any, Any], context: Context) -> Any:
    """What it returns. Each `Metadata` that it yields goes to the task's outlets, and the rest is ignored."""
    while True:
        try:
            yielded = next(generator)
        except StopIteration as end:
            return end.value
        if isinstance(yielded, Metadata):
            yielded.add_to(context["outlet_events"])
