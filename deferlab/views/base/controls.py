"""The parameters that a learner can change: their choices, where they start, and what they affect."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from deferlab.analysis.variants import with_changes
from deferlab.durations import format_duration, seconds
from deferlab.engine.settings import Pool, Settings
from deferlab.locales import _
from deferlab.messages import DeferlabError, Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.releases import RELEASES, release_named

_MOST_CHOICES = 10_000


def _durations(text: str) -> list[float | None]:
    return [None if one == "None" else int(seconds(one)) for one in text.split()]


# Each default has its neighbours, because one slot more or less can end a jam.
_SLOTS = [1, 2, 3, 4, 6, 8, 12, 15, 16, 17, 24, 31, 32, 33, 48, 64, 96, 127, 128, 129, 160, 192, 256]
_DURATIONS = {
    "poke_interval": _durations("1s 2s 5s 10s 15s 20s 30s 45s 1m 90s 2m 3m 5m 10m 15m 30m 1h"),
    "timeout": _durations("10s 20s 30s 45s 1m 2m 3m 5m 10m 15m 20m 30m 45m 1h 90m 2h 3h 6h 12h 1d 7d"),
    "max_wait": _durations("10s 20s 30s 1m 2m 5m 10m 15m 30m 1h None"),
    "execution_timeout": _durations("5s 10s 20s 30s 45s 1m 2m 3m 5m 10m 15m 20m 30m 45m 1h 2h 6h None"),
}
_TASK_ARGUMENTS: dict[str, Sequence[Any]] = {
    **_DURATIONS,
    "mode": ["poke", "reschedule"],
    "retries": range(6),
    **dict.fromkeys(("exponential_backoff", "soft_fail", "deferrable"), (False, True)),
}
BUILT_IN: dict[str, Sequence[Any]] = {
    **_TASK_ARGUMENTS,
    **dict.fromkeys(("max_active_tasks", "parallelism", "pool_slots"), _SLOTS),
    "triggerers": range(5),
    "airflow": [release.name for release in RELEASES],
}
UNSET: Any = object()  # no value was given; None is a value
MIXED: Any = object()  # the tasks differ, and each keeps its own value


@dataclass(frozen=True)
class Control:
    """One parameter. Booleans become a checkbox, numbers a slider, and other choices buttons or a menu."""

    name: str
    choices: Sequence[Any]
    value: Any
    label: str = ""  # the name, unless given
    is_duration: bool = False  # the choices are seconds, shown as 1m 30s

    def label_of(self, choice: Any) -> str:
        """The text that the control shows for one choice."""
        if choice is MIXED:
            return _("mixed")
        if isinstance(choice, timedelta):
            return format_duration(choice.total_seconds())
        if isinstance(choice, int | float) and not isinstance(choice, bool):
            return format_duration(choice) if self.is_duration else f"{choice:.10g}"
        return str(getattr(choice, "__name__", choice))


def make_control(name: str, spec: Any = None, start: Any = UNSET, label: str = "") -> Control:
    """Build a control that begins at `start`, which is added to the choices if they lack it.

    `spec` is (min, max[, step]), a list of choices, a bool to start at, or None for a name in `BUILT_IN`.

    :raises DeferlabError: if `spec` is none of these.
    """
    if isinstance(spec, bool):
        return Control(name, (False, True), spec, label)
    choices = list(BUILT_IN[name]) if spec is None and name in BUILT_IN else _choices(name, spec)
    if isinstance(start, timedelta) and not any(isinstance(choice, timedelta) for choice in choices):
        start = start.total_seconds()
    if start is UNSET:
        start = choices[0]
    elif start is MIXED:
        choices.insert(0, MIXED)
    elif start not in choices:
        choices.append(start)
        if is_scale(choices):
            choices.sort(key=lambda choice: (choice is None, choice))
    return Control(name, choices, choices[choices.index(start)], label, name in _DURATIONS)


def is_scale(choices: Sequence[Any]) -> bool:
    """Whether the choices are all numbers or all durations, None and `MIXED` aside: they suit a slider."""
    kinds = {type(choice) for choice in choices if choice is not None and choice is not MIXED}
    return kinds <= {int, float} or kinds == {timedelta}


def _choices(name: str, spec: Any) -> list[Any]:
    if isinstance(spec, tuple) and len(spec) in (2, 3) and all(type(part) in (int, float) for part in spec):
        low, high = spec[:2]
        whole = isinstance(low + high, int)
        step = spec[2] if len(spec) == 3 else max(1, (high - low) // 1000) if whole else (high - low) / 100
        if step > 0 and 0 < (count := (high - low) / step) <= _MOST_CHOICES:
            return [round(low + step * index, 10) for index in range(int(count + 1e-9) + 1)]
    elif isinstance(spec, list | tuple | range) and 0 < len(spec) <= _MOST_CHOICES:
        return list(spec)
    raise DeferlabError(
        Message(
            "The control {name!r} needs (min, max), (min, max, step), a list of choices or a bool, with at"
            " most {most} values.",
            name=name,
            most=_MOST_CHOICES,
        )
    )


def _tasks_with(name: str, dags: Sequence[DAG]) -> list[BaseOperator]:
    """The tasks that set this argument; if none does, all that take it."""
    tasks = [task for dag in dags for task in dag.tasks if hasattr(task, name)]
    return [task for task in tasks if name in vars(task)] or tasks


def busiest_pool(dags: Sequence[DAG]) -> str:
    """The name of the pool that most tasks use."""
    used = Counter(task.pool for dag in dags for task in dag.tasks)
    return max(used, key=used.__getitem__, default="default_pool")


def current_value(name: str, dags: Sequence[DAG], settings: Settings) -> Any:
    """The value that a built-in parameter has now: UNSET if nothing has it, MIXED if its owners differ."""
    match name:
        case "airflow":
            return settings.release.name
        case "parallelism" | "triggerers":
            return getattr(settings, name)
        case "pool_slots":
            return settings.pools.get(busiest_pool(dags), Pool(0)).slots
    owners: Sequence[object] = dags if name == "max_active_tasks" else _tasks_with(name, dags)
    values = [getattr(owner, name) for owner in owners]
    if not values:
        return UNSET
    return values[0] if values.count(values[0]) == len(values) else MIXED


def with_controls(
    dags: Sequence[DAG], settings: Settings, values: Mapping[str, Any]
) -> tuple[list[DAG], Settings]:
    """Copies of the DAGs and the settings, with these built-in parameters changed."""
    settings = replace(
        settings, **{key: values[key] for key in ("parallelism", "triggerers") if key in values}
    )
    if values.get("airflow") not in (None, settings.release.name):  # settings may have adjusted this one
        settings = replace(settings, release=release_named(values["airflow"]))
    if "pool_slots" in values:
        name = busiest_pool(dags)
        pool = settings.pools.get(name, Pool(0))._replace(slots=values["pool_slots"])
        settings = replace(settings, pools={**settings.pools, name: pool})
    owners = {
        name: {(task.dag_id, task.task_id) for task in _tasks_with(name, dags)}
        for name in values
        if name in _TASK_ARGUMENTS
    }
    of_dags = {name: values[name] for name in ("max_active_tasks",) if name in values}

    def change(task: BaseOperator) -> dict[str, Any]:
        mine = [name for name in owners if (task.dag_id, task.task_id) in owners[name]]
        changes = {name: _as_stored(task, name, values[name]) for name in mine}
        return changes | _start_from_trigger(task, changes)

    return (with_changes(dags, change, **of_dags) if owners or of_dags else list(dags)), settings


def _as_stored(task: BaseOperator, name: str, value: Any) -> Any:
    if name not in _DURATIONS or value is None:
        return value
    as_timedelta = name in ("max_wait", "execution_timeout") or isinstance(getattr(task, name), timedelta)
    return timedelta(seconds=seconds(value)) if as_timedelta else seconds(value)


def _start_from_trigger(task: BaseOperator, changes: Mapping[str, Any]) -> dict[str, Any]:
    """A task that starts from its trigger copied its arguments when it was built: update the copies."""
    if not (task.start_from_trigger and (start := task.start_trigger_args)):
        return {}
    arguments = {name: changes.get(name, value) for name, value in (start.trigger_kwargs or {}).items()}
    timeout = timedelta(seconds=seconds(changes["timeout"])) if "timeout" in changes else start.timeout
    return {
        "start_from_trigger": changes.get("deferrable", True),
        "start_trigger_args": replace(start, trigger_kwargs=arguments, timeout=timeout),
    }
