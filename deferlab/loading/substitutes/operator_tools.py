"""What the author of a custom operator imports, beside its base class."""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any

from deferlab.messages import Message
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.standard.python import call_with_context


def poke_mode_only(sensor: type[BaseSensorOperator]) -> type[BaseSensorOperator]:
    """A class decorator: the sensor raises `ValueError` if it is given any mode but "poke"."""

    def set_mode(self: BaseSensorOperator, mode: str) -> None:
        if mode != "poke":
            raise ValueError(Message("{sensor} works in poke mode only.", sensor=sensor.__name__))

    sensor.mode = property(lambda self: "poke", set_mode)  # type: ignore[assignment]
    return sensor


def determine_kwargs(
    func: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Mapping[str, Any]:
    """Those of `kwargs` that the signature of `func` asks for. It does not call `func`."""
    wanted: Mapping[str, Any] = call_with_context(wraps(func)(lambda *_, **wanted: wanted), args, kwargs)
    return wanted


class BaseOperatorLink:
    """A button in Airflow's UI."""
