"""What Airflow demands of an operator's class. A class that falls short fails there, so it fails here too."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from deferlab.messages import Message
from deferlab.sdk.exceptions import AirflowException
from deferlab.sdk.task_options import OPTION_DEFAULTS, TaskOptions

if TYPE_CHECKING:
    from deferlab.sdk.operator import BaseOperator

# The scheduler reads these as they are, so none may be a template.
_NOT_TEMPLATES = frozenset({*OPTION_DEFAULTS, "task_id", "dag", "task_group", "default_args"}) - {"email"}


def takes_any_keyword(function: Callable[..., Any]) -> bool:
    """Whether its signature has ``**kwargs``."""
    return any(each.kind is each.VAR_KEYWORD for each in inspect.signature(function).parameters.values())


def lacks_kwargs(kind: type, method: str) -> TypeError:
    """The error for a method that cannot take the arguments which Airflow adds to a call."""
    return TypeError(
        Message(
            "{operator}.{method} must take **kwargs: Airflow passes it arguments of its own.",
            operator=kind.__name__,
            method=method,
        )
    )


def check_template_fields(task: "BaseOperator") -> None:
    """Raise AirflowException if one of them is an argument of `BaseOperator`."""
    for name in task.template_fields:
        if name in _NOT_TEMPLATES:
            raise AirflowException(
                Message(
                    "{name} is an argument of BaseOperator, so it cannot be in template_fields.", name=name
                )
            )


def check_start_trigger_args(task: "BaseOperator") -> None:
    """Raise ValueError if the scheduler would have to store a function among the trigger's arguments."""
    arguments = task.start_from_trigger and task.start_trigger_args and task.start_trigger_args.trigger_kwargs
    for name, value in (arguments or {}).items():
        if callable(value):
            raise ValueError(
                Message(
                    "With start_from_trigger, the trigger's argument {name} cannot be a function.", name=name
                )
            )


def check_execute_of_mixin(kind: type) -> None:
    """Raise TypeError if `execute` comes from a class that is no operator, and takes no ``**kwargs``.

    Airflow 2 passes `execute` a marker, which only an operator's own method knows to take off.
    """
    for owner in kind.__mro__:
        if execute := vars(owner).get("execute"):
            if not issubclass(owner, TaskOptions) and not takes_any_keyword(execute):
                raise lacks_kwargs(owner, "execute")
            return
