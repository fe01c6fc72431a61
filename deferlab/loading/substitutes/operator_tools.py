"""What the author of a custom operator imports, beside its base class."""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any

from deferlab.standard.python import call_with_context


def determine_kwargs(
    func: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Mapping[str, Any]:
    """Those of `kwargs` that the signature of `func` asks for. It does not call `func`."""
    wanted: Mapping[str, Any] = call_with_context(wraps(func)(lambda *_, **wanted: wanted), args, kwargs)
    return wanted


class BaseOperatorLink:
    """A button in Airflow's UI."""
