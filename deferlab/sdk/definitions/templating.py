"""Jinja templates in `template_fields`, rendered at the start of every execution."""

import json
import os
import random
import time
import uuid
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import dateutil.parser
import dateutil.relativedelta
import dateutil.tz
import pendulum

from deferlab.machine.isolation.plaindata import Shared
from deferlab.sdk import runtime
from deferlab.sdk.definitions import placeholders
from deferlab.sdk.definitions.arguments import as_list
from deferlab.sdk.runtime import Context

if TYPE_CHECKING:
    import jinja2

    from deferlab.sdk.dag import DAG
    from deferlab.sdk.operator import BaseOperator

DATE_FORMATS: dict[str, Callable[[Any], str]] = {
    "ds": lambda date: date.strftime("%Y-%m-%d"),
    "ds_nodash": lambda date: date.strftime("%Y%m%d"),
    "ts": lambda date: date.isoformat(),
    "ts_nodash": lambda date: date.strftime("%Y%m%dT%H%M%S"),
    "ts_nodash_with_tz": lambda date: date.isoformat().replace("-", "").replace(":", ""),
}


def ds_add(ds: str, days: int) -> str:
    """The date `days` after `ds`. Both dates are text, as YYYY-MM-DD."""
    return (datetime.fromisoformat(str(ds)) + timedelta(days)).strftime("%Y-%m-%d")


def ds_format(ds: str, input_format: str, output_format: str) -> str:
    """The date `ds`, rewritten from one ``strftime`` format to another."""
    return datetime.strptime(str(ds), input_format).strftime(output_format)


def ds_format_locale(ds: str, input_format: str, output_format: str, locale: Any = None) -> str:
    """The date `ds`, rewritten from a ``strptime`` format to one of Babel's, in a language such as "es"."""
    from babel.dates import format_datetime  # slow to import

    return format_datetime(datetime.strptime(str(ds), input_format), output_format, locale=locale or "en_US")


def datetime_diff_for_humans(dt: datetime, since: Any = None) -> str:
    """How far `dt` is from `since`, or from now, in words such as "2 hours ago"."""
    return pendulum.instance(dt).diff_for_humans(since)


macros = SimpleNamespace(
    datetime=datetime,
    timedelta=timedelta,
    dateutil=dateutil,
    json=json,
    time=time,
    uuid=uuid,
    random=random.random,
    ds_add=ds_add,
    ds_format=ds_format,
    ds_format_locale=ds_format_locale,
    datetime_diff_for_humans=datetime_diff_for_humans,
)


class literal(Shared):
    """A value that is not to be read as a template."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def resolve(self, context: Context) -> Any:
        """The value as it was given. The renderer calls this in place of rendering it."""
        return self.value


def render(value: Any, task: "BaseOperator", context: Context) -> Any:
    """`value` with its templates filled in, under the Jinja settings of the task's DAG."""
    return _renderer_for(task).render(value, task, context)


def render_fields(task: "BaseOperator", context: Context) -> None:
    """Replace each of the task's `template_fields` with its rendered value."""
    _renderer_for(task).render_fields(task, task, context)


def _renderer_for(task: "BaseOperator") -> "Renderer":
    renderers = runtime.task_installation().renderers
    if task.dag not in renderers:
        renderers[task.dag] = Renderer(task.dag)
    return renderers[task.dag]


class Renderer:
    """Renders the templates of one DAG, compiling each once. With no DAG, it has Airflow's defaults."""

    def __init__(self, dag: "DAG | None") -> None:
        self._dag = dag
        self._environment = lru_cache(self._make_environment)
        self._compile = lru_cache(maxsize=None)(
            lambda text, native: self._environment(native).from_string(text)
        )

    def render_fields(self, target: Any, task: "BaseOperator", context: Context) -> None:
        """Render the `template_fields` of `target` in place. It is the task, or an object in a field."""
        for field in target.template_fields:
            value = getattr(target, field)
            if callable(value) and not isinstance(value, Shared):
                setattr(target, field, value(context=context, jinja_env=self._environment(False)))
            elif value is not None:
                setattr(target, field, self.render(value, task, context))

    def render(self, value: Any, task: "BaseOperator", context: Context) -> Any:
        """`value` with its templates filled in, at any depth of lists, tuples, sets and dicts."""
        if id(value) in task._already_resolved:
            return value
        if isinstance(value, str):
            if placeholders.MARK in value:
                if isinstance(value, placeholders.Placeholder) or task._is_stand_in:
                    return value
                placeholders.stop_at(placeholders.name_of(value))
            dag = self._dag
            native = task.render_template_as_native_obj if dag else False
            native = bool(dag and dag.render_template_as_native_obj) if native is None else native
            if value.endswith(tuple(task.template_ext)):
                return self._environment(native).get_template(value).render(context)
            plain = "{" not in value and not native and not (dag and dag.jinja_environment_kwargs)
            return value.removesuffix("\n") if plain else self._compile(value, native).render(context)
        if isinstance(value, Shared) and hasattr(value, "resolve"):  # a task's result, or a DAG parameter
            return value.resolve(context)
        if isinstance(value, dict):
            return {key: self.render(item, task, context) for key, item in value.items()}
        if isinstance(value, tuple) and hasattr(value, "_make"):  # a named tuple
            return value._make(self.render(item, task, context) for item in value)
        if isinstance(value, list):
            return [self.render(item, task, context) for item in value]
        if type(value) in (tuple, set):
            return type(value)(self.render(item, task, context) for item in value)
        if hasattr(value, "template_fields") and not isinstance(value, Shared | type):
            self.render_fields(value, task, context)
        return value

    def _make_environment(self, native: bool) -> "jinja2.Environment":
        # Most DAGs have no template, and Jinja is slow to import.
        from jinja2 import FileSystemLoader, StrictUndefined
        from jinja2.nativetypes import NativeEnvironment
        from jinja2.sandbox import SandboxedEnvironment, is_internal_attribute

        dag = self._dag
        options: dict[str, Any] = {}
        if dag:
            folders = [os.path.dirname(dag.fileloc), *as_list(dag.template_searchpath)]
            options = {
                "loader": FileSystemLoader(folders),
                "undefined": dag.template_undefined or StrictUndefined,
                "extensions": ["jinja2.ext.do"],
            } | (dag.jinja_environment_kwargs or {})
        environment = (NativeEnvironment if native else SandboxedEnvironment)(**options)
        # Unlike Jinja's own sandbox, Airflow's allows names with one leading underscore.
        vars(environment)["is_safe_attribute"] = lambda obj, name, _: not is_internal_attribute(obj, name)
        environment.filters.update({name: partial(_unless_none, form) for name, form in DATE_FORMATS.items()})
        if dag:
            environment.globals.update(dag.user_defined_macros or {})
            environment.filters.update(dag.user_defined_filters or {})
        return environment


def _unless_none(form: Callable[[Any], str], date: Any) -> str | None:
    return None if date is None else form(date)
