"""Mapped operators: ``Operator.partial(...).expand(...)``.

Airflow builds such an operator only on the worker, once the instance's own arguments are known. Until then
the DAG holds a record of the arguments, and the scheduler sees only those that were given to `partial`.

Here that record is a *sample*: an operator of the same class, built with the first instance's arguments as
far as they are known. So widgets and analyses can read and change it like any other task. It never runs:
each execution calls `unmap`, which builds its copy again.
"""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from typing import Any

from deferlab.machine import notes
from deferlab.machine.clock import own_copy
from deferlab.machine.isolation.memory import Memory, Snapshot
from deferlab.machine.isolation.plaindata import Shared, is_users
from deferlab.messages import Message, Unsupported
from deferlab.sdk import runtime
from deferlab.sdk.definitions.arguments import MARK_OPTION
from deferlab.sdk.definitions.task_group import enclosing_dag_and_group
from deferlab.sdk.definitions.xcom_arg import Reference, XComArg, references
from deferlab.sdk.mapping import inputs
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.task_options import OPTION_DEFAULTS

_BASE_ARGUMENTS = {*OPTION_DEFAULTS, MARK_OPTION, "task_id", "dag", "task_group", "default_args"}
# `partial` fills these in with their defaults, so they cannot be mapped.
_ALWAYS_FIXED = (
    *("task_id", "retries", "retry_delay", "retry_exponential_backoff", "execution_timeout", "trigger_rule"),
    *("depends_on_past", "wait_for_downstream", "pool_slots", "priority_weight", "weight_rule", "queue"),
    *("on_execute_callback", "on_success_callback", "on_failure_callback", "on_retry_callback", "owner"),
    *("on_skipped_callback", "executor_config", "map_index_template", "inlets", "outlets"),
)
_PLACE_IN_DAG = (
    *("task_id", "task_group", "_dag", "upstream_task_ids", "downstream_task_ids", "defined_at"),
    *("mapping", "partial_kwargs", "expand_input"),
)


class TaskMapping(Shared):
    """How a mapped task's arguments are put together.

    :param strict: whether an argument that is both fixed and mapped is an error. Otherwise the mapped wins.
    :param function_arguments: for a ``@task``, the names that `partial` fixed. What is mapped there are the
        function's arguments, in `op_kwargs`.
    """

    def __init__(self, *, strict: bool, function_arguments: list[str] | None = None) -> None:
        self._strict = strict
        self.function_arguments = function_arguments
        self.declared: dict[str, Any] = {}  # the sample's attributes, before anybody changed one

    def arguments(self, fixed: Mapping[str, Any], mapped: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords of the operator's ``__init__``."""
        of_function = self.function_arguments
        if self._strict:
            inputs.check_distinct(mapped, (*fixed, *_ALWAYS_FIXED) if of_function is None else of_function)
        return {
            **fixed,
            **(mapped if of_function is None else {"op_kwargs": {**fixed["op_kwargs"], **mapped}}),
        }


class OperatorPartial:
    """An operator's class with the arguments that all instances share. It is no task until it is expanded."""

    def __init__(self, kind: type[BaseOperator], arguments: dict[str, Any]) -> None:
        _check_names(kind, arguments)
        dag, group = enclosing_dag_and_group(arguments.get("dag"), arguments.get("task_group"))
        self.operator_class = kind
        self.kwargs = arguments | {"dag": dag, "task_group": group}

    def expand(self, **lists: Any) -> BaseOperator:
        """Add the task, with an instance for each combination of the items of these lists or results."""
        _check_names(self.operator_class, lists)
        given = inputs.from_lists(lists, (*self.kwargs, *_ALWAYS_FIXED))
        mapping = TaskMapping(strict=False)
        return add_mapped_task(self.operator_class, self.kwargs, given, mapping)

    def expand_kwargs(self, kwargs: Any, *, strict: bool = True) -> BaseOperator:
        """Add the task, with an instance for each dict of arguments in a list or a result."""
        mapping = TaskMapping(strict=strict)
        return add_mapped_task(self.operator_class, self.kwargs, inputs.from_dicts(kwargs), mapping)


def _parameters(kind: type) -> dict[str, inspect.Parameter]:
    """The named parameters of every ``__init__`` of the class. A subclass's win."""
    inits = [vars(base)["__init__"] for base in reversed(kind.__mro__) if "__init__" in vars(base)]
    return {name: each for init in inits for name, each in inspect.signature(init).parameters.items()}


def _check_names(kind: type, arguments: Mapping[str, Any]) -> None:
    """:raises TypeError: for an argument that no ``__init__`` of the class names."""
    unlisted = (*getattr(kind, "_newer_arguments", ()), *getattr(kind, "_ignored_arguments", ()))
    others = sorted(arguments.keys() - {*_parameters(kind), *_BASE_ARGUMENTS, *unlisted})
    if check := getattr(kind, "_check_provider_arguments", None):  # a stand-in has no signature to read
        check(others)
    elif others:
        raise TypeError(Message("{owner} has no argument {name!r}.", owner=kind.__name__, name=others[0]))


def add_mapped_task(
    kind: type[BaseOperator], fixed: dict[str, Any], given: inputs.ExpandInput, mapping: TaskMapping
) -> BaseOperator:
    """Add a mapped task to its DAG, and give its sample."""
    dag, group = enclosing_dag_and_group(fixed.get("dag"), fixed.get("task_group"))
    if group and group.mapped_group:
        raise NotImplementedError(Message("Airflow cannot expand a task inside a mapped task group."))
    parameters = _parameters(kind)
    defaults = {name: each.default for name, each in parameters.items() if each.default is not each.empty}
    options = {name: value for name, value in fixed.items() if name in _BASE_ARGUMENTS}
    task = object.__new__(kind)
    if runtime.release().mapped_task_takes_class_defaults:
        inherited = {**(dag.default_args if dag else {}), **(group.default_args if group else {})}
        options = {
            name: defaults[name] for name in defaults.keys() & _ALWAYS_FIXED - inherited.keys()
        } | options
    BaseOperator.__init__(task, **options)
    task.defined_at = notes.here()
    task.mapping = mapping
    task.partial_kwargs = {name: value for name, value in fixed.items() if name not in ("dag", "task_group")}
    task.expand_input = given
    templated = [value for name, value in fixed.items() if name in kind.template_fields]
    templated += [value for name, value in fixed.items() if name not in parameters]  # those of a stand-in
    for reference in references([given, templated]):
        task.set_upstream(reference)

    # What the scheduler reads comes from `partial` and from the class, never from ``__init__``.
    for_scheduler = {
        **vars(task),
        "start_from_trigger": fixed.get("start_from_trigger", kind.start_from_trigger),
        "start_trigger_args": fixed.get("start_trigger_args", kind.start_trigger_args),
    }
    if for_scheduler["start_from_trigger"] and not for_scheduler["start_trigger_args"] and not is_users(kind):
        notes.refuse(f"{kind.__name__}.partial(start_from_trigger=True)")
    sample = _sample_attributes(task, defaults)
    task.__dict__ = {name: value for name, value in sample.items() if name not in OPTION_DEFAULTS}
    vars(task).update(for_scheduler)
    mapping.declared = dict(vars(task))
    return task


def _sample_attributes(task: BaseOperator, defaults: dict[str, Any]) -> dict[str, Any]:
    """The attributes that the first instance's operator would have; failing that, its arguments."""
    assert task.mapping
    first = inputs.literal_arguments(task.expand_input, 0)
    known = {name: value for name, value in first.items() if not isinstance(value, Reference)}
    own = list(inspect.signature(type(task).__init__).parameters.values())[1:]
    needed = [each.name for each in own if each.default is each.empty and each.kind is not each.VAR_KEYWORD]
    fixed = task.partial_kwargs
    sample = object.__new__(type(task))
    vars(sample).update(vars(task))
    # What comes from a result is unknown: try the reference itself, and then the default or empty text.
    for blanks, mapped in (({}, first), (dict.fromkeys(needed, ""), known)):
        try:
            with _leaving_no_trace(type(task)):
                _build(sample, blanks | task.mapping.arguments(fixed, mapped))
        except Unsupported:
            raise
        except Exception:  # it will fail on the worker, if its real arguments are no better
            continue
        return vars(sample)
    # Nothing could be built, so take what the base class makes of the arguments that it knows.
    base = BaseSensorOperator if isinstance(task, BaseSensorOperator) else BaseOperator
    plain: Any = object.__new__(base)
    vars(plain).update(vars(task))
    with suppress(Exception):
        _build(plain, {name: fixed[name] for name in fixed.keys() & _parameters(base).keys()})
    return {**defaults, **fixed, **known, **vars(plain)}


@contextmanager
def _leaving_no_trace(kind: type) -> Iterator[None]:
    """Undo what the class's ``__init__`` does to the user's globals: Airflow would not have called it."""
    memory = Memory()
    Snapshot(kind, {}, {}, also=constructors_of(kind)).restore(memory)
    memory.swap()
    try:
        yield
    finally:
        memory.swap()


def constructors_of(kind: type) -> list[Any]:
    """The user's ``__init__`` methods of a class."""
    return [vars(base)["__init__"] for base in kind.__mro__ if is_users(base) and "__init__" in vars(base)]


def _build(task: BaseOperator, arguments: dict[str, Any]) -> None:
    """Run ``__init__`` on an emptied `task`, which keeps its place in the DAG."""
    place = {name: vars(task)[name] for name in _PLACE_IN_DAG if name in vars(task)}
    task.__dict__ = dict(place)
    in_dag: dict[str, Any] = {"task_id": task.task_id, "dag": task._dag, "task_group": task.task_group}
    type(task).__init__(task, **(arguments | in_dag))
    vars(task).update(place)


def unmap(task: BaseOperator, declared: BaseOperator, context: Context) -> set[str]:
    """Turn `task`, an execution's copy of the sample `declared`, into the operator of that instance.

    If this raises, `task` is left as it was, with the callbacks that were given to `partial`.

    :return: the names of the arguments that were mapped.
    """
    assert task.mapping
    before = vars(task)
    unchanged = task.mapping.declared
    # Set on the mapped task afterwards: by the author, a widget or an analysis.
    changed = [name for name, value in vars(declared).items() if unchanged.get(name, unchanged) is not value]
    mapped, resolved = inputs.arguments_of(task.expand_input, context)
    if task.expand_input is declared.expand_input and not isinstance(task.expand_input, XComArg):
        mapped = deepcopy(mapped)
    own_copy(task.dag, "notes")  # ``__init__`` may add the same notes again
    try:
        _build(task, task.mapping.arguments(task.partial_kwargs, mapped))
    except BaseException:
        task.__dict__ = before
        raise
    vars(task).update({name: before[name] for name in changed})
    task._already_resolved = {id(value): value for value in resolved}
    return set(mapped)
