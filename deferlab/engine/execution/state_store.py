"""``context["task_state_store"]``: values that a task keeps in Airflow's database.

They belong to one task instance, and outlast a reschedule, a deferral and a retry. An asset has a store of
the same kind, which outlasts runs too.
"""

import json
import math
from datetime import timedelta
from typing import Any

from deferlab.machine.isolation.plaindata import Shared
from deferlab.messages import Message
from deferlab.sdk.exceptions import AirflowRuntimeError, ValidationError

NEVER_EXPIRE = timedelta.max


def is_json(value: Any) -> bool:
    """Whether Airflow's API takes it as JSON. That is stricter than `json.dumps`: a tuple will not do."""
    if isinstance(value, dict):
        return all(isinstance(key, str) and is_json(item) for key, item in value.items())
    if isinstance(value, list):
        return all(map(is_json, value))
    return isinstance(value, str | int | float | None)


def _checked(key: object) -> str:
    if not isinstance(key, str):
        raise ValidationError(Message("A state store takes text as its keys, and JSON as its values."))
    return key


class StateStore(Shared):
    """JSON values by key. Each method has a twin to await, whose name starts with ``a``."""

    def __init__(self) -> None:
        self._written: dict[str, str] = {}

    def get(self, key: str, default: Any = None) -> Any:
        """A new copy of the value under `key`, or `default` if there is none."""
        return json.loads(self._written[key]) if _checked(key) in self._written else default

    def set(self, key: str, value: Any, *, retention: timedelta | None = None) -> None:
        """Store `value`. `retention` changes nothing: only a cleanup command deletes expired values.

        :raises ValueError: if it is None, or is not JSON.
        """
        if value is None:
            raise ValueError(Message("A state store cannot hold None: delete the key instead."))
        refusal = Message("A state store takes text as its keys, and JSON as its values.")
        if not is_json(value):
            raise ValidationError(refusal)
        if isinstance(value, float) and not math.isfinite(value):
            raise AirflowRuntimeError(refusal)
        self._written[_checked(key)] = json.dumps(value)

    def delete(self, key: str) -> None:
        """Forget `key`, if it is there."""
        self._written.pop(_checked(key), None)

    def clear(self) -> None:
        """Forget every key."""
        self._written.clear()

    async def aget(self, key: str, default: Any = None) -> Any:
        """`get`, to await."""
        return self.get(key, default)

    async def aset(self, key: str, value: Any, *, retention: timedelta | None = None) -> None:
        """`set`, to await."""
        self.set(key, value, retention=retention)

    async def adelete(self, key: str) -> None:
        """`delete`, to await."""
        self.delete(key)

    async def aclear(self) -> None:
        """`clear`, to await."""
        self.clear()
