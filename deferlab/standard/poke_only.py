"""Sensors that keep state between pokes, and so refuse reschedule mode."""

from deferlab.messages import Message
from deferlab.sdk.sensor import BaseSensorOperator


def poke_mode_only(sensor: type[BaseSensorOperator]) -> type[BaseSensorOperator]:
    """A class decorator: the sensor raises `ValueError` if it is given any mode but "poke"."""

    def set_mode(self: BaseSensorOperator, mode: str) -> None:
        if mode != "poke":
            raise ValueError(Message("{sensor} works in poke mode only.", sensor=sensor.__name__))

    sensor.mode = property(lambda self: "poke", set_mode)  # type: ignore[assignment]
    return sensor


def refuses_reschedule(kind: type) -> bool:
    """Whether `poke_mode_only` was applied to the class, or to a base of it."""
    return isinstance(getattr(kind, "mode", None), property)
