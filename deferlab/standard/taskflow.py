"""``@dag``, ``@task`` and ``@task_group``."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial, update_wrapper, wraps
from typing import Any, NoReturn, get_origin

from deferlab.machine import notes
from deferlab.machine.isolation.plaindata import Shared
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.arguments import MARK_OPTION
from deferlab.sdk.definitions.context_keys import check_context_parameters
from deferlab.sdk.definitions.setup_teardown import mark_as_setup, mark_as_teardown
from deferlab.sdk.definitions.task_group import TaskGroup, enclosing_dag_and_group, unused_id
from deferlab.sdk.definitions.templating import render
from deferlab.sdk.definitions.xcom_arg import XComArg
from deferlab.sdk.exceptions import AirflowSkipException
from deferlab.sdk.mapping import inputs
from deferlab.sdk.mapping.groups import MappedArgument, MappedTaskGroup, rule_always
from deferlab.sdk.mapping.operators import TaskMapping, add_mapped_task
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.states import TriggerRule
from deferlab.standard.bash import BashOperator
from deferlab.standard.branching import SkipMixin
from deferlab.standard.python import (
    BranchPythonOperator,
    PythonOperator,
    PythonSensor,
    ShortCircuitOperator,
    call_with_context,
)

Function = Callable[..., Any]

# A mapped function cannot be given an argument with one of these names.
_CONTEXT_KEYS = {
    *("conn", "dag", "dag_run", "data_interval_start", "data_interval_end", "ds", "ds_nodash", "inlets"),
    *("logical_date", "macros", "outlets", "params", "run_id", "task", "task_instance", "ti", "ts", "var"),
}
# These decorators come from providers, and give stand-ins.
_PROVIDER_DECORATORS = ("docker", "kubernetes", "kubernetes_cmd", "pyspark", "snowpark", "sql")


class _DecoratedBash(PythonOperator, BashOperator):
    """``@task.bash``: the function returns the command."""

    template_fields: Sequence[str] = (*PythonOperator.template_fields, *BashOperator.template_fields)
    template_ext = BashOperator.template_ext

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(bash_command="", **kwargs)

    def execute(self, context: Context) -> Any:
        command = call_with_context(self.python_callable, self.op_args, self._context_with_op_kwargs(context))
        if not isinstance(command, str) or not command.strip():
            raise TypeError(Message("A function marked @task.bash must return its command, as text."))
        self.bash_command = render(command, self, context)
        return BashOperator.execute(self, context)


def _returns_mapping(function: Function) -> bool:
    annotation = getattr(function, "__annotations__", {}).get("return")
    if isinstance(annotation, str):
        return annotation.partition("[")[0].rpartition(".")[2] in ("dict", "Dict", "Mapping")
    kind = get_origin(annotation) or annotation
    return isinstance(kind, type) and issubclass(kind, Mapping)


class _Decorated:
    """A function under ``@task`` or ``@task_group``. A call adds to the DAG. `function` is the original."""

    def __init__(
        self,
        function: Function,
        add: Function,
        options: dict[str, Any],
        fixed: Mapping[str, Any] | None = None,
    ) -> None:
        update_wrapper(self, function)
        self.function = function
        self._add = add
        self._options = options
        self._fixed = dict(fixed or {})

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._add(self.function, dict(self._options), args, kwargs)

    def override(self, **options: Any) -> "_Decorated":
        """A copy with other options, as in ``load.override(task_id="load_eu")()``."""
        return _Decorated(self.function, self._add, self._options | options, self._fixed)

    def partial(self, **kwargs: Any) -> "_Decorated":
        """A copy with the function's arguments that all mapped instances share. `expand` adds the others."""
        self._check_names(kwargs)
        inputs.check_distinct(kwargs, self._fixed)
        return _Decorated(self.function, self._add, self._options, self._fixed | kwargs)

    def expand(self, **lists: Any) -> Any:
        """Add it to the DAG, with an instance for each combination of the items of these lists or results."""
        self._check_names(lists)
        return self._add_mapped(inputs.from_lists(lists, self._fixed), strict=False)

    def expand_kwargs(self, kwargs: Any, *, strict: bool = True) -> Any:
        """Add it to the DAG, with an instance for each dict of arguments in a list or a result."""
        return self._add_mapped(inputs.from_dicts(kwargs), strict=strict)

    def loop(self, **options: object) -> NoReturn:
        """Raises `Unsupported`: task groups that repeat are not simulated."""
        notes.refuse("task loops (loop)")

    def _add_mapped(self, given: inputs.ExpandInput, *, strict: bool) -> Any:
        return self._add(self.function, dict(self._options), (), self._fixed, given, strict=strict)

    def _check_names(self, kwargs: dict[str, Any]) -> None:
        inspect.signature(self.function).bind_partial(**kwargs)
        if self._add is not _add_group:
            for name in sorted(_CONTEXT_KEYS & kwargs.keys()):
                raise ValueError(
                    Message("The argument name {name!r} is reserved for the context.", name=name)
                )


def _decorator(add: Function, function: Function | None = None, /, **options: Any) -> Any:
    """Works bare, as ``@task``, and with options, as ``@task(retries=2)``."""
    if function is None:
        return partial(_decorator, add, **options)
    if not callable(function):
        raise TypeError(Message("Operators take keyword arguments only, such as task_id=..."))
    return _Decorated(function, add, options)


def _add_task(
    kind: type[BaseOperator],
    function: Function,
    options: dict[str, Any],
    args: Any,
    kwargs: Any,
    expand_input: inputs.ExpandInput | None = None,
    *,
    strict: bool = False,
) -> XComArg:
    if runtime.CONTEXT.get():
        raise RuntimeError(Message("A @task cannot be called from inside another task. Call its .function."))
    dag, group = enclosing_dag_and_group(options.get("dag"), options.get("task_group"))
    name = options.pop("task_id", None) or function.__name__
    if dag:
        full_name = group.child_id(name) if group else name
        name += unused_id(full_name, dag.task_dict).removeprefix(full_name)
    signature = inspect.signature(function)
    if kind is not PythonSensor:
        check_context_parameters(signature)
    elif "multiple_outputs" in options:
        raise TypeError(
            Message("{owner} has no argument {name!r}.", owner="@task.sensor", name="multiple_outputs")
        )
    bound = signature.bind_partial(*args, **kwargs).arguments
    defaults = {**(dag.default_args if dag else {}), **(group.default_args if group else {})}
    inherited = {key: defaults[key] for key in signature.parameters if key in defaults and key not in bound}
    never_splits_result = issubclass(kind, SkipMixin | _DecoratedBash)
    if (
        issubclass(kind, PythonOperator)
        and not never_splits_result
        and options.get("multiple_outputs") is None
    ):
        options["multiple_outputs"] = _returns_mapping(function)
    arguments = {
        "task_id": name,
        "python_callable": function,
        "op_args": args,
        "op_kwargs": inherited | kwargs,
    }
    if expand_input is None:
        return kind(**arguments, **options).output
    over_result = isinstance(expand_input, dict) and inputs.results_in(expand_input)
    if over_result and options.get("trigger_rule") == TriggerRule.ALWAYS:
        raise ValueError(rule_always())
    mapping = TaskMapping(function_arguments=list(kwargs), strict=strict)
    return add_mapped_task(kind, arguments | options, expand_input, mapping).output


def _add_group(
    function: Function,
    options: dict[str, Any],
    args: Any,
    kwargs: Any,
    expand_input: inputs.ExpandInput | None = None,
    *,
    strict: bool = False,
) -> Any:
    options = {"group_id": function.__name__, "add_suffix_on_collision": True, **options}
    if expand_input is not None:
        names = expand_input if isinstance(expand_input, dict) else inspect.signature(function).parameters
        kwargs = {name: MappedArgument(expand_input, name) for name in names} | kwargs
    with TaskGroup(**options) if expand_input is None else MappedTaskGroup(expand_input, **options) as group:
        result = function(*args, **kwargs)
    return group if result is None else result


class _TaskDecorators:
    """``@task``: turn a function into a task.

    Calling the decorated function inside a DAG adds the task, and runs nothing yet. The call gives a
    reference to the task's result: pass that to another task, and the other runs afterwards and gets the
    value.

    ``@task.sensor``, ``@task.branch``, ``@task.short_circuit`` and ``@task.bash`` do the same for
    `PythonSensor`, `BranchPythonOperator`, `ShortCircuitOperator` and `BashOperator`.
    ``@task.run_if(condition)`` or ``@task.skip_if(condition)``, written above one of them, skips the task by
    a function of the context.

    :param task_id: by default the function's name, with a suffix such as ``__1`` if that is taken.
    :param multiple_outputs: store each key of a returned dict as an XCom of its own. By default it is on if
        the function is annotated as returning a dict.
    :param options: any other argument of the operator, such as `retries`.

    Example::

        from deferlab import DAG, simulate, task

        @task
        def count():
            return 21

        @task(retries=2)
        def double(number):
            return 2 * number

        with DAG("demo") as demo:
            double(count())
        print(simulate(demo)["double"].return_value)  # 42
    """

    python = staticmethod(partial(_decorator, partial(_add_task, PythonOperator)))
    __call__ = python
    sensor = staticmethod(partial(_decorator, partial(_add_task, PythonSensor)))
    branch = staticmethod(partial(_decorator, partial(_add_task, BranchPythonOperator)))
    short_circuit = staticmethod(partial(_decorator, partial(_add_task, ShortCircuitOperator)))
    bash = staticmethod(partial(_decorator, partial(_add_task, _DecoratedBash)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        from deferlab.standard import stand_ins, virtualenv  # few DAGs need these

        if name in virtualenv.BY_DECORATOR:
            return partial(_decorator, partial(_add_task, virtualenv.BY_DECORATOR[name]))
        if name not in _PROVIDER_DECORATORS:
            notes.refuse(f"@task.{name}")
        return partial(_decorator, partial(_add_task, stand_ins.stand_in(f"@task.{name}", False)))

    @staticmethod
    def run_if(condition: Function, skip_message: str | None = None) -> Function:
        """Skip the decorated task unless ``condition(context)`` is true when it starts."""
        return _TaskDecorators.skip_if(lambda context: not condition(context), skip_message)

    @staticmethod
    def skip_if(condition: Function, skip_message: str | None = None) -> Function:
        """Skip the decorated task if ``condition(context)`` is true when it starts."""

        def decorate(decorated: _Decorated) -> _Decorated:
            earlier = decorated._options.get("pre_execute")

            def pre_execute(context: Context) -> None:
                if earlier:
                    earlier(context)
                if condition(context):
                    raise AirflowSkipException(skip_message or "Skipped due to condition.")

            return decorated.override(pre_execute=pre_execute)

        return decorate


task = _TaskDecorators()


def setup(function: Any) -> Any:
    """Make a function, or a ``@task``, a setup task: what follows waits for it to succeed."""
    return _marked(function, mark_as_setup)


def teardown(function: Any = None, *, on_failure_fail_dagrun: bool = False) -> Any:
    """Make a function, or a ``@task``, a teardown task: it runs however the work before it ended.

    :param on_failure_fail_dagrun: whether its own failure fails the run.
    """
    if function is None:
        return partial(teardown, on_failure_fail_dagrun=on_failure_fail_dagrun)
    if "trigger_rule" in getattr(function, "_options", ()):
        raise ValueError(Message("A teardown's trigger rule cannot be chosen."))
    return _marked(function, partial(mark_as_teardown, on_failure_fail_dagrun=on_failure_fail_dagrun))


def _marked(function: Any, mark: Callable[[BaseOperator], None]) -> Any:
    decorated = function if hasattr(function, "override") else task(function)
    return decorated.override(**{MARK_OPTION: mark})


def task_group(function: Function | str | None = None, /, **options: Any) -> Any:
    """``@task_group``: turn a function into a `TaskGroup` of the tasks that it makes.

    Calling the decorated function inside a DAG adds the group. The call gives what the function returns, or
    the group if that is None.

    :param function: the function, or the group's id. The id is by default the function's name.
    :param options: the arguments of `TaskGroup`, such as `group_id` and `default_args`.

    Example::

        from deferlab import DAG, EmptyOperator, task_group

        @task_group
        def extract():
            EmptyOperator(task_id="orders")
            EmptyOperator(task_id="prices")

        with DAG("demo") as demo:
            extract() >> EmptyOperator(task_id="load")
        print(*demo.task_dict)  # extract.orders extract.prices load
    """
    if isinstance(function, str):
        return _decorator(_add_group, group_id=function, **options)
    return _decorator(_add_group, function, **options)


class DagParam(Shared):
    """An argument of a ``@dag`` function: a DAG parameter, which a run's conf can override."""

    def __init__(self, name: str) -> None:
        self.name = name

    def resolve(self, context: Context) -> Any:
        """The parameter's value in the running task."""
        return context["params"][self.name]

    def __str__(self) -> str:
        return f"{{{{ params.{self.name} }}}}"


def dag(dag_id: Function | str = "", **options: Any) -> Any:
    """``@dag``: turn a function into one that builds a `DAG` of the tasks that it makes.

    There is no DAG until the decorated function is called. Its arguments become the DAG's `params`.

    :param dag_id: by default the function's name.
    :param options: the other arguments of `DAG`, such as `schedule`.

    Example::

        from deferlab import dag, simulate, task

        @dag(schedule=None)
        def orders(region="eu"):
            @task
            def load_region(name):
                return f"loaded {name}"

            load_region(region)

        print(simulate(orders())["load_region"].return_value)  # loaded eu
    """
    if callable(dag_id):
        return dag(**options)(dag_id)

    def decorate(function: Function) -> Callable[..., DAG]:
        @wraps(function)
        def build(*args: Any, **kwargs: Any) -> DAG:
            arguments = inspect.signature(function).bind(*args, **kwargs)
            arguments.apply_defaults()
            with DAG(str(dag_id) or function.__name__, **options) as built:
                built.params |= arguments.arguments
                function(**{name: DagParam(name) for name in arguments.arguments})
            return built

        return build

    return decorate
