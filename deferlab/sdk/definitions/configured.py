"""Fill in the arguments that an author left to the deployment's settings.

A file is parsed under known settings. A DAG in a notebook cell is built before anybody has said under which
it will run. So each task remembers in `left_to_config` what it was not given, and can be configured again.
"""

import inspect
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any

from deferlab.sdk import runtime
from deferlab.sdk.config import DEFAULT_CONFIG, Config
from deferlab.sdk.definitions import timezone

if TYPE_CHECKING:
    from deferlab.sdk.dag import DAG
    from deferlab.sdk.operator import BaseOperator

# These have their defaults in `TaskOptions`, so under Airflow's own settings a task need not store them.
_OPTIONS = ("retries", "retry_delay", "execution_timeout", "weight_rule")


class _DefaultDeferrable:
    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "[operators] default_deferrable"


# As the default of `deferrable`, this stands for ``conf.getboolean("operators", "default_deferrable")``.
DEFAULT_DEFERRABLE: Any = _DefaultDeferrable()
# What each of the user's class bodies was told when it asked for that setting, by its file and name.
default_deferrable_told: dict[tuple[str, str], bool] = {}


def follows_default_deferrable(init: Callable[..., None], deferrable: inspect.Parameter | None) -> bool:
    """Whether this ``__init__``, whose class is just being made, takes `deferrable` from the settings."""
    if deferrable is None:
        return False
    code = getattr(inspect.unwrap(init), "__code__", None)
    told = code and default_deferrable_told.pop((code.co_filename, code.co_qualname.rpartition(".")[0]), None)
    return deferrable.default is DEFAULT_DEFERRABLE or (told is not None and deferrable.default is told)


def leave_to_config(task: "BaseOperator", names: Iterable[str], config: Config | None = None) -> None:
    """Set these arguments as `config` says, by default that of the running code, and remember them."""
    defaults = (config or runtime.config()).task_defaults
    for name in names:
        vars(task)[name] = defaults[name]
        if name not in task.left_to_config:
            task.left_to_config += (name,)


def configure_options(task: "BaseOperator", given: Collection[str], config: Config) -> None:
    """Set those of `BaseOperator`'s arguments that are not `given`, if the settings change them."""
    if config is not DEFAULT_CONFIG:
        usual = DEFAULT_CONFIG.task_defaults
        changed = [name for name in _OPTIONS if config.task_defaults[name] != usual[name]]
        leave_to_config(task, [name for name in changed if name not in given], config)


def configure_task(task: "BaseOperator", config: Config) -> None:
    """Make a task that was built under other settings what it would have been under these."""
    leave_to_config(task, task.left_to_config, config)
    configure_options(task, set(vars(task)), config)
    task._config_changed()


def configure_dag(dag: "DAG", config: Config) -> None:
    """Set the limits that the DAG was not given, and read its dates in the zone that applies."""
    for name, value in config.dag_defaults.items():
        if name not in dag._given and getattr(dag, name) == dag._config.dag_defaults[name]:
            setattr(dag, name, value)
    if config.default_timezone != dag._config.default_timezone:
        set_dates(dag, config)
    dag._config = config


def set_dates(dag: "DAG", config: Config) -> None:
    """Give the DAG its time zone, in which a cron schedule is read, and each of its dates one."""
    zone = config.default_timezone or timezone.utc
    in_default_args = dag._given["default_args"]
    start = dag._given.get("start_date") or in_default_args.get("start_date")
    if isinstance(start, str):
        start = timezone.parse(start, zone)
    dag.timezone = (start and start.tzinfo) or zone
    dag.start_date = dag.aware(start)
    dag.end_date = dag.aware(dag._given.get("end_date"))
    # Only in default_args may a date be text.
    dag.default_args = dag.default_args | {name: dag.aware(date) for name, date in in_default_args.items()}


def given_to_dag(options: dict[str, Any], default_args: dict[str, Any]) -> dict[str, Any]:
    """Those of a DAG's arguments that settings bear on, as they were written."""
    dates = ("start_date", "end_date")
    given = {name: options.get(name) for name in (*dates, *DEFAULT_CONFIG.dag_defaults)}
    given["default_args"] = {name: default_args[name] for name in dates if name in default_args}
    return {name: value for name, value in given.items() if value is not None}
