"""Small functions and constants that DAG files written for Airflow 2 import."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from deferlab.sdk.definitions import timezone

XCOM_RETURN_KEY = "return_value"


def days_ago(n: int, hour: int = 0, minute: int = 0, second: int = 0, microsecond: int = 0) -> datetime:
    """Midnight UTC, or the time given, `n` days before today."""
    today = timezone.utcnow().replace(hour=hour, minute=minute, second=second, microsecond=microsecond)
    return today - timedelta(days=n)


def apply_defaults(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` unchanged: every operator gets its `default_args` without this decorator."""
    return function


def is_venv_installed() -> bool:
    """Always True, so that a DAG file goes on to define its virtualenv tasks."""
    return True
