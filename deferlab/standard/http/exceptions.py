"""The HTTP provider's exceptions."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from deferlab.sdk.exceptions import AirflowException


class HttpErrorException(AirflowException):
    """A response had a status of 400 or more. The text begins with that status, and sensors rely on it."""

    def __init__(
        self, message: str = "", *, http_status_code: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.http_status_code = http_status_code
        self.retry_after = retry_after


class HttpMethodException(AirflowException):
    """`HttpAsyncHook` was given a method that it does not know."""


def error_for(status: int, reason: str, headers: Mapping[str, str]) -> HttpErrorException:
    """The error that a hook raises for such a response."""
    wait = _seconds_in(headers.get("Retry-After", "").strip())
    return HttpErrorException(f"{status}:{reason}", http_status_code=status, retry_after=wait)


def _seconds_in(retry_after: str) -> float | None:
    """The header holds either seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError):
        date = parsedate_to_datetime(retry_after)
        return max(0, (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
    return None
