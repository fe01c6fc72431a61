"""Small parts of Airflow that DAG files lean on, and that have no bearing on how tasks wait."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial, wraps
from typing import Any, NamedTuple, NoReturn
from weakref import WeakKeyDictionary

from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions import timezone
from deferlab.sdk.definitions.logger import LoggingMixin
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.standard.python import call_with_context

XCOM_RETURN_KEY = "return_value"
_UNSET: Any = object()
_CONFIGURATION = {
    ("operators", "default_deferrable"): "False",
    ("core", "default_timezone"): "utc",
    ("core", "executor"): "LocalExecutor",
    ("core", "max_active_tasks_per_dag"): "16",
    ("core", "max_active_runs_per_dag"): "16",
    ("sensors", "default_timeout"): "604800",
    ("webserver", "base_url"): "http://localhost:8080",
}


def __getattr__(name: str) -> Any:
    """``version`` and flags such as ``AIRFLOW_V_3_0_PLUS`` follow the release being simulated."""
    release = runtime.release().full_name
    if name == "version":
        return release
    if re.fullmatch(r"AIRFLOW_V(_\d+)+_PLUS", name):
        return [*map(int, release.split("."))] >= [*map(int, re.findall(r"\d+", name))]
    raise AttributeError(name)


def days_ago(n: int, hour: int = 0, minute: int = 0, second: int = 0, microsecond: int = 0) -> datetime:
    today = timezone.utcnow().replace(hour=hour, minute=minute, second=second, microsecond=microsecond)
    return today - timedelta(days=n)


def apply_defaults(function: Callable[..., Any]) -> Callable[..., Any]:
    """Every operator gets its `default_args` without it."""
    return function


def poke_mode_only(sensor: type[BaseSensorOperator]) -> type[BaseSensorOperator]:
    def set_mode(self: BaseSensorOperator, mode: str) -> None:
        if mode != "poke":
            raise ValueError(Message("{sensor} works in poke mode only.", sensor=sensor.__name__))

    sensor.mode = property(lambda self: "poke", set_mode)  # type: ignore[assignment]
    return sensor


def determine_kwargs(
    func: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Mapping[str, Any]:
    wanted: Mapping[str, Any] = call_with_context(wraps(func)(lambda *_, **wanted: wanted), args, kwargs)
    return wanted


def is_venv_installed() -> bool:
    return True


class _ParsingContext(NamedTuple):
    dag_id: str | None = None
    task_id: str | None = None


def get_parsing_context() -> _ParsingContext:
    return _ParsingContext()


class _Configuration:
    """``conf``: a few defaults, under any ``AIRFLOW__SECTION__KEY`` of the environment."""

    def _find(self, section: str, key: str) -> str | None:
        variable = f"AIRFLOW__{section}__{key}".upper()
        return os.environ.get(variable, _CONFIGURATION.get((section.lower(), key.lower())))

    def has_option(self, section: str, key: str) -> bool:
        return self._find(section, key) is not None

    def _read(self, convert: Callable[[str], Any], section: str, key: str, fallback: Any = _UNSET) -> Any:
        if (text := self._find(section, key)) is not None:
            return convert(text)
        if fallback is _UNSET:
            notes.refuse(f"conf.get({section!r}, {key!r})")
        return fallback

    def __getattr__(self, name: str) -> Any:
        readers: dict[str, Callable[[str], Any]] = {
            "get": str,
            "getint": int,
            "getfloat": float,
            "getboolean": lambda text: text.lower() in ("true", "t", "1"),
        }
        if name not in readers:
            raise AttributeError(name)
        return partial(self._read, readers[name])


conf = _Configuration()


class BaseOperatorLink:
    """A button in Airflow's UI."""


class BaseNotifier(LoggingMixin):
    """A notifier of your own is a callback whose fields are templates."""

    template_fields: Sequence[str] = ()

    def __init__(self, context: runtime.Context | None = None) -> None:
        super().__init__()

    def notify(self, context: runtime.Context) -> None:
        raise NotImplementedError

    def __call__(self, context: runtime.Context) -> None:
        context.update({name: getattr(self, name) for name in self.template_fields})
        context["task"].render_template(self, context)
        self.notify(context)


class BaseHook(LoggingMixin):
    """A hook of your own runs, as long as it needs no connection."""

    def __init__(self, logger_name: str | None = None, **kwargs: object) -> None:
        super().__init__()

    @classmethod
    def get_connection(cls, conn_id: str) -> NoReturn:
        notes.refuse(f"get_connection({conn_id!r})")

    get_hook = aget_connection = get_connection


_sensitive_threads: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


def sync_to_async(func: Callable[..., Any] | None = None, *, thread_sensitive: bool = True) -> Any:
    """As in asgiref, which comes with Airflow: by default all such calls queue for one thread."""
    if func is None:
        return partial(sync_to_async, thread_sensitive=thread_sensitive)

    @wraps(func)
    async def in_thread(*args: Any, **kwargs: Any) -> Any:
        work: Callable[[], Awaitable[Any]] = partial(asyncio.to_thread, func, *args, **kwargs)
        if not thread_sensitive:
            return await work()
        async with _sensitive_threads.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            return await work()

    return in_thread
