"""One function of a client library, and what takes its place."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Replacement(NamedTuple):
    """Put `function` where the class or module `holder` has `name`."""

    holder: Any
    name: str
    function: Callable[..., Any]


def is_own(function: object, package: str) -> bool:
    """Whether that package defines the function. If not, a test has put a mock there, which must be kept."""
    module = getattr(function, "__module__", None)
    return isinstance(module, str) and module.startswith(package)
