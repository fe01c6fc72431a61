"""Variables: text that every task of a simulation can read and write."""

import json
from typing import Any

from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.exceptions import AirflowRuntimeError, ValidationError

_UNSET: Any = object()


def _get(key: str, default: Any, as_json: bool, missing: type[Exception]) -> Any:
    around = runtime.installation()
    if around and key in around.variables:
        try:
            return json.loads(around.variables[key]) if as_json else around.variables[key]
        except json.JSONDecodeError:
            if missing is KeyError:  # Airflow 3 reports it as if the Variable were missing
                raise
    if default is _UNSET:
        raise missing(
            Message("There is no Variable {key!r}. Give it with --var, or variables= in Python.", key=key)
        )
    return default


class _Writable:
    @staticmethod
    def set(key: str, value: Any, description: str | None = None, serialize_json: bool = False) -> None:
        around = runtime.PARSING.get() or runtime.task_installation()
        if around.release.variable_must_be_text and not serialize_json and not isinstance(value, str):
            raise ValidationError(Message("A Variable holds text: use str(value) or serialize_json=True."))
        around.variables[key] = json.dumps(value, indent=2) if serialize_json else str(value)

    @staticmethod
    def delete(key: str) -> None:
        runtime.task_installation().variables.pop(key, None)


class Variable(_Writable):
    """``airflow.sdk.Variable``."""

    @staticmethod
    def get(key: str, default: Any = _UNSET, deserialize_json: bool = False) -> Any:
        return _get(key, default, deserialize_json, AirflowRuntimeError)


class ModelsVariable(_Writable):
    """``airflow.models.Variable``, which names its default and its error differently."""

    @staticmethod
    def get(key: str, default_var: Any = _UNSET, deserialize_json: bool = False) -> Any:
        return _get(key, default_var, deserialize_json, KeyError)
