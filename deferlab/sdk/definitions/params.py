"""Parameters of DAGs and tasks."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from deferlab.messages import DeferlabError, Message
from deferlab.sdk.definitions.placeholders import unknown_in
from deferlab.sdk.exceptions import AirflowException

_UNSET: Any = object()


class ParamValidationError(AirflowException, DeferlabError):
    """A parameter has no value, or one that its schema forbids."""


class Param:
    """A default, and the JSON Schema that the value must satisfy."""

    def __init__(
        self, default: Any = _UNSET, description: str | None = None, source: str | None = None, **schema: Any
    ) -> None:
        self.required = default is _UNSET
        self.value = None if self.required else default
        self.description = description
        self.schema = schema.get("schema", schema)


def param_values(params: Mapping[str, Any]) -> dict[str, Any]:
    """`params` with each `Param` replaced by its value."""
    return {name: value.value if isinstance(value, Param) else value for name, value in params.items()}


def check_params(where: object, *layers: Mapping[str, Any], json_only: bool) -> None:
    """Check the params that result from `layers`, such as a DAG's, a task's and a run's conf.

    A later layer's value replaces an earlier one's, and has to satisfy the earlier schema.

    :raises ParamValidationError: with `where` at the start of its message.
    """
    latest = {name: given for layer in layers for name, given in layer.items()}
    rules = {name: given for layer in layers for name, given in layer.items() if isinstance(given, Param)}
    for name, value in param_values(latest).items():
        rule = rules.get(name)
        if rule and rule.required and latest[name] is rule:
            raise ParamValidationError(
                Message(
                    "{where}: the param {name!r} has no default. Give it with --conf, or conf= in Python.",
                    where=where,
                    name=name,
                )
            )
        if unknown_in(value) or (rule and unknown_in(rule.schema)):
            continue
        if reason := (json_only and _json_error(value)) or (
            rule and rule.schema and _schema_error(value, rule)
        ):
            raise ParamValidationError(
                Message(
                    "{where}: the param {name!r} is not valid: {reason}",
                    where=where,
                    name=name,
                    reason=reason,
                )
            )


def _json_error(value: Any) -> str | None:
    try:
        json.dumps(value)
    except (TypeError, ValueError) as error:
        return str(error)
    return None


def _is_date_time(value: object) -> bool:
    """Airflow takes any ISO 8601 text, although JSON Schema asks for a time zone."""
    return not isinstance(value, str) or bool(datetime.fromisoformat(value))


def _schema_error(value: Any, rule: Param) -> str | None:
    import jsonschema  # slow to import, and few DAGs have a schema

    formats = jsonschema.FormatChecker()
    formats.checks("date-time", ValueError)(_is_date_time)
    try:
        jsonschema.validate(value, rule.schema, format_checker=formats)
    except (jsonschema.ValidationError, jsonschema.SchemaError) as error:
        return str(error.message)
    return None
