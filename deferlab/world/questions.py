"""A task's question to a person, and the answer that it resumes with."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast

from deferlab.messages import Message
from deferlab.sdk.definitions.params import ParamValidationError, check_params, param_values
from deferlab.sdk.exceptions import AirflowException

Answer = dict[str, Any]


class HITLTriggerEventError(Exception):
    """A question to a person ended without an answer."""


class HITLTimeoutError(HITLTriggerEventError):
    """Nobody answered in time, and the question has no defaults."""


class HITLRejectException(AirflowException):
    """A person rejected an `ApprovalOperator` that has `fail_on_reject`."""


@dataclass
class Question:
    """What a person is asked. Making one raises `ValueError` if the options or defaults are not valid."""

    options: list[str]
    defaults: list[str] | None
    multiple: bool
    form: dict[str, Any]  # each field's default, or its Param

    def __post_init__(self) -> None:
        if not self.options:
            raise ValueError(Message("options cannot be empty."))
        if objection := self.objection_to(self.defaults or []):
            raise ValueError(objection)

    def objection_to(self, chosen: list[str], filled: Answer | None = None) -> Message | None:
        """Why Airflow would turn this answer down; None if it would accept it."""
        if not set(chosen) <= set(self.options):
            return Message(
                "{chosen} is not among the options {options}.", chosen=chosen, options=self.options
            )
        if len(chosen) > 1 and not self.multiple:
            return Message("Choosing {chosen} needs multiple=True.", chosen=chosen)
        if unknown := [name for name in filled or () if name not in self.form]:
            return Message("The form has no field {name!r}.", name=unknown[0])
        if filled is not None:
            try:
                check_params("params", self.form, param_values(self.form) | filled, json_only=False)
            except ParamValidationError as error:
                return cast(Message, error.args[0])
        return None

    def answer(self, chosen: list[str], at: datetime, user: dict[str, str] | None, filled: Answer) -> Answer:
        """The event that the task resumes with. `user` is None when a timeout took the defaults."""
        return {
            "chosen_options": chosen,
            "params_input": param_values(self.form) | filled,
            "responded_at": at,
            "responded_by_user": user,
            "timedout": user is None,
        }


def answer_in(event: Mapping[str, Any]) -> Answer:
    """The answer's own fields, out of the event that a task resumes with.

    :raises HITLTimeoutError: if the event says that nobody answered.
    """
    if "error" in event:
        raise HITLTimeoutError(Message("Nobody answered in time, and the question has no defaults."))
    names = ("chosen_options", "params_input", "responded_at", "responded_by_user", "timedout")
    return {name: event[name] for name in names}


class Replay:
    """The answers of this try, by key, for a callable that runs again from its start."""

    def __init__(self, answers: dict[str, Answer], latest: str | None = None) -> None:
        self.answers = answers
        self._latest = latest
        self._read: set[str] = set()

    def take(self, key: str) -> Answer | None:
        """The answer to that question; None if it has yet to be asked.

        :raises ValueError: if this execution has already taken it.
        """
        if key in self._read:
            raise ValueError(Message("{key!r} was asked twice. Give each question its own key=.", key=key))
        if key not in self.answers:
            self.check_latest_was_read()
            return None
        self._read.add(key)
        return self.answers[key]

    def check_latest_was_read(self) -> None:
        """Raise if the callable ran again without asking the question that was just answered."""
        if self._latest is not None and self._latest not in self._read:
            raise RuntimeError(
                Message(
                    "The answer to {key!r} was never read. If the subject changes, give a fixed key=.",
                    key=self._latest,
                )
            )
