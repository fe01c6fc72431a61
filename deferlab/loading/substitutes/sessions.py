"""Airflow 2's database sessions. Code can pass one on; a task that queries it has reached a placeholder."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from deferlab.sdk.definitions.placeholders import Placeholder


def provide_session(function: Callable[..., Any]) -> Callable[..., Any]:
    """A decorator that fills in the argument `session`, unless the caller gives it."""
    position = list(inspect.signature(function).parameters).index("session")

    @wraps(function)
    def with_session(*args: Any, **kwargs: Any) -> Any:
        if len(args) <= position:
            kwargs.setdefault("session", Placeholder("session"))
        return function(*args, **kwargs)

    return with_session
