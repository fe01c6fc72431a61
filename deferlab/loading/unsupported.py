"""Names that real Airflow has and deferlab lacks. They can be imported, and are refused when used."""

import sys
from abc import ABCMeta
from functools import cache
from typing import Any, NoReturn

from deferlab.machine import notes
from deferlab.machine.usercode import is_user_file
from deferlab.sdk.exceptions import AirflowException


class _Unsupported(ABCMeta):
    """A class, so that it also serves in annotations and as a base class, even beside a trigger."""

    _feature: str

    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        notes.refuse(cls._feature)

    __str__ = __format__ = __fspath__ = __add__ = __radd__ = __call__  # it stood for a constant

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_") or not is_user_file(sys._getframe(1).f_code.co_filename):
            raise AttributeError(name)
        notes.refuse(f"{cls._feature}.{name}")


@cache
def unsupported(path: str, name: str, area: str = "") -> type:
    """Exceptions are real ones, since code needs them to catch and to raise."""
    if name.endswith("Warning"):
        return type(name, (DeprecationWarning,), {})
    if path.endswith("exceptions") or name.endswith(("Error", "Exception")):
        return _exception(name)
    return _Unsupported(name, (), {"_feature": f"{area} ({path}.{name})" if area else f"{path}.{name}"})


@cache
def _exception(name: str) -> type:
    return type(name, (AirflowException,), {})
