"""Names that real Airflow has and deferlab lacks. They can be imported, and are refused when used."""

import sys
from abc import ABCMeta
from functools import cache
from typing import Any, NoReturn

from deferlab.machine import notes
from deferlab.machine.usercode import is_user_file
from deferlab.sdk.exceptions import AirflowException


class _Unsupported(ABCMeta):
    """The metaclass of a placeholder. Being a class, a placeholder works in annotations and as a base.

    It derives from ABCMeta so that a class can inherit from both a placeholder and a trigger.
    """

    _feature: str

    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        notes.refuse(cls._feature)

    # The real name may be a constant, so using it as text is refused too.
    __str__ = __format__ = __fspath__ = __add__ = __radd__ = __call__

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_") or not is_user_file(sys._getframe(1).f_code.co_filename):
            raise AttributeError(name)
        notes.refuse(f"{cls._feature}.{name}")


@cache
def unsupported(path: str, name: str) -> type:
    """A placeholder for ``path.name``.

    An exception or a warning becomes a working class, since code needs to catch and raise those.
    """
    if name.endswith("Warning"):
        return type(name, (DeprecationWarning,), {})
    if path.endswith("exceptions") or name.endswith(("Error", "Exception")):
        return _exception(name)
    return _Unsupported(name, (), {"_feature": f"{path}.{name}"})


@cache
def _exception(name: str) -> type:
    return type(name, (AirflowException,), {})
