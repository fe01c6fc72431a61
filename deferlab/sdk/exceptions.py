"""Airflow's exceptions. Most are how a task asks for its next state, and several are no errors at all."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deferlab.sdk.trigger import BaseTrigger


class AirflowException(Exception):
    """Fails the try; a retry follows if one is left."""


class AirflowFailException(AirflowException):
    """Fails the task, whatever retries are left."""


class AirflowSensorTimeout(AirflowException):
    """The sensor waited too long. No retry follows."""


class AirflowSkipException(AirflowException):
    """Ends the task as skipped."""


class AirflowRescheduleException(AirflowException):
    """Gives the slot back until `reschedule_date`."""

    def __init__(self, reschedule_date: datetime) -> None:
        self.reschedule_date = reschedule_date


class TaskDeferralError(AirflowException):
    """The trigger failed."""


class TaskDeferralTimeout(AirflowException):
    """The timeout given to ``defer`` passed."""


class DownstreamTasksSkipped(AirflowException):
    """Ends a branching task with success, before it can return a value."""


# The rest derive from BaseException, so that `except Exception` in a task does not swallow them.


class AirflowTaskTimeout(BaseException):
    """`execution_timeout` passed."""


class AirflowTaskTerminated(BaseException):
    """The task was told to stop."""


class TaskDeferred(BaseException):
    """Gives the slot back until `trigger` fires."""

    def __init__(
        self,
        *,
        trigger: "BaseTrigger",
        method_name: str,
        kwargs: dict[str, Any] | None = None,
        timeout: timedelta | float | None = None,
    ) -> None:
        self.trigger = trigger
        self.method_name = method_name
        self.kwargs = kwargs
        self.timeout = timeout


class TaskAwaitingInput(BaseException):
    """Gives the slot back until a person answers."""

    def __init__(
        self, *, method_name: str, kwargs: dict[str, Any] | None = None, timeout: timedelta | None = None
    ) -> None:
        self.method_name = method_name
        self.kwargs = kwargs
        self.timeout = timeout


# These ask for no particular state: they fail a try, or stop a DAG file from loading.


class XComNotFound(AirflowException):
    """An upstream task did not push the key that was asked for."""


class AirflowNotFoundException(AirflowException):
    """A connection or other named thing does not exist."""


class AirflowRuntimeError(Exception):
    """The API server refused a request, such as one for a missing Variable."""


class ValidationError(ValueError):
    """A request to the API server has a value of the wrong kind. In Airflow this is pydantic's."""


class AirflowDagCycleException(AirflowException):
    """The dependencies go round in a circle."""


class DuplicateTaskIdFound(AirflowException):
    """Two tasks of one DAG have the same id."""


class TaskNotFound(AirflowException):
    """The DAG has no such task."""
