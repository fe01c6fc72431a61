"""Variables: text that every task of a simulation can read and write."""

import json
import os
from typing import Any

from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions import placeholders
from deferlab.sdk.exceptions import AirflowRuntimeError, ValidationError

_UNSET: Any = object()


def _text_of(key: str) -> str | None:
    """As in Airflow, the environment hides what `Variable.set` has stored."""
    installation = runtime.installation()
    stored = installation.variables.get(key) if installation else None
    if installation and key in installation.given_variables:
        return stored
    text = os.environ.get(f"AIRFLOW_VAR_{str(key).upper()}")
    return stored if text is None else text


def placeholder_for(key: object) -> placeholders.Placeholder:
    """What stands for a Variable that was not given."""
    message = Message(
        "Variables that are not set became placeholders: {name}. Give them with --var KEY=VALUE.", name=key
    )
    return placeholders.unset(f"Variable {key}", message)


def _get(key: str, default: Any, as_json: bool, missing: type[Exception]) -> Any:
    installation = runtime.installation()
    if (text := _text_of(key)) is not None:
        runtime.secrets().add_variable(key, text)
        try:
            return json.loads(text) if as_json else text
        except json.JSONDecodeError:
            if missing is KeyError:  # Airflow 3 reports it as if the Variable were missing
                raise
    if default is _UNSET:
        if installation and text is None and placeholders.may_be_unknown():
            return placeholder_for(key)
        raise missing(
            Message("There is no Variable {key!r}. Give it with --var, or variables= in Python.", key=key)
        )
    if installation:
        installation.secrets.add(default, key)
    return default


class _Writable:
    @staticmethod
    def set(key: str, value: Any, description: str | None = None, serialize_json: bool = False) -> None:
        """Store `value` as text, or with `serialize_json` as JSON, until the simulation ends."""
        installation = runtime.PARSING.get() or runtime.task_installation()
        if installation.release.variable_must_be_text and not serialize_json and not isinstance(value, str):
            raise ValidationError(Message("A Variable holds text: use str(value) or serialize_json=True."))
        installation.variables[key] = json.dumps(value, indent=2) if serialize_json else str(value)
        installation.secrets.add_variable(key, installation.variables[key])

    @staticmethod
    def delete(key: str) -> None:
        """Remove the Variable, if there is one."""
        runtime.task_installation().variables.pop(key, None)


class Variable(_Writable):
    """Named text that every task can read and write, as ``airflow.sdk.Variable``.

    Unlike an attribute of the operator, it survives a reschedule or a deferral. Each simulation starts from
    the values given as ``variables=``. Use it through `get`, `set` and `delete`.

    Example::

        from deferlab import DAG, PythonOperator, Variable, simulate

        with DAG("example") as dag:
            PythonOperator(task_id="read", python_callable=lambda: Variable.get("region"))
        simulate(dag, variables={"region": "eu"})["read"].return_value  # 'eu'
    """

    @staticmethod
    def get(key: str, default: Any = _UNSET, deserialize_json: bool = False) -> Any:
        """The Variable's text.

        :param key: its name.
        :param default: what to return if it does not exist.
        :param deserialize_json: read the text as JSON.
        :raises AirflowRuntimeError: if it does not exist and there is no default.
        """
        return _get(key, default, deserialize_json, AirflowRuntimeError)


class ModelsVariable(_Writable):
    """``airflow.models.Variable``, which names its default and its error differently."""

    @staticmethod
    def get(key: str, default_var: Any = _UNSET, deserialize_json: bool = False) -> Any:
        """The Variable's text, or else `default_var`. With neither, raises KeyError."""
        return _get(key, default_var, deserialize_json, KeyError)
