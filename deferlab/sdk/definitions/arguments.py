"""Check the arguments of DAGs and tasks, and read Airflow 2's spellings of them."""

import inspect
import re
from collections.abc import Container, Mapping, Sequence
from datetime import datetime, timedelta
from enum import Enum
from typing import TYPE_CHECKING, Any, NoReturn

from deferlab.machine import notes
from deferlab.machine.owner import Note
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions.configured import configure_options
from deferlab.sdk.definitions.placeholders import MARK, Placeholder, note_default, unknown_in
from deferlab.sdk.exceptions import AirflowException
from deferlab.sdk.task_options import HOOK_OPTIONS, OPTION_DEFAULTS, REFUSED_OPTIONS

if TYPE_CHECKING:
    from deferlab.sdk.dag import DAG
    from deferlab.sdk.operator import BaseOperator

# Accepted and kept, with no effect on how tasks wait.
_COSMETIC_FOR_DAGS = {
    *("owner_links", "dag_display_name", "access_control", "deadline"),
    *("is_paused_upon_creation", "sla_miss_callback", "disable_bundle_versioning", "allowed_run_types"),
    "rerun_with_latest_version",
}
_REFUSED_FOR_DAGS = {"fail_fast", "fail_stop", "max_consecutive_failed_dag_runs"}
_AIRFLOW_2_NAMES = {
    "schedule_interval": "schedule",
    "timetable": "schedule",
    "concurrency": "max_active_tasks",
    "default_view": None,
    "orientation": None,
}
_AIRFLOW_2_RULES = {"dummy": "always", "none_failed_or_skipped": "none_failed_min_one_success"}
MARK_OPTION = "_mark"  # how @setup and @teardown pass on the function that marks their task
_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("max_active_tasks", "max_active_runs"), (int,)),
    **dict.fromkeys(("max_active_tis_per_dag", "max_active_tis_per_dagrun"), (int,)),
    **dict.fromkeys(("start_date", "end_date"), (datetime,)),
    **dict.fromkeys(("depends_on_past", "wait_for_downstream", "ignore_first_depends_on_past"), (bool,)),
    **dict.fromkeys(("do_xcom_push", "multiple_outputs", "allow_nested_operators"), (bool,)),
    **dict.fromkeys(("email_on_retry", "email_on_failure"), (bool,)),
    **dict.fromkeys(("queue", "run_as_user", "map_index_template", "task_display_name"), (str,)),
    **dict.fromkeys(("doc", "doc_md", "doc_json", "doc_yaml", "doc_rst", "logger_name"), (str,)),
    "email": (str, Sequence),
    "dagrun_timeout": (timedelta,),
    "retry_exponential_backoff": (float, int),
    "params": (dict, Mapping),
    "pool": (str,),
}
# The scheduler computes with these, so they are also checked and converted when they are set afterwards.
CHECKED_WHEN_SET = frozenset(
    {
        *("retries", "retry_delay", "max_retry_delay", "retry_exponential_backoff"),
        *("trigger_rule", "weight_rule", "priority_weight", "pool_slots"),
        *("max_active_tis_per_dag", "max_active_tis_per_dagrun"),
    }
)
# Without a value for one of these, the default is the best guess. It is noted for those that affect waiting.
_AFFECT_WAITING = {
    *("schedule", "schedule_interval", "timetable", "start_date", "end_date", "catchup", "default_args"),
    *("max_active_tasks", "concurrency", "max_active_runs", "dagrun_timeout", "outlets", "inlets"),
    *("retries", "retry_delay", "max_retry_delay", "retry_exponential_backoff", "execution_timeout"),
    *("trigger_rule", "depends_on_past", "wait_for_downstream", "pool", "pool_slots", "priority_weight"),
    *("weight_rule", "max_active_tis_per_dag", "max_active_tis_per_dagrun", "task_concurrency"),
    *("poke_interval", "timeout", "mode", "exponential_backoff", "max_wait", "deferrable"),
    *("soft_fail", "silent_fail", "never_fail", "wait_for_completion", "fail_fast", "fail_stop"),
    *("max_consecutive_failed_dag_runs", "allowed_states", "failed_states", "skipped_states"),
}
_NEED_A_VALUE = {
    *(_TYPES.keys() - _AFFECT_WAITING),
    *("template_searchpath", "user_defined_macros", "user_defined_filters", "jinja_environment_kwargs"),
    *("template_undefined", "render_template_as_native_obj", "auto_register", "tags"),
}


def without_unknown(arguments: dict[str, Any], required: Container[str] = ()) -> dict[str, Any]:
    """The arguments of a DAG or a task, less those that deferlab acts on and that are placeholders."""
    left_out = []
    for name, value in arguments.items():
        if (type(value) is str and MARK not in value) or name in required:
            continue
        if name in _AFFECT_WAITING and (unknown := unknown_in(value, depth=name != "default_args")):
            note_default(unknown, name)
            left_out.append(name)
        elif name in _NEED_A_VALUE and isinstance(value, Placeholder):
            left_out.append(name)
    return (
        {name: value for name, value in arguments.items() if name not in left_out} if left_out else arguments
    )


def old_spelling(spelling: str) -> Note:
    """A note, placed at the user's current line, that only Airflow 2 accepts `spelling`."""
    message = Message("Airflow 3 refuses {spelling}; deferlab reads it as Airflow 2 did.", spelling=spelling)
    return Note("leniency", "airflow-2-spelling", message, notes.here())


def as_list(given: Any) -> list[Any]:
    """`given` as a list, since Airflow takes one value wherever it takes several. None gives []."""
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple | set) else [given]


def check_id(name: str, value: object) -> None:
    """Raise ValueError unless `value` can be the id of a DAG or a task."""
    if not isinstance(value, str) or not re.fullmatch(r"[\w.-]{1,250}", value):
        raise ValueError(
            Message(
                "{name} may hold up to 250 letters, digits, dashes, dots and underscores; got {value!r}.",
                name=name,
                value=value,
            )
        )


def check_group_id(value: object) -> None:
    """Raise ValueError unless `value` can be the id of a group. A dot would read as nesting."""
    if not isinstance(value, str) or not re.fullmatch(r"[\w-]{1,200}", value):
        raise ValueError(
            Message(
                "group_id may hold up to 200 letters, digits, dashes and underscores; got {value!r}.",
                value=value,
            )
        )


def _check_type(name: str, value: object) -> None:
    """Raise TypeError if an argument has a type that Airflow turns down."""
    if name in _TYPES and not isinstance(value, _TYPES[name]):
        reason = Message("give a value of type {kind}", kind=_TYPES[name][0].__name__)
        raise TypeError(
            Message("{name}={value!r} is not valid: {reason}.", name=name, value=value, reason=reason)
        )


def set_dag_options(dag: "DAG", options: dict[str, Any]) -> None:
    """Check each argument, and set it on `dag`. None leaves the default in place."""
    declared = {name for kind in type(dag).__mro__ for name in inspect.get_annotations(kind)}
    for name, value in options.items():
        if name in _AIRFLOW_2_NAMES:
            dag.note_old_spelling(f"DAG({name}=...)")
            setattr(dag, _AIRFLOW_2_NAMES[name] or name, value)
        elif name in _REFUSED_FOR_DAGS:
            if value:
                notes.refuse(f"DAG({name}=...)")
        elif name not in declared and name not in _COSMETIC_FOR_DAGS:
            raise TypeError(Message("{owner} has no argument {name!r}.", owner="DAG", name=name))
        elif value is not None:
            _check_type(name, value)
            setattr(dag, name, value)


def set_task_options(task: "BaseOperator", options: dict[str, Any], dag: "DAG | None") -> None:
    """Check each argument, and set it on `task`. None leaves the default in place."""
    for name, value in options.items():
        if name == MARK_OPTION:
            value(task)
            continue
        if name == "task_concurrency":
            name = _renamed(dag, f"{name}=...", "max_active_tis_per_dag")
        elif name == "trigger_rule" and value in _AIRFLOW_2_RULES:
            value = _renamed(dag, f"{name}={value!r}", _AIRFLOW_2_RULES[value])
        if name not in OPTION_DEFAULTS:
            raise TypeError(Message("{owner} has no argument {name!r}.", owner=task.task_type, name=name))
        if name in REFUSED_OPTIONS and value:
            notes.refuse(name)
        if value is not None:
            setattr(task, f"_{name}_hook" if name in HOOK_OPTIONS else name, checked_option(name, value))
    if "execution_timeout" in options:  # here None means no limit, whatever the settings say
        task.execution_timeout = options["execution_timeout"]
    configure_options(task, vars(task), runtime.config())
    if not task.allow_nested_operators:
        vars(task)["execute"] = _refuse_nested_call  # the task's own worker takes this off again


def _refuse_nested_call(*args: object, **kwargs: object) -> NoReturn:
    kind = RuntimeError if runtime.release().nested_operator_is_runtime_error else AirflowException
    raise kind(
        Message("With allow_nested_operators=False, only an operator's own task may call its execute.")
    )


def checked_option(name: str, value: Any) -> Any:
    """The value that a task keeps for one of its options. None gives the default.

    :raises TypeError: if it has the wrong type.
    :raises ValueError: if it is not valid in another way.
    """
    if value is None or (isinstance(value, Placeholder) and not without_unknown({name: value})):
        return OPTION_DEFAULTS[name]
    _check_type(name, value)
    return _checked(name, value, OPTION_DEFAULTS[name])


def _renamed(dag: "DAG | None", old: str, new: str) -> str:
    if dag:
        dag.note_old_spelling(old)
    return new


def _checked(name: str, value: Any, default: Any) -> Any:
    """`value`, converted as Airflow would convert it. Raises ValueError if it is not valid."""
    try:
        match name:
            case "retry_delay" | "max_retry_delay":
                return value if isinstance(value, timedelta) else timedelta(seconds=value)
            case "inlets" | "outlets":
                return list(value) if isinstance(value, list | tuple | set) else [value]
            case "retries":
                return int(value)
            case _ if isinstance(default, Enum):
                return type(default)(value)
            case "execution_timeout" if not isinstance(value, timedelta):
                raise ValueError(Message("give a timedelta"))
            case "pool_slots" if value < 1:
                raise ValueError(Message("give 1 or more"))
            case "priority_weight" if not isinstance(value, int):
                raise ValueError(Message("give a whole number"))
    except (TypeError, ValueError) as error:
        raise ValueError(
            Message("{name}={value!r} is not valid: {reason}.", name=name, value=value, reason=error)
        ) from None
    return value
